//! Who exists and what they may do: the part of the config that the state machine reads.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::action::Action;
use crate::approval::{ApprovalRule, Need};
use crate::budget::Budget;
use crate::call::ToolTerms;
use crate::crontab::Crontab;
use crate::digest::Digest;
use crate::keys::PublicKey;
use crate::queue::{Queue, Stance};
use crate::receipt::Issuer;
use crate::text::wildcard_matches;
use crate::time::Time;

#[derive(Clone, Debug)]
pub struct Directory {
    pub deployment: String,
    /// The hash of the policy file.
    pub policy: Digest,
    /// The hash of the policy and of all in the config that nodes must agree on.
    pub rules: Digest,
    pub max_wait: Duration,
    pub agents: BTreeMap<String, Agent>,
    pub people: BTreeMap<String, Person>,
    pub approvals: BTreeMap<String, ApprovalTerms>,
    pub tools: BTreeMap<String, ToolTerms>,
    /// Each route's window, if it has one.
    pub routes: BTreeMap<String, Option<Crontab>>,
    pub budgets: BTreeMap<String, Budget>,
    pub issuers: BTreeMap<String, Issuer>,
}

#[derive(Clone, Debug)]
pub struct Agent {
    pub tenant: String,
    pub owner: Option<String>,
    pub grant: Vec<String>,
    pub rate_per_minute: u64,
    pub repeat_limit: u64,
    pub max_pending: u64,
}

#[derive(Clone, Debug)]
pub struct Person {
    pub tenant: String,
    pub email: Option<String>,
    pub groups: BTreeSet<String>,
    pub roles: BTreeSet<Role>,
    pub keys: Vec<PublicKey>,
}

impl Person {
    /// Operators and auditors see all that their tenant does.
    pub fn oversees(&self) -> bool {
        !self.roles.is_empty()
    }
}

#[derive(Clone, Debug)]
pub struct ApprovalTerms {
    pub rule: ApprovalRule,
    pub expires_after: Duration,
    pub remind_every: Option<Duration>,
    pub escalate: Option<Escalation>,
}

#[derive(Clone, Debug)]
pub struct Escalation {
    pub after: Duration,
    pub group: String,
}

named_enum! {
    pub enum Role {
        Operator = "operator",
        Auditor = "auditor",
    }
}

/// Whoever a request was authenticated as.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Caller {
    Agent(String),
    /// An agent, by the token of one of its child tasks.
    Task {
        agent: String,
        task: String,
    },
    Person(String),
}

impl Caller {
    pub fn name(&self) -> &str {
        match self {
            Self::Agent(name) | Self::Task { agent: name, .. } | Self::Person(name) => name,
        }
    }

    pub fn agent(&self) -> Option<&str> {
        (!matches!(self, Self::Person(_))).then(|| self.name())
    }

    pub fn task(&self) -> Option<&str> {
        if let Self::Task { task, .. } = self { Some(task) } else { None }
    }
}

impl fmt::Display for Caller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Agent(name) => write!(f, "agent:{name}"),
            Self::Task { agent, task } => write!(f, "agent:{agent}/{task}"),
            Self::Person(name) => write!(f, "person:{name}"),
        }
    }
}

impl Agent {
    pub fn is_granted(&self, tool: &str) -> bool {
        self.grant.iter().any(|pattern| wildcard_matches(pattern, tool))
    }
}

impl Directory {
    pub fn open_routes(&self, now: Time) -> BTreeSet<String> {
        let open = self.routes.iter().filter(|(_, window)| window.as_ref().is_some_and(|window| window.includes(now)));
        open.map(|(name, _)| name.clone()).collect()
    }

    /// The issuers whose receipts a tool requires, sorted.
    pub fn issuers_of<'a>(&'a self, tool: &'a str) -> impl Iterator<Item = &'a str> {
        self.issuers.iter().filter(|(_, issuer)| issuer.covers(tool)).map(|(name, _)| name.as_str())
    }

    pub fn tenants(&self) -> BTreeSet<&str> {
        let of_people = self.people.values().map(|person| person.tenant.as_str());
        self.agents.values().map(|agent| agent.tenant.as_str()).chain(of_people).collect()
    }

    pub fn tenant_of(&self, caller: &Caller) -> Option<&str> {
        match caller {
            Caller::Agent(name) | Caller::Task { agent: name, .. } => {
                self.agents.get(name).map(|agent| agent.tenant.as_str())
            }
            Caller::Person(name) => self.people.get(name).map(|person| person.tenant.as_str()),
        }
    }

    /// The action's agent, unless it has since been removed or moved to another tenant.
    pub fn agent_of(&self, action: &Action) -> Option<&Agent> {
        self.agents.get(&action.agent).filter(|agent| agent.tenant == action.tenant)
    }

    fn colleague(&self, name: &str, action: &Action) -> Option<&Person> {
        self.people.get(name).filter(|person| person.tenant == action.tenant)
    }

    pub fn is_owner(&self, name: &str, action: &Action) -> bool {
        self.colleague(name, action).is_some()
            && self.agent_of(action).is_some_and(|agent| agent.owner.as_deref() == Some(name))
    }

    pub fn is_operator(&self, caller: &Caller) -> bool {
        matches!(caller, Caller::Person(name)
            if self.people.get(name).is_some_and(|person| person.roles.contains(&Role::Operator)))
    }

    /// Whether this person's approval counts toward this need.
    pub fn may_approve(&self, name: &str, need: &Need, action: &Action) -> bool {
        // Whoever owned the agent when it asked stays the requester, even if the config has changed since.
        let is_requester = self.is_owner(name, action) || action.owner.as_deref() == Some(name);
        self.colleague(name, action).is_some_and(|person| self.counts(person, need, is_requester))
    }

    /// A second group counts only for as long as the config still escalates to it.
    pub(crate) fn counts(&self, person: &Person, need: &Need, is_requester: bool) -> bool {
        let escalation = self.approvals.get(&need.rule.name).and_then(|terms| terms.escalate.as_ref());
        let second = need.escalated_to.as_ref().filter(|group| escalation.is_some_and(|it| it.group == **group));
        [&need.rule.group].into_iter().chain(second).any(|group| person.groups.contains(group))
            && (need.rule.allow_requester || !is_requester)
    }

    pub fn may_approve_any(&self, name: &str, action: &Action) -> bool {
        action.needs().any(|need| self.may_approve(name, need, action))
    }

    /// Whether this person's approval would bring the action nearer to its quorum.
    pub fn waits_for(&self, name: &str, action: &Action) -> bool {
        Queue::of(action).is_some_and(|queue| queue.stance(name, &action.tenant, self) == Stance::Mine)
    }

    pub fn may_reject(&self, name: &str, action: &Action) -> bool {
        self.is_owner(name, action) || self.may_approve_any(name, action)
    }

    pub fn can_make_quorum(&self, rule: &ApprovalRule, action: &Action) -> bool {
        let standing = action.needs().find(|need| need.rule == *rule).cloned();
        let need = standing.unwrap_or_else(|| Need::new(rule.clone()));
        self.people.keys().filter(|name| self.may_approve(name, &need, action)).count() >= rule.quorum
    }

    /// Whether the tenant has enough people in the rule's group.
    pub fn can_be_met_in(&self, rule: &ApprovalRule, tenant: &str) -> bool {
        let members = self.people.values().filter(|it| it.tenant == tenant && it.groups.contains(&rule.group));
        members.count() >= rule.quorum
    }

    pub fn may_see(&self, caller: &Caller, action: &Action) -> bool {
        match caller {
            Caller::Agent(name) => *name == action.agent && self.agent_of(action).is_some(),
            Caller::Task { agent, task } => {
                self.may_see(&Caller::Agent(agent.clone()), action) && action.lineage.iter().any(|own| own.id == *task)
            }
            Caller::Person(name) => self.colleague(name, action).is_some_and(|person| {
                person.oversees() || action.voters.contains(name) || self.may_reject(name, action)
            }),
        }
    }
}
