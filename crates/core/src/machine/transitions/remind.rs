//! Reminders and escalation, while an action waits for votes.

use keyturn_base::time::Time;

use crate::events::{Escalated, Payload};
use crate::machine::context::Machine;
use crate::model::{Approval, Need, Reminded};
use crate::rules::ApprovalTerms;

/// Each is an event, so this bounds the record.
const MAX_REMINDERS: u32 = 200;

impl<'a> Machine<'a> {
    /// It decides nothing, so that a budget which is spent for today does not end an action that can wait.
    pub(crate) fn remind(&mut self) {
        let is_due = |approval: &&Approval| self.next_reminder(approval).is_some_and(|at| at <= self.world.now);
        let due = self.action.approval.as_ref().filter(is_due).map(|it| it.reminded.map_or(1, |it| it.times + 1));
        if let (Some(times), Some(approval)) = (due, &mut self.action.approval) {
            approval.reminded = Some(Reminded { times, last_at: self.world.now });
            self.record(Payload::Reminded(crate::events::Reminded { times }));
        }
    }

    pub(crate) fn escalate(&mut self) {
        let Some(mut approval) = self.action.approval.take() else { return };
        for need in &mut approval.needs {
            let is_due =
                |at| self.action.escalated.contains(&need.rule.name) || (need.is_asked() && at <= self.world.now);
            if let Some((_, group)) = self.escalation(need, approval.asked_at).filter(|(at, _)| is_due(*at)) {
                self.record(Payload::Escalated(Escalated { name: need.rule.name.clone(), group: group.to_owned() }));
                need.escalated_to = Some(group.to_owned());
            }
        }
        self.action.approval = Some(approval);
        self.recount();
    }

    pub(crate) fn next_reminding(&self) -> Option<Time> {
        let approval = self.action.approval.as_ref()?;
        let escalations = approval.asked_needs().filter_map(|need| self.escalation(need, approval.asked_at));
        escalations.map(|(at, _)| at).chain(self.next_reminder(approval)).min()
    }

    /// Nobody of a rule's new group can see the action until it is decided again.
    pub(crate) fn has_a_group_changed(&self) -> bool {
        let differs = |need: &Need| {
            self.terms_of(need).is_some_and(|it| it.rule.group.is_some() && it.rule.group != need.rule.group)
        };
        self.action.needs().any(differs)
    }

    fn terms_of(&self, need: &Need) -> Option<&'a ApprovalTerms> {
        self.world.directory.approvals.get(&need.rule.name)
    }

    fn escalation(&self, need: &Need, asked_at: Time) -> Option<(Time, &'a str)> {
        let escalate = self.terms_of(need)?.escalate.as_ref();
        let outstanding = escalate.filter(|escalate| need.escalated_to.as_ref() != Some(&escalate.group))?;
        Some((need.turn_since.unwrap_or(asked_at) + outstanding.after, &outstanding.group))
    }

    fn next_reminder(&self, approval: &Approval) -> Option<Time> {
        let (times, last_at) = approval.reminded.map_or((0, approval.asked_at), |it| (it.times, it.last_at));
        let next =
            |need: &Need| Some(last_at.max(need.turn_since.unwrap_or(last_at)) + self.terms_of(need)?.remind_every?);
        approval.asked_needs().filter_map(next).min().filter(|_| times < MAX_REMINDERS)
    }
}
