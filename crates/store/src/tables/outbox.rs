//! Notices on their way out, a lane at a time.

use std::time::Duration;

use keyturn_base::time::Time;

use super::handle::Tables;
use super::outgoing::Notice;
use crate::db::{Locks, Statement};
use crate::error::Result;

/// One step of the index for each lane, however long its backlog is.
const BUSY_LANES: &str = "WITH RECURSIVE found (lane) AS (SELECT min(lane) FROM outbox UNION ALL \
    SELECT (SELECT min(lane) FROM outbox WHERE lane > found.lane) FROM found WHERE lane IS NOT NULL) \
    SELECT found.lane, not_before FROM found LEFT JOIN lanes ON lanes.lane = found.lane WHERE found.lane IS NOT NULL";

/// A lane that one sender holds, with the notices that are next.
pub struct NoticeBatch {
    pub lane: String,
    pub notices: Vec<(i64, Notice)>,
    /// The pause that followed the lane's last sending, and when that pause ended.
    pub pause: Duration,
    pub rested_at: Time,
}

impl Tables {
    /// The lanes that hold notices, each with when it may send.
    pub async fn busy_lanes(&self) -> Result<Vec<(String, Time)>> {
        let rows = self.database.read(Statement::new(BUSY_LANES)).await?;
        rows.iter().map(|row| Ok((row.text(0)?, row.time(1)?.unwrap_or_default()))).collect()
    }

    /// `None` if another sender has the lane. Notices that have failed come last, so that they hold up no other.
    pub async fn take_lane(&self, lane: &str, now: Time, lease: Duration, limit: i64) -> Result<Option<NoticeBatch>> {
        let take = Statement::new(
            "INSERT INTO lanes (lane, not_before, rested_at, pause) VALUES (?, ?, 0, 0) ON CONFLICT (lane) \
             DO UPDATE SET not_before = excluded.not_before WHERE lanes.not_before <= ?",
        );
        if self.database.write(take.bind(lane).bind(now + lease).bind(now)).await? == 0 {
            return Ok(None);
        }
        let pacing =
            self.database.read(Statement::new("SELECT pause, rested_at FROM lanes WHERE lane = ?").bind(lane)).await?;
        let Some(pacing) = pacing.first() else { return Ok(None) };
        let select =
            Statement::new("SELECT seq, created_at, body FROM outbox WHERE lane = ? ORDER BY attempts, seq LIMIT ?");
        let mut notices = Vec::new();
        for row in self.database.read(select.bind(lane).bind(limit)).await? {
            let created_at = row.time(1)?.unwrap_or_default();
            notices.push((row.integer(0)?, Notice { lane: lane.to_owned(), created_at, body: row.text(2)? }));
        }
        let pause = Duration::from_millis(pacing.integer(0)?.unsigned_abs());
        Ok(Some(NoticeBatch { lane: lane.to_owned(), notices, pause, rested_at: pacing.time(1)?.unwrap_or_default() }))
    }

    /// For a sender that is still at work.
    pub async fn keep_lane(&self, lane: &str, until: Time) -> Result<()> {
        self.database
            .write(Statement::new("UPDATE lanes SET not_before = ? WHERE lane = ?").bind(until).bind(lane))
            .await
            .map(drop)
    }

    pub async fn release_lane(
        &self,
        lane: &str,
        done: &[i64],
        failed: &[i64],
        now: Time,
        pause: Duration,
    ) -> Result<()> {
        let mut connection = self.database.writer().await;
        let mut transaction = connection.begin(Locks::Names(Vec::new())).await?;
        for (sql, seqs) in [
            ("DELETE FROM outbox WHERE seq IN ", done),
            ("UPDATE outbox SET attempts = attempts + 1 WHERE seq IN ", failed),
        ] {
            if !seqs.is_empty() {
                transaction.write(Statement::new(sql).padded_list(seqs.iter().copied())).await?;
            }
        }
        let rest = Statement::new("UPDATE lanes SET not_before = ?, rested_at = ?, pause = ? WHERE lane = ?");
        transaction.write(rest.bind(now + pause).bind(now + pause).bind(Time(0) + pause).bind(lane)).await?;
        transaction.commit().await
    }

    /// For a gate that knows itself to be alone.
    pub async fn release_all_lanes(&self) -> Result<()> {
        self.database.write(Statement::new("DELETE FROM lanes")).await.map(drop)
    }

    /// When the oldest notice was written.
    pub async fn oldest_notice(&self) -> Result<Option<Time>> {
        let rows = self.database.read(Statement::new("SELECT created_at FROM outbox ORDER BY seq LIMIT 1")).await?;
        rows.first().map_or(Ok(None), |row| row.time(0))
    }
}
