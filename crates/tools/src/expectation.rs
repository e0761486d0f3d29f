//! A table of JSONPaths and the values that they should find.

use std::collections::BTreeMap;

use keyturn_base::canonical;
use serde_json::Value;

use crate::spec::{SpecError, Under};
use crate::template::{PathTemplate, RenderError, Scope, Source, Tree, Values};

#[derive(Debug)]
pub struct Expectation(Vec<(PathTemplate, Tree)>);

impl Expectation {
    pub fn parse(entries: &BTreeMap<String, Value>, scope: Scope<'_>) -> Result<Self, SpecError> {
        let parse = |path: &str, value| Ok((PathTemplate::parse(path, scope)?, Tree::parse(value, scope)?));
        entries.iter().map(|(path, value)| parse(path, value).under(path)).collect::<Result<_, _>>().map(Self)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn uses(&self, source: Source) -> bool {
        self.0.iter().any(|(path, value)| path.uses(source) || value.uses(source))
    }

    /// `None` if every entry was left out. A path that finds several values is compared with a list of them.
    pub fn holds_for(&self, body: &Value, values: Values<'_>) -> Result<Option<bool>, RenderError> {
        self.all(body, values, is_found)
    }

    /// As a condition, in which a list also offers a choice. One with no entry is never met.
    pub fn is_met_by(&self, body: &Value, values: Values<'_>) -> Result<bool, RenderError> {
        let is_met = |found: &[&Value], wanted: &Value| {
            is_found(found, wanted) || wanted.as_array().is_some_and(|any| any.iter().any(|it| is_found(found, it)))
        };
        Ok(self.all(body, values, is_met)? == Some(true))
    }

    pub fn finds_anything_in(&self, body: &Value, values: Values<'_>) -> bool {
        self.0.iter().any(|(path, _)| path.query(body, values).is_ok_and(|found| !found.is_empty()))
    }

    fn all(
        &self,
        body: &Value,
        values: Values<'_>,
        holds: impl Fn(&[&Value], &Value) -> bool,
    ) -> Result<Option<bool>, RenderError> {
        let mut verdict = None;
        for (path, expected) in &self.0 {
            let Some(expected) = expected.render_entry(values)? else { continue };
            verdict = Some(holds(&path.query(body, values)?, &expected) && verdict.unwrap_or(true));
        }
        Ok(verdict)
    }
}

fn is_found(found: &[&Value], expected: &Value) -> bool {
    matches!(found, [one] if canonical::equal(one, expected))
        || (found.is_empty() && expected.is_null())
        || (expected.is_array() && canonical::equal(&found.iter().copied().cloned().collect(), expected))
}

/// Whether an object is an API's way to say, under a 200, that the request failed.
pub fn reports_failure(value: &Value) -> bool {
    ["ok", "success"].iter().any(|key| value[key] == false)
        || ["error", "errors"].iter().any(|key| is_set(&value[key]))
        || value["status"] == "error"
        || value["status"] == "fail"
}

pub(super) fn is_set(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(flag) => *flag,
        Value::Number(number) => number.as_f64() != Some(0.0),
        Value::String(text) => !text.is_empty() && text != "false",
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => fields.values().any(is_set),
    }
}
