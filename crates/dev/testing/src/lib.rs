//! The tests run on SQLite, or on PostgreSQL where `KEYTURN_TEST_POSTGRES` names a server to make databases on.

use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering};

use url::Url;

/// A new database, which is dropped with this value.
pub struct ScratchPostgres {
    server: Url,
    name: String,
    pub url: String,
}

impl ScratchPostgres {
    pub fn if_configured() -> Option<Self> {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let server = Url::parse(&std::env::var("KEYTURN_TEST_POSTGRES").ok()?);
        assert!(server.is_ok(), "KEYTURN_TEST_POSTGRES is not a URL");
        let server = server.ok()?;
        let name = format!("keyturn_test_{}_{}", std::process::id(), NEXT.fetch_add(1, Ordering::Relaxed));
        let mut url = server.clone();
        url.set_path(&name);
        let scratch = Self { server, name, url: url.into() };
        assert!(scratch.psql(&format!("CREATE DATABASE {}", scratch.name)), "psql could not make a database");
        Some(scratch)
    }

    fn psql(&self, sql: &str) -> bool {
        let status = Command::new("psql").args(["-Xq", self.server.as_str(), "-c", sql]).status();
        status.is_ok_and(|status| status.success())
    }
}

impl Drop for ScratchPostgres {
    fn drop(&mut self) {
        self.psql(&format!("DROP DATABASE {} WITH (FORCE)", self.name));
    }
}
