//! Who is told of a step, and of what.

use keyturn_base::named_enum;

use crate::model::{Action, State};
use crate::rules::{Directory, Role};

named_enum! {
    pub enum Topic {
        Wanted = "wanted",
        Reminder = "reminder",
        Escalation = "escalation",
        Outcome = "outcome",
        /// In doubt, or an alarm.
        Trouble = "trouble",
        KeyEnrolled = "key",
    }
}

/// `before` is `None` for an action's first step.
pub fn people_to_tell<'a>(before: Option<&Action>, after: &Action, directory: &'a Directory) -> Vec<(&'a str, Topic)> {
    let has_entered = before.is_none_or(|before| before.state() != after.state());
    let is_trouble =
        (has_entered && after.state() == State::InDoubt) || (after.alarm && before.is_none_or(|it| !it.alarm));
    if after.approval.is_none() && !is_trouble {
        return Vec::new();
    }
    let progress = |action: &Action| action.approval.as_ref().map(|approval| (approval.decision, approval.reminded));
    let (earlier, current) = (before.and_then(progress), progress(after));
    let is_same_decision = earlier.map(|(decision, _)| decision) == current.map(|(decision, _)| decision);
    let is_wanted_anew = |name: &str| {
        let (Some(earlier), Some(current)) = (before.and_then(|it| it.approval.as_ref()), &after.approval) else {
            return false;
        };
        current.lapsed.iter().any(|lapsed| !earlier.lapsed.contains(lapsed))
            || (current.joined.contains(name) && !earlier.joined.contains(name))
    };
    let topic_for = |name: &str, is_operator: bool| {
        let is_involved = after.voters.contains(name) || directory.is_owner(name, after);
        if is_trouble {
            (is_operator || is_involved).then_some(Topic::Trouble)
        } else if after.state().is_final() {
            (has_entered && is_involved).then_some(Topic::Outcome)
        } else if !directory.waits_for(name, after) {
            None
        } else if !is_same_decision || has_entered || is_wanted_anew(name) {
            Some(Topic::Wanted)
        } else if before.is_some_and(|before| !directory.waits_for(name, before)) {
            Some(Topic::Escalation)
        } else {
            (earlier != current).then_some(Topic::Reminder)
        }
    };
    let reachable = directory.people.iter().filter(|(_, it)| it.tenant == after.tenant && it.email.is_some());
    reachable
        .filter_map(|(name, it)| Some((name.as_str(), topic_for(name, it.roles.contains(&Role::Operator))?)))
        .collect()
}
