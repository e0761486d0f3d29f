//! A JSON value as labelled rows. Nothing is left out, and numbers keep the digits that will be sent.

use keyturn_base::canonical;
use keyturn_base::marks::Mark;
use keyturn_base::text::{excerpt, is_right_to_left};
use keyturn_tools::Preview;
use serde_json::Value;

use super::folded::Folded;
use crate::web::common::Verbatim;

/// The style sheet has this many.
const INDENTS: usize = 12;
/// Further in, a row takes the whole width, and says where it lies.
const NARROW_DEPTH: usize = 4;
const TRAIL_NAMES: usize = 4;
const TRAIL_NAME_CHARS: usize = 24;

pub struct Row {
    pub indent: usize,
    pub label: Verbatim,
    /// What a deep row lies in.
    pub trail: Option<Verbatim>,
    /// `None` for the heading of a list or a group.
    pub value: Option<Folded>,
    /// A number, a flag or an empty value, set apart so that it is not mistaken for the same text.
    pub is_literal: bool,
    /// The tool's request takes nothing from it.
    pub is_unsent: bool,
}

impl Row {
    pub fn is_wide(&self) -> bool {
        self.trail.is_some() || self.value.as_ref().is_some_and(|value| value.is_wide)
    }

    pub fn marks(&self) -> impl Iterator<Item = Mark> {
        self.label.marks().chain(self.value.iter().flat_map(|value| value.marks()))
    }
}

/// Labels are the schema's titles where it has them, and else the keys themselves.
pub fn rows(value: &Value, schema: &Value, request: Option<&Preview>) -> Vec<Row> {
    fill(Table { rows: Vec::new(), path: Vec::new(), request, is_built: false }, value, schema)
}

/// Of an argument at the top.
pub fn title(schema: &Value, name: &str) -> String {
    schema["properties"][name]["title"].as_str().map_or_else(|| keyturn_engine::evaluate::label(name), str::to_owned)
}

/// For what a template has made of the arguments.
pub fn built_rows(value: &Value) -> Vec<Row> {
    fill(Table { rows: Vec::new(), path: Vec::new(), request: None, is_built: true }, value, &Value::Null)
}

fn fill(mut table: Table<'_>, value: &Value, schema: &Value) -> Vec<Row> {
    if value.is_object() {
        table.add_children(value, schema);
    } else {
        table.add_row("As sent", value);
        table.add_children(value, schema);
    }
    table.rows
}

struct Table<'a> {
    rows: Vec<Row>,
    /// The keys that lead to the value in hand.
    path: Vec<String>,
    request: Option<&'a Preview>,
    /// One text may then hold several values, which right-to-left letters would swap.
    is_built: bool,
}

impl Table<'_> {
    fn add(&mut self, key: String, label: &str, value: &Value, schema: &Value) {
        self.path.push(key);
        self.add_row(label, value);
        self.add_children(value, schema);
        self.path.pop();
    }

    fn add_row(&mut self, label: &str, value: &Value) {
        let text = value.as_str().filter(|text| !text.trim().is_empty());
        let has_children = value.as_array().is_some_and(|items| !items.is_empty())
            || value.as_object().is_some_and(|map| !map.is_empty());
        let shown = match text {
            _ if has_children => None,
            Some(text) if self.is_built && text.contains(is_right_to_left) => Some(Folded::from_the_left(text)),
            Some(text) => Some(Folded::new(self.path.last().map_or("", String::as_str), text)),
            None => Some(Folded::new("", &canonical::to_string(value))),
        };
        let depth = self.path.len().saturating_sub(1);
        let row = Row {
            indent: depth.min(INDENTS),
            label: Verbatim::new(label),
            trail: (depth > NARROW_DEPTH).then(|| trail(&self.path[..depth])),
            value: shown,
            is_literal: text.is_none(),
            is_unsent: self.request.is_some_and(|request| !request.uses(&self.path)),
        };
        self.rows.push(row);
    }

    fn add_children(&mut self, value: &Value, schema: &Value) {
        for (index, item) in value.as_array().into_iter().flatten().enumerate() {
            self.add(index.to_string(), &format!("Item {}", index + 1), item, &schema["items"]);
        }
        let Some(object) = value.as_object() else { return };
        let properties = &schema["properties"];
        let declared = properties.as_object().into_iter().flatten().filter_map(|(key, _)| object.get_key_value(key));
        for (key, item) in declared.chain(object.iter().filter(|(key, _)| properties.get(key).is_none())) {
            // An undeclared key is quoted, so that it cannot pose as a declared one's title.
            let label = match properties.get(key) {
                Some(property) => {
                    property["title"].as_str().map_or_else(|| keyturn_engine::evaluate::label(key), str::to_owned)
                }
                None if properties.is_object() => format!("“{key}”"),
                None => key.clone(),
            };
            self.add(key.clone(), &label, item, &properties[key]);
        }
    }
}

fn trail(ancestors: &[String]) -> Verbatim {
    let nearest = &ancestors[ancestors.len().saturating_sub(TRAIL_NAMES)..];
    let names: Vec<_> = nearest.iter().map(|name| excerpt(name, TRAIL_NAME_CHARS)).collect();
    Verbatim::code(&format!("level {}, in … › {}", ancestors.len() + 1, names.join(" › ")))
}
