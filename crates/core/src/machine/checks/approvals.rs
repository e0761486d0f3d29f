//! Which approvals the action needs, of whom, and whether enough people could give them.

use super::check::{Check, Checking, Cleared, Subject};
use super::halt::Halt;
use super::{quorum, standing};
use crate::machine::context::Machine;
use crate::model::{Approval, BY_AMENDMENT, Code, Denial, Need, Requirement};
use crate::rules::ApprovalRule;
use crate::stages::{Count, chains};

pub(super) const CHECK: Check = Check { reads, run };

fn reads(Subject { action, directory, .. }: &Subject<'_>) -> Vec<String> {
    quorum::reads(action.approval.iter().flat_map(Approval::votes)).chain(standing::reads(action, directory)).collect()
}

fn run(machine: &mut Machine<'_>, checking: &mut Checking<'_>) -> Result<(), Halt> {
    let Cleared { consent, needs } = &mut checking.cleared;
    consent.approvals.extend(machine.approvals_by_brakes()?);
    machine.add_what_is_owed(&mut consent.approvals);
    *needs = machine.needs_for(&consent.approvals)?;
    Ok(machine.check_quorums(needs, &consent.approvals)?)
}

impl Machine<'_> {
    pub(crate) fn add_what_is_owed(&self, requirements: &mut Vec<Requirement>) {
        if let Some(owed) = self.action.owed.first().filter(|_| requirements.is_empty()) {
            let message = Some("A changed call needs the approvals that the first one needed.".to_owned());
            requirements.push(Requirement { rule: BY_AMENDMENT.to_owned(), name: owed.name.clone(), message });
        }
    }

    /// The rules that the action already waits on, which are never dropped, and any that are demanded now. None has a vote.
    pub(crate) fn needs_for(&self, requirements: &[Requirement]) -> Result<Vec<Need>, Denial> {
        let (mut needs, earlier) = (Vec::new(), self.action.approval_rules().chain(&self.action.owed));
        for name in earlier.map(|rule| &rule.name).chain(requirements.iter().map(|it| &it.name)) {
            self.add_need(name, &mut needs)?;
        }
        for chain in chains(&needs).collect::<Vec<_>>() {
            // First where the named are too few by themselves, and then where two stages would need the same person.
            for stages in chain.chunks(1).chain(chain.iter().map(|_| &chain[..])) {
                let can_fall_back = |stage: &&usize| self.fallback_of(&needs[**stage]).is_some();
                if let Some(stage) = stages.iter().find(can_fall_back).filter(|_| !self.can_be_met(&needs, stages)) {
                    let (group, rule) = (self.fallback_of(&needs[*stage]), needs[*stage].rule.clone());
                    needs[*stage] = Need::new(ApprovalRule { group, people: Default::default(), ..rule });
                }
            }
        }
        Ok(needs)
    }

    /// After the stages that it follows.
    fn add_need(&self, name: &str, needs: &mut Vec<Need>) -> Result<(), Denial> {
        if needs.iter().any(|need| need.rule.name == name) {
            return Ok(());
        }
        let own = self.action.needs().find(|need| need.rule.name == name);
        let mut need = match self.earlier_and_current(name) {
            (earlier, Some(current)) => self.routed(earlier.unwrap_or(current).tightened_by(current)),
            (Some(earlier), None) => {
                Need { people: own.map(|it| it.people.clone()).unwrap_or_default(), ..Need::new(earlier.clone()) }
            }
            (None, None) => {
                return Err(Denial::new(Code::PolicyError, format!("The approval rule {name} is not defined.")));
            }
        };
        need.rule.after = self.stage_before(name).map(str::to_owned);
        need.rule.after.iter().try_for_each(|before| self.add_need(before, needs))?;
        needs.push(need);
        Ok(())
    }

    fn earlier_and_current(&self, name: &str) -> (Option<&ApprovalRule>, Option<&ApprovalRule>) {
        let earlier = self.action.approval_rules().chain(&self.action.owed).find(|rule| rule.name == name);
        (earlier, self.world.directory.approvals.get(name).map(|terms| &terms.rule))
    }

    /// An order that the config has dropped stays, unless the config now has the reverse.
    fn stage_before(&self, name: &str) -> Option<&str> {
        let links = |name: &str| {
            let (earlier, current) = self.earlier_and_current(name);
            [current, earlier].map(|rule| rule?.after.as_deref())
        };
        let [current, earlier] = links(name);
        let stages = self.world.directory.approvals.len() + self.action.needs().count() + self.action.owed.len();
        let before_it = std::iter::successors(earlier, |stage| links(stage).into_iter().flatten().next());
        current.or(earlier.filter(|_| before_it.take(stages).all(|stage| stage != name)))
    }

    fn routed(&self, rule: ApprovalRule) -> Need {
        let (directory, mut need) = (self.world.directory, Need::new(rule));
        if need.rule.group.is_none() {
            let named = self.world.evaluation.named_by(&need.rule.name, self.action.fact_values());
            need.people = named.iter().flat_map(|text| directory.people.called(text)).cloned().collect();
            need.people = directory.approvers(&need, &self.action).cloned().collect();
            let hash = |name: &String| ApprovalRule::hash_of_name(name, self.action.salt_of_name(name));
            need.rule.people = need.people.iter().map(hash).collect();
        }
        need
    }

    fn fallback_of(&self, need: &Need) -> Option<String> {
        self.world.directory.approvals.get(&need.rule.name)?.fallback.clone().filter(|_| need.rule.group.is_none())
    }

    /// With the second groups that it has been escalated to.
    fn can_be_met(&self, needs: &[Need], stages: &[usize]) -> bool {
        let second = |need: &Need| self.action.needs().find(|own| own.rule == need.rule)?.escalated_to.clone();
        let needs: Vec<_> = needs.iter().map(|need| Need { escalated_to: second(need), ..need.clone() }).collect();
        Count { directory: self.world.directory, action: &self.action }.can_be_met(&needs, stages)
    }

    pub(crate) fn check_quorums(&self, needs: &[Need], requirements: &[Requirement]) -> Result<(), Denial> {
        let Some(chain) = chains(needs).find(|chain| !self.can_be_met(needs, chain)) else { return Ok(()) };
        let whom =
            |rule: &ApprovalRule| rule.group.as_ref().map_or_else(|| rule.whom(), |group| format!("the group {group}"));
        let stages =
            chain.iter().rev().map(|stage| format!("{} of {}", needs[*stage].rule.quorum, whom(&needs[*stage].rule)));
        let stages = stages.collect::<Vec<_>>().join(", and then by another ");
        let message = format!("It needs approval by {stages}, and too few of them may give it.");
        Err(Denial { rules: Requirement::rules(requirements), ..Denial::new(Code::ApprovalUnreachable, message) })
    }

    pub(crate) fn has_these_needs(&self, needs: &[Need]) -> bool {
        needs.iter().map(|need| &need.rule).eq(self.action.approval_rules())
    }
}
