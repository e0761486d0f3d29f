//! A call's result, as it is stored. It is always a whole MCP result, whatever had to be left out of it.

use std::collections::BTreeMap;

use keyturn_core::model::Reply;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use crate::client::{MAX_BODY_BYTES, Token};

/// MCP has no statuses. A result has the one that any tool's success has, and an error has none.
const DONE: u16 = 200;
const STRUCTURED: &str = "structuredContent";
/// For the note, and for the JSON around the parts.
const ROOM: usize = MAX_BODY_BYTES - 1024;

pub struct ToolResult {
    pub reply: Reply,
    pub is_error: bool,
}

/// The error is why it is no result.
pub fn read(result: &RawValue, token: Option<&Token>) -> Result<ToolResult, &'static str> {
    let text = token.iter().fold(result.get().to_owned().into(), |text, token| token.redact(text));
    let mut fields: BTreeMap<String, &RawValue> =
        serde_json::from_slice(&text).map_err(|_| "its server gave no answer that is MCP")?;
    fields.remove("_meta");
    let is_complete = fields.remove("resultType").is_none_or(|kind| kind.get() == "\"complete\"");
    if !is_complete || (fields.contains_key("task") && !fields.contains_key("content")) {
        return Err("its server wants input or a task, which the gate does not offer");
    }
    let is_error = fields.get("isError").is_some_and(|flag| !["false", "null"].contains(&flag.get()));
    let blocks = fields.remove("content").map_or(Ok(None), |content| serde_json::from_str(content.get()));
    let mut blocks: Vec<&RawValue> = blocks.map_err(|_| "its result's `content` is no list")?.unwrap_or_default();

    let note = make_room(&mut fields, &mut blocks).and_then(|note| to_raw_value(&text_block(&note)).ok());
    blocks.extend(note.as_deref());
    let content = to_raw_value(&blocks).map_err(|_| "its result cannot be stored")?;
    fields.insert("content".to_owned(), &content);
    let body = serde_json::to_vec(&fields).unwrap_or_default();
    Ok(ToolResult { reply: Reply::new((!is_error).then_some(DONE), body.into(), note.is_some()), is_error })
}

/// An error of the protocol, in the shape of a tool's own.
pub fn of_error(status: Option<u16>, code: Option<i64>, message: &str, token: Option<&Token>) -> Reply {
    let message = token.iter().fold(message.to_owned().into(), |text, token| token.redact(text));
    let kept = &message[..message.len().min(MAX_BODY_BYTES / 8)];
    let mut result = json!({"isError": true, "content": [text_block(String::from_utf8_lossy(kept).trim_end())]});
    if let Some(code) = code {
        result["code"] = code.into();
    }
    Reply::new(status, result.to_string().into(), kept.len() < message.len())
}

/// Leaves out what is too large, and says what that was. Structured content mostly repeats the blocks, so it gets
/// only the room that they leave.
fn make_room(fields: &mut BTreeMap<String, &RawValue>, blocks: &mut Vec<&RawValue>) -> Option<String> {
    let size = |value: &RawValue| value.get().len() + 1;
    let in_fields =
        |fields: &BTreeMap<String, &RawValue>| fields.iter().map(|(key, it)| key.len() + 3 + size(it)).sum::<usize>();
    let mut in_blocks: usize = blocks.iter().copied().map(size).sum();
    if in_blocks + in_fields(fields) <= ROOM {
        return None;
    }
    let mut by_size: Vec<_> = (0..blocks.len()).collect();
    by_size.sort_by_key(|index| size(blocks[*index]));
    let mut is_lost = vec![false; blocks.len()];
    while let Some(largest) = by_size.pop_if(|_| in_blocks > ROOM) {
        in_blocks -= size(blocks[largest]);
        is_lost[largest] = true;
    }
    let mut lost = Vec::new();
    let count = blocks.len() - by_size.len();
    lost.extend(
        (count > 0).then(|| if count == 1 { "1 content block".to_owned() } else { format!("{count} content blocks") }),
    );
    let mut is_lost = is_lost.into_iter();
    blocks.retain(|_| is_lost.next() == Some(false));
    if in_blocks + in_fields(fields) > ROOM {
        lost.push(
            if fields.contains_key(STRUCTURED) { "the structured content" } else { "its further fields" }.to_owned(),
        );
        fields.retain(|key, value| key == "isError" && size(value) < 16);
    }
    Some(format!("[The result was larger than 1 MiB, so the gate left out {}.]", lost.join(" and ")))
}

fn text_block(text: &str) -> Value {
    json!({"type": "text", "text": text})
}
