use std::time::Duration;

use serde_json::json;

use super::{Machine, Step, World};
use crate::action::Action;
use crate::books;
use crate::directory::Caller;
use crate::document::Parent;
use crate::event::Kind;
use crate::refusal::{Reason, Refusal};

/// People clear a queue in minutes, so asking again sooner is futile.
const PENDING_RETRY_AFTER: Duration = Duration::from_secs(60);

/// Decides an action that `Action::proposed` made. An error leaves nothing to commit.
pub fn submit(
    proposed: &Action,
    parent: Option<&Parent>,
    expires_in: Option<Duration>,
    world: World<'_>,
) -> Result<Step, Refusal> {
    let agent = world.directory.agent_of(proposed);
    let wait = expires_in.unwrap_or(Duration::MAX).min(world.directory.max_wait);
    let action = Action {
        owner: agent.and_then(|agent| agent.owner.clone()),
        created_at: world.now,
        expires_at: world.now + wait,
        ..proposed.clone()
    };
    let proposal = json!({
        "deployment": world.directory.deployment,
        "action": action.digest,
        "tenant": action.tenant,
        "agent": action.agent,
        "owner": action.owner,
        "task": action.task,
        "tool": action.tool,
        "parent": parent,
        "expires_at": action.expires_at,
    });
    let mut machine = Machine::new(action, world);
    machine.record_by(&Caller::Agent(proposed.agent.clone()), Kind::Proposed, proposal);
    machine.decide()?;

    let limit = agent.map_or(0, |agent| agent.max_pending);
    if machine.action.state.is_paused() && machine.world.books.get(&books::pending(proposed))?.unwrap_or(0) >= limit {
        let detail = format!("The agent already has {limit} paused actions. Wait for some to end, or cancel them.");
        return Err(Reason::TooManyPending.because(detail).retry_after(PENDING_RETRY_AFTER));
    }
    machine.finish(false)
}
