//! The names that a policy may use.

use keyturn_core::model::EffectClass;

use crate::schema::ArgumentSchema;

/// The names that a policy may use.
pub struct Vocabulary<'a> {
    pub agents: Vec<&'a str>,
    pub approvals: Vec<&'a str>,
    pub routes: Vec<&'a str>,
    pub tools: Vec<ToolProfile<'a>>,
}

pub struct ToolProfile<'a> {
    pub name: &'a str,
    pub effect: EffectClass,
    pub schema: &'a ArgumentSchema,
    pub issuers: Vec<&'a str>,
}
