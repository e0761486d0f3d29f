//! A way to the server: with a session of one's own, or through a pooler that lends one for a transaction at a time.

use std::fmt::Write;
use std::sync::LazyLock;
use std::time::Duration;

use sqlx::postgres::{PgArguments, PgConnectOptions, PgPoolOptions};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, PgConnection, PgPool, Postgres, Row as _};

use super::address;
use super::tunnel::{CONNECT_WAIT, Tunnel};
use crate::db::insert::Insert;
use crate::db::statement::{Parameter, Statement};
use crate::error::{Result, StoreError};

const CACHED_STATEMENTS: usize = 256;

static BEGIN_POOLED: LazyLock<String> =
    LazyLock::new(|| format!("BEGIN ISOLATION LEVEL READ COMMITTED; {}", settings(true)));

pub struct Route {
    options: PgConnectOptions,
    is_pooled: bool,
    _tunnel: Option<Tunnel>,
}

/// A statement takes two round trips, and a pooler keeps them on one session only inside a transaction.
pub enum Lone<'a> {
    Bare(&'a mut PgConnection),
    Wrapped(sqlx::Transaction<'a, Postgres>),
}

/// A frozen node loses its locks. No setting of the server's lets a commit be answered early. Every query has its index,
/// which a plan made while the tables were small would pass over. The server refuses writes from a gate that names no format.
fn settings(is_local: bool) -> String {
    let set = if is_local { "SET LOCAL" } else { "SET" };
    format!(
        "{set} idle_in_transaction_session_timeout = '4s'; {set} enable_seqscan = off; {set} jit = off; {set} keyturn.format = 2; \
         SELECT set_config('synchronous_commit', 'on', {is_local}) WHERE current_setting('synchronous_commit') IN ('off', 'local')"
    )
}

impl Route {
    pub async fn new(url: &str, is_pooled: bool) -> Result<Self> {
        let (options, tunnel) = address::read(url).await.map_err(StoreError::Database)?;
        // No float is stored, and PgBouncer refuses a connection that sets their digits.
        let options = options.statement_cache_capacity(CACHED_STATEMENTS).extra_float_digits(None);
        Ok(Self {
            options: options.application_name("keyturn").disable_statement_logging(),
            is_pooled,
            _tunnel: tunnel,
        })
    }

    /// For the writer.
    pub async fn connect(&self) -> Result<PgConnection> {
        let mut connection = within(CONNECT_WAIT, self.options.connect()).await?;
        if !self.is_pooled {
            within(CONNECT_WAIT, prepare_session(&mut connection)).await?;
            // The writer finds rows by their keys, so planning for each set of values only costs time.
            within(CONNECT_WAIT, sqlx::raw_sql("SET plan_cache_mode = force_generic_plan").execute(&mut connection))
                .await?;
        }
        Ok(connection)
    }

    pub fn pool(&self, options: PgPoolOptions) -> PgPool {
        let options =
            if self.is_pooled { options } else { options.after_connect(|it, _| Box::pin(prepare_session(it))) };
        options.acquire_timeout(CONNECT_WAIT).connect_lazy_with(self.options.clone())
    }

    /// A lock that is held on the one must be seen from the other.
    pub async fn require_same_database_as(&self, other: &mut PgConnection) -> Result<()> {
        let lock = getrandom::u64().map_err(std::io::Error::other)? >> 1;
        let try_lock = |kind| AssertSqlSafe(format!("SELECT pg_try_advisory{kind}_lock({lock})"));
        within(CONNECT_WAIT, sqlx::raw_sql(try_lock("")).execute(other)).await?;
        let row = within(CONNECT_WAIT, sqlx::raw_sql(try_lock("_xact")).fetch_one(&mut self.connect().await?)).await?;
        let differs = || StoreError::Database("`direct` leads to another database than the pooler does".to_owned());
        (!row.try_get::<bool, _>(0)?).then_some(()).ok_or_else(differs)
    }

    pub fn begin(&self) -> &'static str {
        if self.is_pooled { &BEGIN_POOLED } else { "BEGIN" }
    }

    pub async fn lone_statement<'a>(&self, connection: &'a mut PgConnection) -> Result<Lone<'a>> {
        Ok(if self.is_pooled {
            Lone::Wrapped(connection.begin_with(self.begin()).await?)
        } else {
            Lone::Bare(connection)
        })
    }

    pub fn query(&self, statement: Statement) -> sqlx::query::Query<'static, Postgres, PgArguments> {
        let mut text = String::with_capacity(statement.text.len() * 2);
        for (index, piece) in statement.text.split('?').enumerate() {
            let _ = if index == 0 { write!(text, "{piece}") } else { write!(text, "${index}{piece}") };
        }
        let query = sqlx::query(AssertSqlSafe(text)).persistent(!self.is_pooled);
        statement.parameters.into_iter().fold(query, |query, parameter| match parameter {
            Parameter::Integer(value) => query.bind(value),
            Parameter::Text(value) => query.bind(value),
            Parameter::Blob(value) => query.bind(value.map(Vec::from)),
        })
    }

    pub fn insert(&self, all: &[Insert]) -> sqlx::query::Query<'static, Postgres, PgArguments> {
        let mut query = self.query(Insert::statement_for_arrays(all));
        for (insert, start) in all.iter().flat_map(|insert| (0..insert.width).map(move |start| (insert, start))) {
            let (mut integers, mut texts, mut blobs) = (Vec::new(), Vec::new(), Vec::new());
            for value in insert.values.iter().skip(start).step_by(insert.width) {
                match value {
                    Parameter::Integer(value) => integers.push(*value),
                    Parameter::Text(value) => texts.push(value.as_deref()),
                    Parameter::Blob(value) => blobs.push(value.as_deref()),
                }
            }
            query = match insert.values.get(start) {
                Some(Parameter::Integer(_)) => query.bind(integers),
                Some(Parameter::Text(_)) => query.bind(texts),
                Some(Parameter::Blob(_)) | None => query.bind(blobs),
            };
        }
        query
    }
}

impl Lone<'_> {
    pub fn connection(&mut self) -> &mut PgConnection {
        match self {
            Self::Bare(connection) => connection,
            Self::Wrapped(transaction) => transaction,
        }
    }

    pub async fn end(self) -> Result<()> {
        if let Self::Wrapped(transaction) = self {
            transaction.commit().await?;
        }
        Ok(())
    }
}

async fn prepare_session(connection: &mut PgConnection) -> sqlx::Result<()> {
    let script = settings(false)
        + "; SET default_transaction_isolation = 'read committed'; \
           SELECT current_setting('transaction_read_only') = 'on', current_setting('server_encoding')";
    let rows = sqlx::raw_sql(AssertSqlSafe(script)).fetch_all(connection).await?;
    let last = rows.last().ok_or(sqlx::Error::RowNotFound)?;
    let unfit = match (last.try_get(0)?, last.try_get(1)?) {
        (false, "UTF8") => return Ok(()),
        (true, _) => "the server is read-only, and may be a standby; name the primary".to_owned(),
        (false, encoding) => format!(
            "its encoding is {encoding}, which cannot hold every text; create it with `ENCODING 'UTF8' TEMPLATE template0`"
        ),
    };
    Err(sqlx::Error::Configuration(unfit.into()))
}

pub async fn within<T, E: Into<StoreError>>(
    wait: Duration,
    work: impl Future<Output = std::result::Result<T, E>>,
) -> Result<T> {
    let silent = |_| StoreError::Database(format!("the server did not answer within {} s", wait.as_secs()));
    tokio::time::timeout(wait, work).await.map_err(silent)?.map_err(Into::into)
}
