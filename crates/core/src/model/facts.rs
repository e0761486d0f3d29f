//! What the gate has looked up for itself.

use std::collections::{BTreeMap, BTreeSet};

use bigdecimal::BigDecimal;
use keyturn_base::digest::Digest;
use keyturn_base::salt::Salt;
use keyturn_base::time::Time;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FactValue {
    String(String),
    Boolean(bool),
    Integer(i64),
    Number(BigDecimal),
    Time(Time),
    Strings(BTreeSet<String>),
}

/// By fact, and then by field.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FactValues(pub BTreeMap<String, BTreeMap<String, FactValue>>);

pub static NO_FACTS: FactValues = FactValues(BTreeMap::new());

/// The facts of an action, as they were last looked up.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Facts {
    pub values: FactValues,
    /// Those that the decision before was made on, if a change has ended it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<FactValues>,
    pub at: Time,
    /// Its agent has the record and the document's salt. Only a bundle has this one.
    pub salt: Salt,
    /// The hash of the tables that defined them.
    pub defined_by: Digest,
    /// The lookups on which it takes turns with other actions.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub turns: BTreeSet<Digest>,
}

/// What came of looking up all of an action's facts, once.
#[derive(Clone, Debug)]
pub struct Observation {
    pub defined_by: Digest,
    /// When the last answer came.
    pub at: Time,
    pub salt: Salt,
    /// For each lookup that is not shared: the last call that had had its turn, as read before the lookup was made.
    pub turns: BTreeMap<Digest, Option<String>>,
    pub outcome: Result<FactValues, Miss>,
}

/// Why there are no facts. Each text is for the agent, and so holds no value.
#[derive(Clone, Debug, PartialEq)]
pub enum Miss {
    Invalid(String),
    Missing(String),
    Unavailable(String),
    /// Another action had its turn, so nothing was asked.
    Busy,
}

impl FactValue {
    pub fn to_json(&self) -> Value {
        match self {
            Self::String(text) => text.as_str().into(),
            Self::Boolean(flag) => (*flag).into(),
            Self::Integer(integer) => (*integer).into(),
            Self::Number(number) => number.normalized().to_plain_string().parse().map_or(Value::Null, Value::Number),
            Self::Time(time) => time.to_string().into(),
            Self::Strings(texts) => texts.iter().map(String::as_str).collect(),
        }
    }

    pub fn as_number(&self) -> Option<BigDecimal> {
        match self {
            Self::Integer(integer) => Some((*integer).into()),
            Self::Number(number) => Some(number.clone()),
            _ => None,
        }
    }
}

impl std::fmt::Display for FactValue {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Number(number) => f.pad(&number.normalized().to_plain_string()),
            Self::Strings(texts) => f.pad(&texts.iter().map(String::as_str).collect::<Vec<_>>().join(", ")),
            other => f.pad(&keyturn_base::canonical::text_of(&other.to_json())),
        }
    }
}

impl FactValues {
    pub fn get(&self, fact: &str, field: &str) -> Option<&FactValue> {
        self.0.get(fact)?.get(field)
    }

    pub fn to_json(&self) -> Value {
        let of_fact = |fields: &BTreeMap<String, FactValue>| -> Value {
            fields.iter().map(|(name, value)| (name.as_str(), value.to_json())).collect()
        };
        self.0.iter().map(|(name, fields)| (name.as_str(), of_fact(fields))).collect()
    }

    /// Each field, after its fact.
    pub fn names(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().flat_map(|(fact, fields)| fields.keys().map(move |field| (fact.as_str(), field.as_str())))
    }

    pub fn without(&self, left_out: &BTreeSet<(String, String)>) -> Self {
        let mut rest = self.clone();
        for (fact, field) in left_out {
            rest.0.get_mut(fact).and_then(|fields| fields.remove(field));
        }
        rest
    }
}
