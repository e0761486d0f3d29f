//! The commands that can do something to an action as it stands, each with its consequence.

use keyturn_core::model::{Action, Code, Next, Resolution, State};

pub struct Offer {
    pub id: &'static str,
    pub name: &'static str,
    pub route: &'static str,
    pub effect: Option<Resolution>,
    pub detail: &'static str,
    pub is_dangerous: bool,
}

/// What Resume does, said before and after.
pub struct Resumption {
    pub before: &'static str,
    pub after: &'static str,
}

impl Offer {
    fn new(route: &'static str, name: &'static str, detail: &'static str) -> Self {
        Self { id: route, name, route, effect: None, detail, is_dangerous: false }
    }

    fn resolving(effect: Resolution, name: &'static str, detail: &'static str) -> Self {
        Self { id: effect.as_str(), effect: Some(effect), ..Self::new("resolve", name, detail) }
    }

    pub fn takes_result(&self) -> bool {
        self.effect == Some(Resolution::Happened)
    }
}

pub fn offers(action: &Action) -> Vec<Offer> {
    let mut offers = Vec::new();
    if action.state() == State::InDoubt {
        let detail = "The agent is told that it was done. This is recorded as your word.";
        offers.push(Offer::resolving(Resolution::Happened, "It happened", detail));
        let detail = "The agent is told that it failed, and may propose it again. This is recorded as your word.";
        offers.push(Offer::resolving(Resolution::Absent, "It did not happen", detail));
    } else if is_held(action) {
        let detail = "Say this only if the tool already shows its effect. The gate never sends it, \
            and the agent is told that it was done. This is recorded as your word.";
        offers.push(Offer::resolving(Resolution::Happened, "It happened", detail));
    }
    offers.extend(resumption(action).map(|it| Offer::new("resume", "Resume", it.before)));
    if action.state().is_stoppable() {
        let detail = "It will never be sent, and the agent reads your reason.";
        offers.push(Offer { is_dangerous: true, ..Offer::new("cancel", "Cancel it", detail) });
    }
    offers
}

fn is_held(action: &Action) -> bool {
    action.state() == State::Ready && matches!(action.code, Code::BrakeHolding | Code::RestoreChecking)
}

/// `None` where Resume would change nothing.
pub fn resumption(action: &Action) -> Option<Resumption> {
    let run = action.run.as_ref();
    let (before, after) = match (action.state(), run.map(|run| run.next)) {
        _ if is_held(action) => return None,
        _ if action.code.waits_for_facts() => (
            "The gate looks its facts up again now. If they clear it, it goes on, and may be sent at once.",
            "It was resumed, to look its facts up again.",
        ),
        (State::AwaitingSignals, _) => (
            "The gate asks its issuers again now. If their signals clear it, it goes on, and may be sent at once.",
            "It was resumed, to ask its issuers again.",
        ),
        (State::Deferred, _) => (
            "It is released from its route now. A new action takes its place, which is checked and may be sent at once.",
            "It was released from its route.",
        ),
        (State::Ready, _) => (
            "The gate checks it again, and sends the call now if it passes. It skips no check and no vote.",
            "It was resumed, to be checked and sent.",
        ),
        (State::Executing, Some(Next::Call)) => (
            "The gate sends the call again now, under the same idempotency key. The first may have reached the tool.",
            "It was resumed, to be sent again.",
        ),
        (State::Executing, Some(Next::Readback)) if run.is_some_and(|run| !run.accepted) => (
            "The gate reads it back now. If the tool shows no effect, the gate may send the call again.",
            "It was resumed, to be read back.",
        ),
        (State::Executing, Some(Next::Readback)) => {
            ("The gate reads it back now. The call is not sent again.", "It was resumed, to be read back.")
        }
        (State::InDoubt, _) if run.is_some_and(|run| run.resend_held) => (
            "If no brake covers it any more, the gate sends the call again now, under the same idempotency key.",
            "It was resumed, to be sent again unless a brake still covers it.",
        ),
        // A doubt is due only while readback could end it.
        (State::InDoubt, _) if action.due_at.is_some() => (
            "The gate reads it back now. The call is not sent again.",
            "It was resumed, to be read back. It stays in doubt unless the tool shows how it ended.",
        ),
        _ => return None,
    };
    Some(Resumption { before, after })
}
