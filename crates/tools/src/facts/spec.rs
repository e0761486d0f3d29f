//! A `[facts.NAME]` table, as the config has it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

// What is serialised bears on the values, so a change of it has them looked up anew.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table, as in [facts.NAME]")]
pub struct FactSpec {
    /// The tools whose actions need it. `*` matches any run of characters.
    #[serde(skip_serializing)]
    pub tools: Vec<String>,
    /// The read tool that is asked. Without it, the fields read the action's own arguments.
    pub tool: Option<String>,
    /// That tool's arguments, as templates.
    pub arguments: Option<Value>,
    /// One lookup for each match, which templates see as `{item}`. The fields read the list of answers.
    pub each: Option<EachSpec>,
    /// A lookup that finds nothing leaves the fact out.
    #[serde(default)]
    pub optional: bool,
    /// Actions may use it at the same time.
    #[serde(default)]
    pub shared: bool,
    /// JSONPaths and values. An answer or an error that matches them all has found nothing.
    #[serde(default)]
    pub absent_when: BTreeMap<String, Value>,
    /// What policy and people are told.
    pub fields: BTreeMap<String, FieldSpec>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table, as in { from = \"args\", path = \"$.items[*]\" }")]
pub struct EachSpec {
    /// `args`, or another fact's name for its answer.
    pub from: String,
    /// A JSONPath with at most 32 matches.
    pub path: String,
}

/// One of the keys that take a JSONPath gives the field its type.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table, as in { number = \"$.refundable\" }")]
pub struct FieldSpec {
    /// One text or integer.
    pub string: Option<String>,
    /// One boolean.
    pub boolean: Option<String>,
    /// One whole number.
    pub integer: Option<String>,
    /// One number.
    pub number: Option<String>,
    /// One time, in RFC 3339 or Unix seconds.
    pub time: Option<String>,
    /// The set of all matches.
    pub strings: Option<String>,
    /// How many matches there are.
    pub count: Option<String>,
    /// The sum of all matches.
    pub sum: Option<String>,
    /// The least match.
    pub min: Option<String>,
    /// The greatest match.
    pub max: Option<String>,
    /// An IANA name, for a `time` that has no offset.
    pub timezone: Option<String>,
    /// What people see in place of its name.
    #[serde(skip_serializing)]
    pub title: Option<String>,
    /// With no match, the field is left out.
    #[serde(default)]
    pub optional: bool,
    /// A change of it voids no vote.
    #[serde(default)]
    pub volatile: bool,
}
