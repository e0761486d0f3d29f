//! A JSON value as labelled rows. Nothing is left out, and numbers keep the digits that will be sent.

use keyturn_core::canonical;
use serde_json::Value;

use super::page::Verbatim;

/// Deeper rows share the last indent.
const INDENTS: usize = 4;

pub struct Row {
    pub indent: usize,
    pub label: Verbatim,
    /// `None` for the heading of a list or a group.
    pub value: Option<Verbatim>,
    /// A number, a flag or an empty value, set apart so that it is not mistaken for the same text.
    pub is_literal: bool,
}

/// Labels are the schema's titles where it has them, and else the keys themselves.
pub fn rows(value: &Value, schema: &Value) -> Vec<Row> {
    let mut rows = Vec::new();
    if value.is_object() {
        add_children(value, schema, 0, &mut rows);
    } else {
        add("As sent", value, schema, 0, &mut rows);
    }
    rows
}

fn add(label: &str, value: &Value, schema: &Value, depth: usize, rows: &mut Vec<Row>) {
    let text = value.as_str().filter(|text| !text.trim().is_empty());
    let has_children =
        value.as_array().is_some_and(|items| !items.is_empty()) || value.as_object().is_some_and(|map| !map.is_empty());
    let shown =
        (!has_children).then(|| text.map_or_else(|| Verbatim::new(&canonical::to_string(value)), Verbatim::new));
    rows.push(Row {
        indent: depth.min(INDENTS),
        label: Verbatim::new(label),
        value: shown,
        is_literal: text.is_none(),
    });
    add_children(value, schema, depth + 1, rows);
}

fn add_children(value: &Value, schema: &Value, depth: usize, rows: &mut Vec<Row>) {
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        add(&format!("Item {}", index + 1), item, &schema["items"], depth, rows);
    }
    let Some(object) = value.as_object() else { return };
    let properties = &schema["properties"];
    let declared = properties.as_object().into_iter().flatten().filter_map(|(key, _)| object.get_key_value(key));
    for (key, item) in declared.chain(object.iter().filter(|(key, _)| properties.get(key).is_none())) {
        // An undeclared key is quoted, so that it cannot pose as a declared one's title.
        let label = match properties.get(key) {
            Some(property) => property["title"].as_str().unwrap_or(key).to_owned(),
            None if properties.is_object() => format!("“{key}”"),
            None => key.clone(),
        };
        add(&label, item, &properties[key], depth, rows);
    }
}
