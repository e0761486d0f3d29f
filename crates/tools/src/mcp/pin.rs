//! A tool as its server lists it.

use keyturn_base::canonical;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// Lists whose order means nothing. A server that keeps them in a set gives another order at each start.
const SETS: [&str; 3] = ["required", "enum", "type"];

/// All of a tool that reaches a model, or shapes a call.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pin {
    /// The server's own name for it, where a config could not hold that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    pub description: Option<String>,
    pub schema: Value,
}

impl Pin {
    /// With the name that it is pinned under. `None` for an entry that has no name.
    pub(super) fn of_listed(tool: &Value) -> Option<(String, Self)> {
        let own = tool["name"].as_str().filter(|name| !name.is_empty())?;
        let plain = |part: &str| match part {
            "" => "_".to_owned(),
            _ => part.replace(|it: char| !it.is_alphanumeric() && !"_-@+".contains(it), "_"),
        };
        let name = own.split('.').map(plain).collect::<Vec<_>>().join(".");
        let pin = Self {
            name: (name != own).then(|| own.to_owned()),
            description: tool["description"].as_str().map(str::to_owned),
            schema: Some(&tool["inputSchema"])
                .filter(|it| it.is_object())
                .cloned()
                .unwrap_or(json!({"type": "object"})),
        };
        Some((name, pin))
    }
}

impl PartialEq for Pin {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, &self.description) == (&other.name, &other.description)
            && (self.schema == other.schema || canonical::equal(&in_order(&self.schema), &in_order(&other.schema)))
    }
}

fn in_order(schema: &Value) -> Value {
    let entry = |(key, value): (&String, &Value)| {
        let mut value = in_order(value);
        if let Some(set) = value.as_array_mut().filter(|_| SETS.contains(&key.as_str())) {
            set.sort_by_cached_key(canonical::to_string);
        }
        (key.clone(), value)
    };
    match schema {
        Value::Object(keywords) => keywords.iter().map(entry).collect(),
        Value::Array(items) => items.iter().map(in_order).collect(),
        other => other.clone(),
    }
}
