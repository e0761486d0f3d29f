//! The name of each entry.

use keyturn_base::digest::Digest;
use keyturn_base::keys::KeyId;
use keyturn_base::time::Time;
use serde_json::json;

use super::brake::Brake;
use super::open_calls::OpenCalls;
use super::repeats::RepeatCounter;
use super::restore::Restore;
use super::spending::Spending;
use super::state::{Entry, entry};
use super::values::{Granted, OnceHolder, Prepared, Rules, Turn, Undelivered, Veto};
use crate::model::{Action, Memory, Standing, Task};
use crate::rules::CallLimit;

pub fn veto(action: &Action) -> Entry<Veto> {
    entry(format!("veto/{}/{}/{}/{}", action.tenant, action.agent_and_user(), action.tool, action.arguments_sha256))
}

impl From<Undelivered> for String {
    fn from(ids: Undelivered) -> Self {
        ids.0.join(" ")
    }
}

/// The actions that a repeat of this call attaches to, for as long as their callers have not been given their results.
pub fn undelivered(action: &Action) -> Entry<Undelivered> {
    undelivered_with(action, action.proposed_sha256.unwrap_or(action.arguments_sha256))
}

/// The same for a call with the arguments that a person has given the action.
pub(crate) fn undelivered_as_amended(action: &Action) -> Entry<Undelivered> {
    undelivered_with(action, action.arguments_sha256)
}

fn undelivered_with(action: &Action, arguments: Digest) -> Entry<Undelivered> {
    let call = Digest::of_json(&json!([action.task, action.tool, arguments]));
    entry(format!("undelivered/{}/{}/{call}", action.tenant, action.agent_and_user()))
}

pub fn prepared(action_id: &str) -> Entry<Prepared> {
    entry(format!("prepared/{action_id}"))
}

/// How many of the agent's actions are paused. Counted as they come and go, since there may be millions.
pub fn pending(action: &Action) -> Entry<u64> {
    entry(format!("pending/{}/{}", action.tenant, action.agent))
}

/// All of a tenant's brakes in one entry, since every decision needs them all.
pub fn brakes(tenant: &str) -> Entry<Vec<Brake>> {
    entry(format!("brakes/{tenant}"))
}

pub fn tenant_of_brakes(key: &str) -> Option<&str> {
    key.strip_prefix("brakes/")
}

pub(crate) fn repeats(action: &Action) -> Entry<RepeatCounter> {
    entry(format!("streak/{}/{}/{}", action.tenant, action.agent_and_user(), action.task))
}

pub fn once_holder(tenant: &str, effect: Digest) -> Entry<OnceHolder> {
    entry(format!("once/{tenant}/{effect}"))
}

/// The action that used an issuer's nonce. The name is hashed, since it comes from a token that is not trusted yet.
pub fn nonce((issuer, jti): (String, Digest)) -> Entry<String> {
    entry(format!("nonce/{}", Digest::of_parts(&[&jti.0, issuer.as_bytes()])))
}

pub fn spending(tenant: &str, budget: &str, agent: Option<&str>, task: Option<&str>) -> Entry<Spending> {
    entry(format!("{}{}/{}", spending_prefix(tenant, budget), agent.unwrap_or_default(), task.unwrap_or_default()))
}

/// No agent's name has a `#`.
pub fn values_prefix(tenant: &str, budget: &str) -> String {
    format!("{}#/", spending_prefix(tenant, budget))
}

pub fn spending_of_value(tenant: &str, budget: &str, value: &str) -> Entry<Spending> {
    entry(format!("{}{}", values_prefix(tenant, budget), Digest::of(value)))
}

/// It is the same for every tenant, as the tool's record is.
pub fn turn(lookup: Digest) -> Entry<Turn> {
    entry(format!("turn/{lookup}"))
}

pub fn open_calls(limit: &CallLimit) -> Entry<OpenCalls> {
    entry(format!("calls/{}", limit.name))
}

pub fn memory(action: &Action, set: &str) -> Entry<Memory> {
    entry(format!("memory/{}/{}/{set}/{}", action.tenant, action.agent_and_user(), action.root_task()))
}

/// What follows it in a key is the agent, a slash and the task.
pub fn spending_prefix(tenant: &str, budget: &str) -> String {
    format!("spent/{tenant}/{budget}/")
}

/// A child task, after all its ancestors.
pub fn lineage(tenant: &str, agent: &str, task: &str) -> Entry<Vec<Task>> {
    entry(format!("{}{agent}/{task}", lineage_prefix(tenant)))
}

/// What follows it in a key is the agent, a slash and the task.
pub fn lineage_prefix(tenant: &str) -> String {
    format!("task/{tenant}/")
}

/// The last of an action's attempts whose fence a proxy has let through.
pub fn fence_used(action: &Action) -> Entry<u32> {
    entry(format!("fence/{}", action.id))
}

pub fn revoked_at(key: KeyId) -> Entry<Time> {
    entry(format!("revoked/{key}"))
}

/// A token that the config lists, and that counts no more.
pub fn token_revoked_at(sha256: Digest) -> Entry<Time> {
    entry(format!("revoked/token/{sha256}"))
}

/// The standing approvals that have uses left, for one task or for any.
pub fn standing(tenant: &str, agent: &str, tool: &str, task: Option<&str>) -> Entry<Vec<Standing>> {
    entry(format!("{STANDING}{tenant}/{agent}/{tool}/{}", task.unwrap_or_default()))
}

pub const STANDING: &str = "standing/";

/// It outlasts the uses, so that the same statement is never granted twice.
pub fn granted(id: &str) -> Entry<Granted> {
    entry(format!("granted/{id}"))
}

/// When the revoked standing approval would have expired.
pub fn standing_revoked(id: &str) -> Entry<Time> {
    entry(format!("{STANDING_REVOKED}{id}"))
}

pub const STANDING_REVOKED: &str = "revoked/standing/";

pub fn offboarded_at(person: &str) -> Entry<Time> {
    entry(format!("revoked/offboarded/{person}"))
}

/// The same by their id in the directory, which no new name undoes.
pub fn member_offboarded_at(id: &str) -> Entry<Time> {
    entry(format!("revoked/offboarded-member/{id}"))
}

/// The version at which a person of the directory last lost something. No earlier row of theirs counts.
pub fn narrowed_at(id: &str) -> Entry<Time> {
    entry(format!("{NARROWED}{id}"))
}

pub const NARROWED: &str = "revoked/member/";

/// The version of the directory's last change.
pub fn directory_version() -> Entry<Time> {
    entry("directory/version".to_owned())
}

/// What follows it in a key names one message in Slack about this action.
pub fn chat_prefix(action_id: &str) -> String {
    format!("chat/{action_id}/")
}

/// When a request from Slack with this signature was taken.
pub fn interaction(signature: &str) -> Entry<Time> {
    entry(format!("interaction/{}", Digest::of(signature)))
}

pub fn restore() -> Entry<Restore> {
    entry("restore/last".to_owned())
}

/// The name that its holder has given a key.
pub fn key_label(key: KeyId) -> Entry<String> {
    entry(format!("label/{key}"))
}

/// How far along a tenant's ledger the actions have been erased by age.
pub fn erased_through(tenant: &str) -> Entry<i64> {
    entry(format!("erased/{tenant}"))
}

pub fn rules() -> Entry<Rules> {
    entry("rules/in-force".to_owned())
}

pub fn superseded_at(rules: Digest) -> Entry<Time> {
    entry(format!("rules/{rules}"))
}

/// For a name that has a hash of what an agent or a tool said: the start of it that may be stored as it is.
/// The rest is stored only as keyed by the gate.
pub fn public_part(key: &str) -> Option<&str> {
    if key.starts_with("spent/") && key.split('/').nth(3) == Some("#") {
        return key.rfind('/').map(|end| &key[..=end]);
    }
    ["once/", "turn/", "undelivered/", "veto/"].into_iter().find(|prefix| key.starts_with(prefix))
}

/// Such an entry is changed only by a commit that runs alone, so actions need not take turns to read it.
pub fn is_read_by_all(key: &str) -> bool {
    ["brakes/", "restore/", "revoked/", "rules/"].iter().any(|prefix| key.starts_with(prefix))
}

/// Most actions change such an entry, so a step asks about it through a guard.
pub(super) fn is_count(key: &str) -> bool {
    ["pending/", "spent/", "streak/"].iter().any(|prefix| key.starts_with(prefix))
}

/// Any other entry is guessed to be absent. A charge depends on when its budget's period opened.
pub(super) fn is_worth_remembering(key: &str) -> bool {
    ["restore/", "rules/", "spent/"].iter().any(|prefix| key.starts_with(prefix))
}

/// Every call changes it, and steps read it whole.
pub fn is_never_guessed(key: &str) -> bool {
    key.starts_with("calls/")
}
