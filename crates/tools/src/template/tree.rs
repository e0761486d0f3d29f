//! Templates that make JSON, and flat tables of text.

use std::collections::BTreeMap;

use keyturn_base::canonical;
use serde_json::{Map, Value};

use super::text::{Source, Template};
use super::{RenderError, Scope, Values, unless_absent};
use crate::spec::{SpecError, Under};

#[derive(Debug)]
pub enum Tree {
    Constant(Value),
    Text(Template),
    Array(Vec<Tree>),
    Object(Vec<(String, Tree)>),
}

impl Tree {
    pub fn parse(value: &Value, scope: Scope<'_>) -> Result<Self, SpecError> {
        Ok(match value {
            Value::String(text) => Self::Text(Template::parse(text, scope)?),
            Value::Array(items) => {
                Self::Array(items.iter().map(|item| Self::parse(item, scope)).collect::<Result<_, _>>()?)
            }
            Value::Object(object) => {
                let entries = object.iter().map(|(key, item)| Ok((key.clone(), Self::parse(item, scope).under(key)?)));
                Self::Object(entries.collect::<Result<_, _>>()?)
            }
            constant => Self::Constant(constant.clone()),
        })
    }

    pub fn templates(&self) -> Vec<&Template> {
        match self {
            Self::Constant(_) => Vec::new(),
            Self::Text(template) => vec![template],
            Self::Array(items) => items.iter().flat_map(Self::templates).collect(),
            Self::Object(entries) => entries.iter().flat_map(|(_, item)| item.templates()).collect(),
        }
    }

    pub fn uses(&self, source: Source) -> bool {
        self.templates().into_iter().any(|template| template.uses(source))
    }

    pub fn render(&self, values: Values<'_>) -> Result<Value, RenderError> {
        match self {
            Self::Constant(value) => Ok(value.clone()),
            Self::Text(template) => template.render_value(values),
            Self::Array(items) => items.iter().map(|item| item.render(values).map_err(firmly)).collect(),
            Self::Object(entries) => {
                let mut object = Map::new();
                for (key, item) in entries {
                    object.extend(item.render_entry(values)?.map(|value| (key.clone(), value)));
                }
                Ok(object.into())
            }
        }
    }

    /// As an entry of a table, which is left out where its argument is absent.
    pub fn render_entry(&self, values: Values<'_>) -> Result<Option<Value>, RenderError> {
        unless_absent(self.render(values))
    }
}

/// An array cannot leave an item out, and the table around it must not drop the whole array instead.
fn firmly(error: RenderError) -> RenderError {
    error.into_argument_error().map_or(RenderError::NoResult, RenderError::Invalid)
}

/// Headers, or query parameters.
#[derive(Debug, Default)]
pub struct Table(Vec<(String, Template)>);

impl Table {
    pub fn parse(entries: &BTreeMap<String, Value>, scope: Scope<'_>) -> Result<Self, SpecError> {
        let parse = |value: &Value| match value {
            Value::Array(_) | Value::Object(_) => Err(SpecError::new("it must be one value", "write a string")),
            scalar => Template::parse(&canonical::text_of(scalar), scope),
        };
        entries
            .iter()
            .map(|(key, value)| Ok((key.clone(), parse(value).under(key)?)))
            .collect::<Result<_, _>>()
            .map(Self)
    }

    pub fn entries(&self) -> impl Iterator<Item = (&str, &Template)> {
        self.0.iter().map(|(key, template)| (key.as_str(), template))
    }

    /// `render` gives one entry's text.
    pub fn render<T>(
        &self,
        render: impl Fn(&Template) -> Result<T, RenderError>,
    ) -> Result<Vec<(&str, T)>, RenderError> {
        let rendered =
            self.entries().map(|(key, template)| Ok(unless_absent(render(template))?.map(|text| (key, text))));
        rendered.filter_map(Result::transpose).collect()
    }
}
