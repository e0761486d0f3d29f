//! What a config allows, and probably does not mean.

use std::collections::{BTreeMap, BTreeSet};

use keyturn_core::rules::{ApprovalTerms, Directory, Per};
use keyturn_policy::Policy;
use keyturn_tools::template::Template;

use crate::tools::Tool;

pub fn of_tasks(directory: &Directory) -> Vec<String> {
    let mut warnings = Vec::new();
    for (name, agent) in directory.agents.iter().filter(|(_, agent)| !agent.needs_issued_tasks) {
        let granted = || directory.tools.keys().filter(|tool| agent.is_granted(tool));
        let budgets =
            directory.budgets.iter().filter(|(_, it)| it.per == Per::Task && granted().any(|tool| it.covers(tool)));
        let sets: BTreeSet<_> = granted().flat_map(|tool| &directory.knowledge_of(tool).recalls).collect();
        let budgets = budgets.map(|(budget, _)| format!("the budget {budget}"));
        for what in budgets.chain(sets.iter().map(|set| format!("context.task.{set}"))) {
            warnings.push(format!(
                "{what} goes by the task, and the agent {name} can start afresh under a new name; \
                 set tasks = \"issued\" in [agents.{name}]"
            ));
        }
    }
    warnings
}

pub fn of_costs(directory: &Directory, tools: &BTreeMap<String, Tool>) -> Vec<String> {
    let volatile = |(name, tool): (&String, &Tool)| {
        let (fact, field) = directory.knowledge_of(name).facts.as_ref()?.volatile.get(tool.cost.fact.as_ref()?)?;
        Some(format!(
            "the cost of {name} is {fact}.{field}, so no vote binds the amount; take `volatile` off that field"
        ))
    };
    tools.iter().filter_map(volatile).collect()
}

pub fn of_approvals(
    directory: &Directory,
    tools: &BTreeMap<String, Tool>,
    policy: &Policy,
    routing: &BTreeMap<String, Vec<Template>>,
) -> Vec<String> {
    let (mut warnings, mut pairs) = (Vec::new(), BTreeSet::new());
    for (name, tool) in tools {
        let by_budgets =
            directory.budgets.values().filter(|it| it.covers(name)).filter_map(|it| it.approval.as_deref());
        let demanded = policy.approvals_for(name).chain(by_budgets);
        let needed: BTreeSet<_> = demanded.flat_map(|approval| stages(approval, directory)).collect();
        for approval in &needed {
            let facts = routing
                .get(*approval)
                .into_iter()
                .flatten()
                .flat_map(Template::placeholders)
                .filter_map(|it| it.fact());
            if let Some((fact, _)) = facts.into_iter().find(|(fact, _)| tool.facts.get(fact).is_none()) {
                warnings.push(format!(
                    "{name} may need the approval {approval}, whose `people` uses the fact {fact}, which it does not have; \
                     add it to `tools` in [facts.{fact}]"
                ));
            }
            pairs.extend(needed.iter().filter(|other| approval < *other).map(|other| (*approval, *other)));
        }
    }
    for (one, other) in pairs {
        let is_ordered = stages(one, directory).any(|it| it == other) || stages(other, directory).any(|it| it == one);
        let terms = directory.approvals.get(one).zip(directory.approvals.get(other)).filter(|_| !is_ordered);
        if let Some(person) = terms.and_then(|(one, other)| alone_in_both(one, other, directory)) {
            warnings.push(format!(
                "one vote by {person} could meet both the approvals {one} and {other}; \
                 to ask two people, add after = \"{one}\" to [approvals.{other}], or the other way round"
            ));
        }
    }
    warnings
}

/// The rule, and those before it.
fn stages<'a>(last: &'a str, directory: &'a Directory) -> impl Iterator<Item = &'a str> {
    std::iter::successors(Some(last), |stage| directory.approvals.get(*stage)?.rule.after.as_deref())
}

fn alone_in_both<'a>(one: &'a ApprovalTerms, other: &'a ApprovalTerms, directory: &'a Directory) -> Option<&'a str> {
    let members = |terms: &'a ApprovalTerms| {
        let groups = terms.rule.group.iter().chain(terms.escalate.as_ref().map(|it| &it.group));
        groups.flat_map(|group| directory.people.in_group(group)).map(String::as_str).collect::<BTreeSet<_>>()
    };
    match (&one.rule.group, &other.rule.group) {
        _ if one.rule.quorum.max(other.rule.quorum) > 1 => None,
        (Some(_), Some(_)) => members(one).intersection(&members(other)).next().copied(),
        _ => Some("a person whom a fact names"),
    }
}
