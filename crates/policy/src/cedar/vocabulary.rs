//! The names that a policy may use.

use keyturn_core::model::EffectClass;

use crate::schema::{ArgumentSchema, Shape};

/// The names that a policy may use.
pub struct Vocabulary<'a> {
    pub agents: Vec<&'a str>,
    pub approvals: Vec<&'a str>,
    pub routes: Vec<&'a str>,
    /// The sets that a task can remember.
    pub memories: Vec<&'a str>,
    pub tools: Vec<ToolProfile<'a>>,
}

pub struct ToolProfile<'a> {
    pub name: &'a str,
    pub effect: EffectClass,
    pub schema: &'a ArgumentSchema,
    pub issuers: Vec<&'a str>,
    /// A record with a record for each of its facts.
    pub facts: Shape,
}
