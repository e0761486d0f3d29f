//! The first step of an action: an agent's proposal, or the successor of one that was deferred or amended.

use std::sync::Arc;
use std::time::Duration;

use crate::events::{Event, Payload, Proposed, Scanned};
use crate::machine::checks::{Halt, Subject, Wait, brakes, reads_to_decide, signals, slots, turns};
use crate::machine::context::{Machine, NoStep, Step, World};
use crate::model::{Action, Evaluated, Header, Observation, Parent, Reason, Refusal, SCANNER};
use crate::rules::{Caller, Directory};
use crate::shared::{Undelivered, entries, require_rules_in_force};

/// People clear a queue in minutes, so asking again sooner is futile.
const PENDING_RETRY_AFTER: Duration = Duration::from_secs(60);

/// What comes with a proposal and is no part of its document.
#[derive(Clone, Debug, Default)]
pub struct Submission {
    pub expires_in: Option<Duration>,
    pub receipts: Vec<String>,
    /// What the gate has looked up ahead of it, which saves a commit.
    pub facts: Option<Arc<Observation>>,
    /// The id of the returned action that it corrects.
    pub replaces: Option<String>,
    pub traceparent: Option<String>,
    pub tracestate: Option<String>,
    /// For a caller that has no idempotency key, and so can only repeat its call.
    pub unkeyed: Option<Unkeyed>,
}

#[derive(Clone, Debug, Default)]
pub struct Unkeyed {
    /// Undelivered actions that are too old to stand for this call, or for any other.
    pub outdated: Vec<String>,
    /// Those of equal calls that were made at the same moment, by clients that still wait.
    pub twins: Vec<String>,
}

/// The entries of the shared state that the submission may touch.
pub fn reads_of_submission(
    action: &Action,
    submission: &Submission,
    evaluation: &dyn Evaluated,
    directory: &Directory,
) -> Vec<String> {
    let facts = action.facts_after(submission.facts.as_deref());
    let mut keys = reads_to_decide(&Subject { action, evaluation, directory, facts, is_submission: true });
    keys.extend(turns::reads(action, submission.facts.as_deref()));
    keys.push(entries::prepared(&action.id).key);
    keys.extend(slots::reads(action, directory));
    keys.extend(submission.unkeyed.as_ref().map(|_| entries::undelivered(action).key));
    keys.extend(signals::reads(&submission.receipts));
    keys
}

/// Whether the submission would pass every check that comes before its facts, and no brake holds it.
pub fn wants_facts(proposed: &Action, submission: &Submission, world: World<'_>) -> bool {
    let Ok((mut machine, _)) = begin(proposed, None, submission, world) else { return false };
    matches!(machine.check(Some(&submission.receipts)), Err(Halt::Facts(Wait::LookUp)))
        && machine.holding_brake().is_ok_and(|brake| brake.is_none())
        && machine.must_ask_its_tool_first() == Ok(false)
}

fn begin<'a>(
    proposed: &Action,
    parent: Option<&Parent>,
    submission: &'a Submission,
    mut world: World<'a>,
) -> Result<(Machine<'a>, Undelivered), NoStep> {
    require_rules_in_force(&world.shared, world.directory)?;
    match world.shared.get(&entries::prepared(&proposed.id))? {
        Some(prepared) if proposed.salt != Some(prepared.salt) => return Err(NoStep::Prepared(prepared.salt)),
        Some(_) => world.shared.remove(entries::prepared(&proposed.id)),
        None => {}
    }
    let mut undelivered = Undelivered::default();
    if let Some(Unkeyed { outdated, twins }) = &submission.unkeyed {
        undelivered = world.shared.get(&entries::undelivered(proposed))?.unwrap_or_default();
        undelivered.0.retain(|id| !outdated.contains(id));
        if !undelivered.0.iter().all(|id| twins.contains(id)) {
            return Err(NoStep::Undelivered);
        }
    }
    let agent = world.directory.agent_of(proposed);
    let wait = submission.expires_in.unwrap_or(Duration::MAX).min(world.directory.max_wait);
    let header = Header {
        owner: agent.and_then(|agent| agent.owner.clone()),
        user: proposed.user_name().map(|user| world.directory.identify(user, &proposed.tenant)),
        brakes_at_submission: brakes::covering(proposed, &world)?.into_iter().map(|brake| brake.id).collect(),
        predecessor: submission.replaces.clone(),
        traceparent: submission.traceparent.clone(),
        tracestate: submission.tracestate.clone(),
        created_at: world.now,
        expires_at: world.now + wait,
        ..Header::clone(proposed)
    };
    let action = Action { header: Arc::new(header), ..proposed.clone() };
    let mut machine = Machine::open(action, Some(Caller::Agent(proposed.agent.clone())), parent, world);
    machine.observation = submission.facts.as_deref();
    Ok((machine, undelivered))
}

/// Decides an action that `Action::proposed` made. An error leaves nothing to commit.
pub fn submit(
    proposed: &Action,
    parent: Option<&Parent>,
    submission: &Submission,
    world: World<'_>,
) -> Result<Step, NoStep> {
    let (mut machine, mut undelivered) = begin(proposed, parent, submission, world)?;
    let checked = machine.check(Some(&submission.receipts));
    machine.proceed(checked)?;
    if machine.effect.is_none() {
        machine.heed_restore()?;
    }
    machine.action.first_fetch = machine.is_asking();

    let limit = machine.world.directory.agent_of(proposed).map_or(0, |agent| agent.max_pending);
    let is_full = move |count: Option<u64>| (count.unwrap_or(0) >= limit, None);
    if machine.action.is_pending() && machine.world.shared.guard(entries::pending(proposed), is_full)? {
        let detail = format!("The agent already has {limit} paused actions. Wait for some to end, or cancel them.");
        return Err(Reason::TooManyPending.because(detail).retry_after(PENDING_RETRY_AFTER).into());
    }
    // Reading again is harmless, and gives a fresher answer.
    if submission.unkeyed.is_some()
        && !machine.action.state().is_final()
        && (!proposed.is_read() || machine.action.state().is_paused())
    {
        undelivered.0.push(proposed.id.clone());
        machine.world.shared.set(entries::undelivered(proposed), &undelivered);
        Arc::make_mut(&mut machine.action.header).attaches_to = Some(proposed.id.clone());
    }
    Ok(machine.finish(None)?)
}

/// Decides the successor of an action that this same commit supersedes. It is no new submission: a kill switch holds
/// it as it would have held its predecessor, and no limit on submissions counts it.
pub fn take_over(
    proposed: &Action,
    parent: Option<&Parent>,
    predecessor: &Action,
    world: World<'_>,
) -> Result<Step, Refusal> {
    let route = parent.and_then(|parent| parent.route.as_ref());
    let is_amended = !predecessor.amendments.is_empty();
    let header = Header {
        proposed_sha256: predecessor.proposed_sha256.or(is_amended.then_some(predecessor.arguments_sha256)),
        owed: if route.is_some() { predecessor.owed.clone() } else { predecessor.approval_rules().cloned().collect() },
        escalated: predecessor
            .needs()
            .filter(|need| need.escalated_to.is_some())
            .map(|need| need.rule.name.clone())
            .chain(predecessor.escalated.clone())
            .collect(),
        owner: predecessor.owner.clone(),
        user: predecessor.user.clone(),
        attaches_to: predecessor.attaches_to.clone(),
        traceparent: predecessor.traceparent.clone(),
        tracestate: predecessor.tracestate.clone(),
        predecessor: Some(predecessor.id.clone()),
        expires_at: predecessor.expires_at,
        routes: predecessor.routes.iter().chain(route).cloned().collect(),
        brakes_at_submission: predecessor.brakes_at_submission.clone(),
        created_at: world.now,
        ..Header::clone(proposed)
    };
    let action = Action {
        header: Arc::new(header),
        released: route.map(|_| predecessor.released.clone()).unwrap_or_default(),
        amendments: predecessor.amendments.clone(),
        voters: predecessor.amendments.iter().map(|amendment| amendment.person.clone()).collect(),
        ..proposed.clone()
    };
    let mut machine = Machine::open(action, None, parent, world);
    machine.decide()?;
    machine.action.first_fetch = is_amended && machine.is_asking();
    machine.keep_lookup_due()?;
    machine.let_the_changed_call_attach()?;
    machine.finish(None)
}

impl<'a> Machine<'a> {
    fn open(mut action: Action, by: Option<Caller>, parent: Option<&Parent>, world: World<'a>) -> Self {
        action.issuers = world.directory.issuers_of(&action.tool).map(str::to_owned).collect();
        let proposed = Proposed {
            deployment: world.directory.deployment.clone(),
            action: action.digest,
            tenant: action.tenant.clone(),
            agent: action.agent.clone(),
            owner: action.owner.clone(),
            user: action.user.clone(),
            task: action.task.clone(),
            tool: action.tool.clone(),
            parent: parent.cloned(),
            expires_at: action.expires_at,
        };
        let findings = world.evaluation.findings().iter().map(|finding| (*finding).to_owned()).collect();
        let mut machine = Self::new(action, world);
        machine.events.push(Event { by, payload: Payload::Proposed(proposed) });
        machine.record(Payload::Scanned(Scanned { issuer: SCANNER.to_owned(), findings }));
        machine
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::events::Kind;
    use crate::machine::rig::Rig;
    use crate::model::Code;
    use crate::rules::Readback;

    #[test]
    fn an_allowed_call_is_armed_in_its_first_step_and_takes_its_effect() {
        let mut rig = Rig::running(Readback::None);
        assert_eq!(rig.recorded, [Kind::Proposed, Kind::Scanned, Kind::Decided, Kind::DispatchStart]);
        assert!(rig.has_armed() && rig.holds_its_effect());
        rig.submit("second").unwrap();
        assert_eq!((rig.action.code, rig.has_armed()), (Code::EffectInProgress, false));
    }

    #[test]
    fn an_agent_with_too_many_paused_actions_is_refused() {
        let mut rig = Rig::awaiting_approval(Readback::None);
        rig.directory.agents.get_mut("agent").unwrap().max_pending = 1;
        assert_eq!(rig.submit("second"), Err(Reason::TooManyPending));
    }
}
