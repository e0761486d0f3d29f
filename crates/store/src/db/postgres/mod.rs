//! PostgreSQL, shared by any number of nodes. Transactions exclude each other by advisory locks, taken in one order.

mod address;
mod route;
mod tunnel;

use std::collections::BTreeSet;
use std::fmt::Write;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use futures_util::TryStreamExt;
use futures_util::future::BoxFuture;
use keyturn_base::digest::Digest;
use keyturn_base::time::Time;
use sqlx::migrate::Migrator;
use sqlx::postgres::{PgListener, PgPoolOptions};
use sqlx::{AssertSqlSafe, Connection, PgConnection, PgPool, Row as _};
use tokio::sync::{Mutex, MutexGuard};

use self::route::{Route, within};
use super::high_water::{HighWater, MOVE_MARK, Mark};
use super::insert::Insert;
use super::migrations::{Script, numbered};
use super::statement::Statement;
use super::terms::{Access, Locks, News, READERS, Row};
use crate::clock;
use crate::error::{Result, StoreError};

/// After a failover the old server may never answer, nor close the connection.
const ANSWER_WAIT: Duration = Duration::from_secs(15);
/// A transaction that locks everything may wake millions of actions.
const BULK_WAIT: Duration = Duration::from_secs(300);
const IDLE_WITHOUT_PING: Duration = Duration::from_secs(1);
/// Every transaction takes this lock: shared, unless it locks everything.
const GATE_LOCK: i64 = i64::from_be_bytes(*b"keyturn!");
const CHANNEL: &str = "keyturn_actions";
const OTHER_CHANGE: &str = "*";
const MAX_NEWS_BYTES: usize = 7000;

pub struct Postgres {
    route: Route,
    /// Past a pooler, for what needs a session of its own.
    direct: Option<Route>,
    /// Empty during a transaction, and after one that was dropped: closing the connection is its rollback.
    writer: Mutex<Option<PgConnection>>,
    pool: PgPool,
    pub high_water: HighWater,
}

pub struct Transaction<'a> {
    connection: Box<PgConnection>,
    home: MutexGuard<'a, Option<PgConnection>>,
    route: &'a Route,
    wait: Duration,
    news: String,
    high_water: &'a HighWater,
    has_written: bool,
}

impl Postgres {
    pub async fn open(url: &str, access: Access, scripts: &[Script]) -> Result<Self> {
        let (url, direct) = address::split_direct(url).map_err(StoreError::Database)?;
        let route = Route::new(&url, direct.is_some()).await?;
        let direct = match direct {
            Some(url) => Some(Route::new(&url, false).await?),
            None => None,
        };
        let mut first = direct.as_ref().unwrap_or(&route).connect().await?;
        if access != Access::Inspect {
            // The migrator holds a lock of its own, so nodes may start together.
            Migrator::with_migrations(numbered(scripts, |script| script.postgres))
                .run_direct(None, &mut first, false)
                .await?;
        }
        if direct.is_some() {
            route.require_same_database_as(&mut first).await?;
        }
        let options = PgPoolOptions::new().max_connections(READERS).test_before_acquire(false).before_acquire(
            |connection, idle| {
                Box::pin(async move { Ok(idle.idle_for < IDLE_WITHOUT_PING || connection.ping().await.is_ok()) })
            },
        );
        let (pool, writer) = (route.pool(options), Mutex::new(direct.is_none().then_some(first)));
        let database = Self { route, direct, writer, pool, high_water: HighWater::default() };
        // The first reading includes the time to connect, and so proves little.
        database.read_clock().await?;
        database.read_clock().await.map(|()| database)
    }

    pub async fn read_clock(&self) -> Result<()> {
        let select = Statement::new("SELECT CAST(extract(epoch FROM clock_timestamp()) * 1000 AS BIGINT)");
        let asked = Instant::now();
        let follow = |row: Row| {
            clock::follow(row.time(0)?.unwrap_or_default(), asked.elapsed());
            Ok(ControlFlow::Continue(()))
        };
        self.scan(select, follow).await
    }

    pub async fn scan(&self, statement: Statement, mut take: impl FnMut(Row) -> Result<ControlFlow<()>>) -> Result<()> {
        let mut connection = self.pool.acquire().await?;
        let scanned = within(ANSWER_WAIT, async {
            let mut lone = self.route.lone_statement(&mut connection).await?;
            let mut rows = self.route.query(statement).fetch(lone.connection());
            while let Some(row) = rows.try_next().await?
                && take(Row::Postgres(row))?.is_continue()
            {}
            drop(rows);
            lone.end().await
        });
        scanned.await.inspect_err(|_| drop(connection.detach()))
    }

    pub async fn write(&self, statement: Statement) -> Result<u64> {
        let mut connection = self.pool.acquire().await?;
        let written = within(ANSWER_WAIT, async {
            let mut lone = self.route.lone_statement(&mut connection).await?;
            let written = self.route.query(statement).execute(lone.connection()).await?;
            lone.end().await.map(|()| written)
        })
        .await;
        Ok(written.inspect_err(|_| drop(connection.detach()))?.rows_affected())
    }

    /// Also gives whether the database has every commit that this node knows of.
    pub async fn begin(&self, locks: &Locks<'_>) -> Result<(Transaction<'_>, bool)> {
        let start_of_any = self.route.begin();
        let (mut begin, wait) = match locks {
            Locks::Everything => (format!("{start_of_any}; SELECT pg_advisory_xact_lock({GATE_LOCK})"), BULK_WAIT),
            Locks::Names(names) => {
                let number = |name| Digest::of(name).0.first_chunk().copied().map_or(0, i64::from_be_bytes);
                let numbers: BTreeSet<_> = names.iter().map(number).collect();
                let numbers = numbers.iter().map(i64::to_string).collect::<Vec<_>>().join(",");
                let begin = format!(
                    "{start_of_any}; SELECT pg_advisory_xact_lock_shared({GATE_LOCK}); \
                     SELECT count(pg_advisory_xact_lock(number)) FROM unnest(ARRAY[{numbers}]::bigint[]) AS number"
                );
                (begin, ANSWER_WAIT)
            }
        };
        let mut home = self.writer.lock().await;
        begin += "; SELECT true";
        for Mark { run, commits, .. } in self.high_water.marks() {
            let _ = write!(begin, " AND EXISTS (SELECT FROM marks WHERE run = {run} AND commits >= {commits})");
        }

        // The kept connection may have died with a restart of the server, so a new one is tried after it.
        let mut started = None;
        if let Some(kept) = home.take() {
            started = start(kept, begin.clone()).await.ok();
        }
        let (connection, has_the_marks) = match started {
            Some(started) => started,
            None => start(self.route.connect().await?, begin).await?,
        };
        let (news, high_water) = (String::new(), &self.high_water);
        Ok((
            Transaction { connection, home, route: &self.route, wait, news, high_water, has_written: false },
            has_the_marks,
        ))
    }

    /// Passes on what transactions announce, until the connection is lost.
    pub async fn listen(&self, mut changed: impl FnMut(News<'_>)) -> Result<()> {
        // A pool of its own, since a connection that has gone silent may never be given back.
        let pool = PgPoolOptions::new().max_connections(1).idle_timeout(None).max_lifetime(None);
        let pool = self.direct.as_ref().unwrap_or(&self.route).pool(pool);
        let mut listener = PgListener::connect_with(&pool).await?;
        listener.eager_reconnect(false);
        within(ANSWER_WAIT, listener.listen(CHANNEL)).await?;
        // Something may have been missed while nobody listened.
        changed(News::Other);
        loop {
            let Ok(news) = tokio::time::timeout(ANSWER_WAIT, listener.try_recv()).await else {
                // Silence is also what a server that has vanished sounds like.
                within(ANSWER_WAIT, sqlx::raw_sql("SELECT 1").execute(&mut listener)).await?;
                continue;
            };
            let Some(news) = news? else { return Ok(()) };
            for item in news.payload().split(' ') {
                match (item.split_once('.'), read_mark(item)) {
                    (Some((id, version)), _) => {
                        changed(News::Action { id, version: version.parse().unwrap_or_default() })
                    }
                    (_, Some(mark)) => self.high_water.reach(mark),
                    _ => changed(News::Other),
                }
            }
        }
    }
}

impl Transaction<'_> {
    pub fn read(&mut self, statement: Statement) -> BoxFuture<'_, Result<Vec<Row>>> {
        Box::pin(async move {
            let rows = within(self.wait, self.route.query(statement).fetch_all(&mut *self.connection)).await?;
            Ok(rows.into_iter().map(Row::Postgres).collect())
        })
    }

    pub fn write(&mut self, statement: Statement) -> BoxFuture<'_, Result<u64>> {
        Box::pin(async move {
            let rows =
                within(self.wait, self.route.query(statement).execute(&mut *self.connection)).await?.rows_affected();
            self.has_written |= rows > 0;
            Ok(rows)
        })
    }

    pub fn insert(&mut self, all: Vec<Insert>) -> BoxFuture<'_, Result<u64>> {
        Box::pin(async move {
            let rows = within(self.wait, self.route.insert(&all).execute(&mut *self.connection)).await?.rows_affected();
            self.has_written |= rows > 0 || all.len() > 1;
            Ok(rows)
        })
    }

    /// An id is hex digits, and so needs no quoting. What is left out is found by the sweep.
    pub fn announce(&mut self, id: &str, version: i64) {
        if self.news.len() < MAX_NEWS_BYTES && id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            let _ = write!(self.news, "{id}.{version} ");
        }
    }

    pub fn announce_other_change(&mut self) {
        if !self.news.contains(OTHER_CHANGE) {
            let _ = write!(self.news, "{OTHER_CHANGE} ");
        }
    }

    pub async fn commit(self) -> Result<()> {
        let (high_water, mut script) = (self.high_water, String::new());
        let mark = self.has_written.then(|| high_water.next()).flatten();
        let mut news = self.news.clone();
        if let Some(Mark { run, commits, at: Time(at) }) = mark {
            let _ = write!(script, "INSERT INTO marks (run, commits, at) VALUES ({run}, {commits}, {at}) {MOVE_MARK};");
            let _ = write!(news, "{run}:{commits}:{at}");
        }
        if !self.news.is_empty() {
            let _ = write!(script, "NOTIFY {CHANNEL}, '{}';", news.trim_end());
        }
        self.end(script + "COMMIT").await?;
        mark.into_iter().for_each(|mark| high_water.reach(mark));
        Ok(())
    }

    /// Keeps the connection and its prepared statements. If it fails the connection closes, which also rolls back.
    pub async fn roll_back(self) {
        let _ = self.end("ROLLBACK".to_owned()).await;
    }

    async fn end(mut self, script: String) -> Result<()> {
        run(&mut self.connection, script, self.wait).await?;
        *self.home = Some(*self.connection);
        Ok(())
    }
}

/// The script ends in a query for one flag.
async fn start(mut connection: PgConnection, script: String) -> Result<(Box<PgConnection>, bool)> {
    let rows = within(ANSWER_WAIT, sqlx::raw_sql(AssertSqlSafe(script)).fetch_all(&mut connection)).await?;
    Ok((Box::new(connection), rows.last().ok_or(sqlx::Error::RowNotFound)?.try_get(0)?))
}

fn read_mark(text: &str) -> Option<Mark> {
    let mut numbers = text.split(':').map(|number| number.parse().ok());
    Some(Mark { run: numbers.next()??, commits: numbers.next()??, at: Time(numbers.next()??) })
}

/// Several statements in one round trip.
fn run(connection: &mut PgConnection, script: String, wait: Duration) -> BoxFuture<'_, Result<()>> {
    Box::pin(async move { within(wait, sqlx::raw_sql(AssertSqlSafe(script)).execute(connection)).await.map(drop) })
}
