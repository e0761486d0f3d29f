mod client;
mod gate;
mod tool;

use std::path::{Path, PathBuf};

pub use client::{Client, Reply, key_of, statement};
pub use gate::{Gate, Output, Project, keyturn};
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

pub fn id(action: &Value) -> &str {
    action["id"].as_str().unwrap_or_else(|| panic!("not an action: {action}"))
}

#[track_caller]
pub fn assert_is(action: &Value, state: &str, code: &str) {
    assert_eq!((action["state"].as_str(), action["code"].as_str()), (Some(state), Some(code)), "{action:#}");
}
