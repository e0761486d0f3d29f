//! A tool's `http`, `command` and `readback` tables, as the config has them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// What is serialised shapes the request, and so goes into `tool_sha256`.
#[derive(Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with a `url`")]
pub struct HttpSpec {
    #[serde(default = "post")]
    pub method: String,
    pub url: String,
    pub credential: Option<String>,
    #[serde(default)]
    pub headers: BTreeMap<String, Value>,
    #[serde(default)]
    pub query: BTreeMap<String, Value>,
    pub body: Option<Value>,
    #[serde(default)]
    pub encoding: Encoding,
    #[serde(default, skip_serializing)]
    pub refused: Vec<u16>,
    #[serde(default, skip_serializing)]
    pub refused_when: BTreeMap<String, Value>,
    #[serde(skip_serializing)]
    pub ca_file: Option<PathBuf>,
}

fn post() -> String {
    "POST".to_owned()
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Encoding {
    #[default]
    Json,
    Form,
}

#[derive(Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with an `argv`")]
pub struct CommandSpec {
    /// The program and its arguments, as templates. No shell is run.
    pub argv: Vec<String>,
    /// The variables that it gets, beside PATH.
    #[serde(default)]
    pub env: Vec<String>,
    /// The exit codes by which it says that it did nothing.
    #[serde(default, skip_serializing)]
    pub refused: Vec<u8>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with a `url` or a `tool`")]
pub struct ReadbackSpec {
    pub url: Option<String>,
    /// In place of `url`: a tool whose effect is `read`.
    pub tool: Option<String>,
    /// That tool's arguments, as templates.
    pub arguments: Option<Value>,
    #[serde(default)]
    pub expect: BTreeMap<String, Value>,
    pub select: Option<String>,
    #[serde(default)]
    pub gone: bool,
}

/// What is wrong with a tool's definition, at a path of keys below the tool's table.
#[derive(Debug)]
pub struct SpecError {
    pub keys: Vec<String>,
    pub message: String,
    pub help: String,
}

impl SpecError {
    pub fn new(message: impl Into<String>, help: impl Into<String>) -> Self {
        Self { keys: Vec::new(), message: message.into(), help: help.into() }
    }
}

pub trait Under {
    /// Places an error under one more key.
    fn under(self, key: &str) -> Self;
}

impl<T> Under for Result<T, SpecError> {
    fn under(self, key: &str) -> Self {
        self.map_err(|mut error| {
            error.keys.insert(0, key.to_owned());
            error
        })
    }
}
