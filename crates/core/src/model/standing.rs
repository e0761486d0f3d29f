//! A person's approval of calls that are still to come.

use bigdecimal::BigDecimal;
use keyturn_base::digest::Digest;
use keyturn_base::time::Time;
use keyturn_base::{canonical, named_enum};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Number, Value};

use super::decision::{BY_BRAKE, BY_BUDGET};
use super::document::Fields;
use super::refusal::{Reason, Refusal};
use super::signed::Signed;
use crate::rules::amount;

/// Every action that it covers holds it whole.
const MAX_BYTES: usize = 8 << 10;

named_enum! {
    pub enum StandingType {
        V1 = "keyturn.standing.v1",
    }
}

/// What the person signs.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StandingTerms {
    #[serde(rename = "type")]
    pub kind: StandingType,
    pub deployment: String,
    pub person: String,
    pub approval: String,
    pub agent: String,
    /// Any task, but only where it is written as null.
    #[serde(deserialize_with = "Option::deserialize")]
    pub task: Option<String>,
    pub tool: String,
    pub tool_sha256: Digest,
    pub rules: Vec<String>,
    #[serde(skip_deserializing)]
    pub same: Map<String, Value>,
    pub max_uses: u32,
    pub max_cost: Option<Number>,
    pub expires_at: Time,
}

impl StandingTerms {
    pub fn read(signed: &Signed) -> Result<Self, Refusal> {
        let (terms, same) = signed.read::<Self>("same", MAX_BYTES)?;
        let flaws = [
            (terms.rules.is_empty(), "List in `rules` the ids of the policy rules that it answers."),
            (terms.max_uses == 0, "`max_uses` must be 1 or more."),
            (terms.max_cost.is_some() != terms.cost_limit().is_some(), "`max_cost` must not be negative."),
        ];
        let flaw = flaws.into_iter().find(|(is_there, _)| *is_there);
        flaw.map_or(Ok(Self { same, ..terms }), |(_, detail)| Err(Reason::VoteMalformed.because(detail)))
    }

    /// One use, for calls of this one's task and tool that have its values in the arguments `same`.
    pub fn like(
        call: &Fields,
        (person, approval): (&str, &str),
        rules: Vec<String>,
        same: &[String],
        expires_at: Time,
    ) -> Option<Self> {
        Some(Self {
            kind: StandingType::V1,
            deployment: call.deployment.clone(),
            person: person.to_owned(),
            approval: approval.to_owned(),
            agent: call.agent.clone(),
            task: Some(call.task.clone()),
            tool: call.tool.clone(),
            tool_sha256: call.tool_sha256?,
            rules,
            same: same.iter().map(|name| (name.clone(), call.arguments[name].clone())).collect(),
            max_uses: 1,
            max_cost: None,
            expires_at,
        })
    }

    /// For a statement that nobody has signed yet.
    pub fn check_size(statement: &str) -> Result<(), Refusal> {
        let detail = "The values that must be the same are too long for a standing approval. Choose fewer.";
        (statement.len() <= MAX_BYTES).then_some(()).ok_or_else(|| Reason::StandingRefused.because(detail))
    }

    pub fn cost_limit(&self) -> Option<BigDecimal> {
        amount(&self.max_cost.clone()?.into())
    }

    pub fn is_for(&self, deployment: &str, agent: &str, task: &str, tool: &str) -> bool {
        (&*self.deployment, &*self.agent, &*self.tool) == (deployment, agent, tool)
            && self.task.as_ref().is_none_or(|own| own == task)
    }

    /// An argument that is left out counts as null.
    pub fn fits(&self, call: &Fields) -> bool {
        self.is_for(&call.deployment, &call.agent, &call.task, &call.tool)
            && call.tool_sha256 == Some(self.tool_sha256)
            && self.same.iter().all(|(name, value)| canonical::equal(&call.arguments[name], value))
    }

    /// Whether the person has agreed to all that these rules ask about.
    pub fn answers<'a>(&self, mut rules: impl Iterator<Item = &'a String>) -> bool {
        rules.all(|rule| can_be_answered(rule) && self.rules.contains(rule))
    }
}

/// What a brake or a budget asks about, a person must look at.
pub fn can_be_answered(rule: &str) -> bool {
    !rule.starts_with(BY_BRAKE) && !rule.starts_with(BY_BUDGET)
}

/// One that has been granted, with what has been taken of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Standing {
    pub id: String,
    pub signed: Signed,
    pub granted_at: Time,
    pub uses: u32,
    pub spent: BigDecimal,
}

impl Standing {
    pub fn has_room(&self, terms: &StandingTerms, cost: &BigDecimal) -> bool {
        self.uses < terms.max_uses && terms.cost_limit().is_none_or(|limit| &self.spent + cost <= limit)
    }
}

/// A standing approval, as it counts for one action.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cover {
    pub id: String,
    pub person: String,
    pub approval: String,
    pub signed: Signed,
    pub granted_at: Time,
    /// The cost that an arming took, with one use. A retry takes neither again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub taken: Option<BigDecimal>,
}
