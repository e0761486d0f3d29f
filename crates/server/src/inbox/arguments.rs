//! A JSON value as labelled rows. Nothing is left out, and numbers keep the digits that will be sent.

use keyturn_core::canonical;
use keyturn_core::text::excerpt;
use serde_json::Value;

use super::verbatim::{Folded, Verbatim};

/// Deeper rows share the last indent.
const INDENTS: usize = 4;

pub struct Row {
    pub indent: usize,
    pub label: Verbatim,
    /// `None` for the heading of a list or a group.
    pub value: Option<Folded>,
    /// A number, a flag or an empty value, set apart so that it is not mistaken for the same text.
    pub is_literal: bool,
}

/// A value that differs between two versions of the arguments.
pub struct Change {
    pub path: Verbatim,
    pub before: Option<Folded>,
    pub after: Option<Folded>,
}

pub fn changes(before: &Value, after: &Value) -> Vec<Change> {
    let mut changes = Vec::new();
    add_changes("", Some(before), Some(after), &mut changes);
    changes
}

fn add_changes(path: &str, before: Option<&Value>, after: Option<&Value>, changes: &mut Vec<Change>) {
    let within = |name: &str| format!("{path} › {}", excerpt(name, 60));
    match (before, after) {
        _ if before == after => {}
        (Some(Value::Object(before)), Some(Value::Object(after))) => {
            for key in after.keys().chain(before.keys().filter(|key| !after.contains_key(*key))) {
                add_changes(&within(key), before.get(key), after.get(key), changes);
            }
        }
        _ => {
            let [before, after] =
                [before, after].map(|value| value.map(|value| Folded::new(&canonical::to_string(value))));
            changes.push(Change { path: Verbatim::new(path.strip_prefix(" › ").unwrap_or("All")), before, after });
        }
    }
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
    let shown = (!has_children).then(|| text.map_or_else(|| Folded::new(&canonical::to_string(value)), Folded::new));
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
            Some(property) => property["title"].as_str().map_or_else(|| crate::wording::label(key), str::to_owned),
            None if properties.is_object() => format!("“{key}”"),
            None => key.clone(),
        };
        add(&label, item, &properties[key], depth, rows);
    }
}
