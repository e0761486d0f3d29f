//! An approver's change to an action's arguments.

use keyturn_base::digest::Digest;
use keyturn_base::text::excerpt;
use keyturn_base::{canonical, named_enum};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::refusal::{Reason, Refusal};
use super::signed::Signed;

const MAX_BYTES: usize = 64 << 10;
const VALUE_CHARS: usize = 1000;

named_enum! {
    pub enum AmendType {
        V1 = "keyturn.amend.v1",
    }
}

/// What the person signs.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AmendTerms {
    #[serde(rename = "type")]
    pub kind: AmendType,
    pub deployment: String,
    pub person: String,
    pub action: Digest,
    pub decision: Digest,
    /// Null takes an argument out.
    #[serde(skip_deserializing)]
    pub changes: Map<String, Value>,
    #[serde(default)]
    pub note: String,
    /// As in a vote.
    pub expires_at: String,
}

impl AmendTerms {
    pub fn read(signed: &Signed) -> Result<Self, Refusal> {
        signed.read::<Self>("changes", MAX_BYTES).map(|(terms, changes)| Self { changes, ..terms })
    }
}

pub fn amended(arguments: &Value, changes: &Map<String, Value>) -> Value {
    let mut all = arguments.as_object().cloned().unwrap_or_default();
    for (name, value) in changes.iter().filter(|(name, value)| !canonical::equal(&arguments[name], value)) {
        if value.is_null() {
            all.remove(name)
        } else {
            all.insert(name.clone(), value.clone())
        };
    }
    all.sort_keys();
    all.into()
}

/// What the agent and the next approvers are told of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Amendment {
    pub person: String,
    pub changes: Vec<Change>,
    pub note: String,
}

/// Each value is JSON, cut if it is long, and `None` where there is no such argument.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub argument: String,
    pub before: Option<String>,
    pub after: Option<String>,
}

impl Change {
    /// Fails unless something changes, and nothing that may not.
    pub fn all(arguments: &Value, changes: &Map<String, Value>, amendable: &[String]) -> Result<Vec<Self>, Refusal> {
        if let Some(fixed) = changes.keys().find(|name| !amendable.contains(name)) {
            let others = match amendable {
                [] => "This tool has none that can: send the action back.".to_owned(),
                all => format!("Those that can: {}.", all.join(", ")),
            };
            return Err(Reason::AmendInvalid
                .because(format!("The argument `{}` cannot be changed. {others}", excerpt(fixed, 64))));
        }
        let text = |value: &Value| (!value.is_null()).then(|| excerpt(&canonical::to_string(value), VALUE_CHARS));
        let differing = changes.iter().filter(|(name, value)| !canonical::equal(&arguments[name], value));
        let all: Vec<_> = differing
            .map(|(name, value)| Self { argument: name.clone(), before: text(&arguments[name]), after: text(value) })
            .collect();
        if all.is_empty() {
            return Err(Reason::AmendInvalid
                .because("Nothing would change. Give an argument another value, or approve it as it is."));
        }
        Ok(all)
    }

    fn in_words(&self) -> String {
        match (&self.before, &self.after) {
            (Some(before), Some(after)) => format!("changed {} from {before} to {after}", self.argument),
            (None, Some(after)) => format!("set {} to {after}", self.argument),
            (_, None) => format!("took {} out", self.argument),
        }
    }
}

impl Amendment {
    pub fn in_words(&self) -> String {
        let changes: Vec<_> = self.changes.iter().map(Change::in_words).collect();
        let note = if self.note.is_empty() { String::new() } else { format!(" Their note: “{}”", self.note) };
        format!("{} {}.{note}", self.person, changes.join(" and "))
    }

    pub fn erase(&mut self) {
        self.note.clear();
        self.changes.iter_mut().for_each(|change| (change.before, change.after) = (None, None));
    }
}
