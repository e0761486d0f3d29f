//! Tells the other nodes of a busy node's commits, a few times a second and apart from them.
//!
//! Each `NOTIFY` wakes a session and a task for every node, and the server commits notifying transactions one at a time.
//! News that is lost here, to a crash or an outage, is found by the nodes' sweep.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use sqlx::{AssertSqlSafe, PgPool};

use super::route::within;

pub const CHANNEL: &str = "keyturn_actions";
/// The server takes at most 8,000.
pub const MAX_NEWS_BYTES: usize = 7000;
const MAX_UNTOLD: usize = 32;
const PAUSE: Duration = Duration::from_millis(50);
const ANSWER_WAIT: Duration = Duration::from_secs(3);

pub struct Herald {
    pool: PgPool,
    /// Payloads. `None` while no task is sending them.
    untold: Mutex<Option<Vec<String>>>,
}

/// `news` is made of hex digits and punctuation, and so needs no quoting.
pub fn notify(news: &str) -> String {
    format!("NOTIFY {CHANNEL}, '{}';", news.trim_end())
}

impl Herald {
    pub fn new(pool: PgPool) -> Arc<Self> {
        Arc::new(Self { pool, untold: Mutex::default() })
    }

    /// For what has been committed.
    pub fn tell(self: &Arc<Self>, news: String) {
        let mut untold = self.lock();
        if untold.is_none() {
            tokio::spawn(self.clone().tell_until_quiet());
        }
        let untold = untold.get_or_insert_default();
        match untold.last_mut().filter(|last| last.len() + news.len() < MAX_NEWS_BYTES) {
            Some(last) => last.push_str(&news),
            None => untold.extend((untold.len() < MAX_UNTOLD).then_some(news)),
        }
    }

    async fn tell_until_quiet(self: Arc<Self>) {
        while let Some(untold) = self.take() {
            let script = sqlx::raw_sql(AssertSqlSafe(untold.iter().map(|news| notify(news)).collect::<String>()));
            if let Ok(mut connection) = self.pool.acquire().await
                && within(ANSWER_WAIT, script.execute(&mut *connection)).await.is_err()
            {
                drop(connection.detach());
            }
            tokio::time::sleep(PAUSE).await;
        }
    }

    fn take(&self) -> Option<Vec<String>> {
        let mut untold = self.lock();
        untold.take_if(|untold| untold.is_empty());
        untold.as_mut().map(std::mem::take)
    }

    fn lock(&self) -> MutexGuard<'_, Option<Vec<String>>> {
        self.untold.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
