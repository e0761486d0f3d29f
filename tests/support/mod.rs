mod client;
mod gate;
mod mail;
mod nginx;
mod tool;

use std::path::{Path, PathBuf};

pub use client::{Client, Reply, key_of, statement};
pub use gate::{Gate, Output, Project, keyturn};
pub use mail::MailServer;
pub use nginx::start_nginx;
pub use serde_json::{Value, json};
pub use tool::{Move, Tool};

/// Only so that a broken test fails and does not hang. No test waits for it to pass.
pub const PATIENCE: std::time::Duration = std::time::Duration::from_secs(60);

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// Outside data, which is kept beside the repository.
pub fn shared_data(path: &str) -> PathBuf {
    repository().join("../shared/data").join(path)
}

/// For a server that must be told its port. It lies below those that the system hands out, so no other socket takes it.
pub fn free_port() -> u16 {
    static NEXT: std::sync::atomic::AtomicU16 = std::sync::atomic::AtomicU16::new(0);
    let ports = std::iter::repeat_with(|| {
        20_000 + (std::process::id() % 100) as u16 * 100 + NEXT.fetch_add(1, std::sync::atomic::Ordering::Relaxed)
    });
    ports.take(1000).find(|port| std::net::TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}

pub fn id(action: &Value) -> &str {
    action["id"].as_str().unwrap_or_else(|| panic!("not an action: {action}"))
}

#[track_caller]
pub fn assert_is(action: &Value, state: &str, code: &str) {
    assert_eq!((action["state"].as_str(), action["code"].as_str()), (Some(state), Some(code)), "{action:#}");
}

/// For a change that nothing announces. Each look takes a round trip, and gives way to other work.
pub async fn eventually<T>(what: &str, mut look: impl AsyncFnMut() -> Option<T>) -> T {
    let mut ticks = tokio::time::interval(std::time::Duration::from_millis(50));
    let poll = async {
        loop {
            ticks.tick().await;
            if let Some(found) = look().await {
                return found;
            }
        }
    };
    tokio::time::timeout(PATIENCE, poll).await.unwrap_or_else(|_| panic!("never saw {what}"))
}
