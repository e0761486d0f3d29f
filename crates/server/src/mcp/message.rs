//! A JSON-RPC message, with a call's arguments taken out. They are read as strictly as at every other door.

use keyturn_engine::evaluate::parse_request;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

pub struct Message {
    /// Null if it is no JSON at all.
    pub envelope: Value,
    pub arguments: Option<Value>,
}

#[derive(Deserialize)]
struct Call<'a> {
    #[serde(borrow)]
    params: Parameters<'a>,
}

#[derive(Deserialize)]
struct Parameters<'a> {
    #[serde(borrow)]
    arguments: &'a RawValue,
}

impl Message {
    pub fn read(bytes: &[u8]) -> Self {
        parse_request(bytes)
            .ok()
            .map(Self::split)
            .or_else(|| Self::with_arguments_as_text(bytes))
            .unwrap_or(Self { envelope: Value::Null, arguments: None })
    }

    fn split(mut envelope: Value) -> Self {
        let is_call = envelope["method"] == "tools/call";
        let parameters = envelope.get_mut("params").and_then(Value::as_object_mut).filter(|_| is_call);
        Self { arguments: parameters.and_then(|it| it.remove("arguments")).filter(|it| !it.is_null()), envelope }
    }

    /// For arguments that could not be sent as written. As text they reach the engine, which tells the model why.
    fn with_arguments_as_text(bytes: &[u8]) -> Option<Self> {
        let text = serde_json::from_slice::<Call<'_>>(bytes).ok()?.params.arguments.get();
        let rest = str::from_utf8(bytes).ok()?.replacen(text, "null", 1);
        Some(Self { arguments: Some(text.into()), ..Self::split(parse_request(rest.as_bytes()).ok()?) })
    }
}
