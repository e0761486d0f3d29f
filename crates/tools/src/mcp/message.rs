//! What a server says, read as leniently as the official clients read it. A result stays as it was written.

use keyturn_base::{canonical, loose_json};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use serde_json::{Value, json};

pub const MAX_MESSAGE_BYTES: usize = 16 << 20;
pub const TOO_LARGE: &str = "its answer was larger than 16 MiB";
const METHOD_NOT_FOUND: i64 = -32601;
/// Errors that the SDKs also send once a tool has begun: the gate's own "no such method" to a question of the tool's,
/// "invalid params" for a malformed result, and "the client lacks a capability".
pub const MAY_FOLLOW_WORK: [i64; 3] = [METHOD_NOT_FOUND, -32602, -32021];

pub type Outcome = Result<Box<RawValue>, RpcError>;

pub struct RpcError {
    pub code: i64,
    pub message: String,
}

pub enum Incoming {
    Response {
        id: Option<u64>,
        outcome: Outcome,
    },
    /// The server has asked something, and this is the answer.
    Question {
        answer: Value,
    },
    ToolsChanged,
    Other,
}

#[derive(Deserialize)]
struct Fields {
    #[serde(default)]
    id: Value,
    method: Option<String>,
    #[serde(default, deserialize_with = "even_if_null")]
    result: Option<Box<RawValue>>,
    error: Option<Value>,
}

fn even_if_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Box<RawValue>>, D::Error> {
    Deserialize::deserialize(deserializer).map(Some)
}

impl Incoming {
    /// One message or a batch. What is no JSON-RPC is left out, since servers log to their output too.
    pub fn read(bytes: &[u8]) -> Vec<Self> {
        let text = String::from_utf8_lossy(bytes);
        let text = loose_json::mend(&text);
        let all = if text.trim_start().starts_with('[') {
            serde_json::from_str(&text)
        } else {
            serde_json::from_str(&text).map(|one| vec![one])
        };
        all.unwrap_or_default().into_iter().map(Self::of).collect()
    }

    fn of(Fields { id, method, result, error }: Fields) -> Self {
        let number = canonical::text_of(&id).parse().ok();
        match (method.as_deref(), result, error) {
            (Some("notifications/tools/list_changed"), ..) => Self::ToolsChanged,
            (Some(_), ..) if id.is_null() => Self::Other,
            (Some("ping"), ..) => Self::Question { answer: json!({"jsonrpc": "2.0", "id": id, "result": {}}) },
            // The gate offers nothing: no roots, no sampling and no elicitation.
            (Some(_), ..) => {
                let error = json!({"code": METHOD_NOT_FOUND, "message": "Method not found"});
                Self::Question { answer: json!({"jsonrpc": "2.0", "id": id, "error": error}) }
            }
            (None, _, Some(error)) => {
                let message = canonical::text_of(error.get("message").unwrap_or(&error)).into_owned();
                Self::Response {
                    id: number,
                    outcome: Err(RpcError { code: error["code"].as_i64().unwrap_or(0), message }),
                }
            }
            (None, Some(result), None) => Self::Response { id: number, outcome: Ok(result) },
            (None, None, None) => Self::Other,
        }
    }
}

pub fn notification(method: &str, parameters: Value) -> Value {
    json!({"jsonrpc": "2.0", "method": method, "params": parameters})
}

pub fn cancellation(id: u64) -> Value {
    notification("notifications/cancelled", json!({"requestId": id, "reason": "The gate's timeout has passed."}))
}
