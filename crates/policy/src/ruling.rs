//! Applies the policy to one action. Any error blocks it.

use std::collections::HashSet;

use bigdecimal::{BigDecimal, RoundingMode};
use cedar_policy::{AuthorizationError, Authorizer, Context, PolicyId, Request};
use keyturn_core::decision::{Consent, Outcome, Stop};
use keyturn_core::state::Code;
use serde_json::Value;

use crate::policy::{Policy, Slice};
use crate::rule::Rule;
use crate::values::{self, Converter, DECIMAL_PLACES};

/// An action whose arguments fit its tool's schema.
pub struct Subject<'a> {
    pub agent: &'a str,
    pub tool: &'a str,
    pub arguments: &'a Value,
    pub cost: &'a BigDecimal,
}

impl Policy {
    pub fn rule(&self, subject: &Subject<'_>) -> Result<Consent, Stop> {
        let matched = self.matching_rules(subject)?;
        let strictest = matched.iter().map(|rule| rule.outcome).max().unwrap_or(Outcome::Block);
        let deciding = || matched.iter().filter(|rule| rule.outcome == strictest);
        let rules = deciding().map(|rule| rule.id.clone()).collect();
        let messages: Vec<_> = deciding().filter_map(|rule| rule.message.clone()).collect();
        let stop = |code, verb: &str, rules: Vec<String>| {
            let message = format!("The rule {} {verb}. {}", rules.join(" and the rule "), messages.join(" "));
            Stop { rules, ..Stop::new(code, message.trim_end()) }
        };
        if strictest == Outcome::Block && !matched.is_empty() {
            return Err(stop(Code::PolicyDenied, "forbids it", rules));
        }
        if !matched.iter().any(|rule| rule.outcome == Outcome::Allow) {
            let message = format!("No rule permits the agent {} this call to {}.", subject.agent, subject.tool);
            return Err(Stop::new(Code::PolicyDenied, message));
        }
        if strictest == Outcome::Resample {
            return Err(stop(Code::PolicyResample, "sends it back", rules));
        }
        Ok(Consent { rules, approvals: deciding().filter_map(|rule| rule.approval.clone()).collect(), messages })
    }

    fn matching_rules(&self, subject: &Subject<'_>) -> Result<Vec<&Rule>, Stop> {
        let (Some(slice), Some(agent)) = (self.slices.get(subject.tool), self.agents.get(subject.agent)) else {
            return Err(Stop::new(Code::PolicyError, "The policy does not know this agent or tool."));
        };
        let unusable =
            |error: &dyn std::error::Error| Stop::new(Code::PolicyError, format!("Policy cannot read it: {error}."));
        let context = Context::from_pairs(slice.context(subject)?).map_err(|error| unusable(&error))?;
        let request = Request::new(agent.clone(), slice.action.clone(), slice.resource.clone(), context, None)
            .map_err(|error| unusable(&error))?;

        let mut matched = HashSet::<PolicyId>::new();
        for rules in [&slice.permits, &slice.forbids].into_iter().filter(|rules| !rules.is_empty()) {
            let response = Authorizer::new().is_authorized(&request, rules, &slice.entities);
            // Cedar skips a rule that errors, which would let a broken forbid allow. Its message may quote an argument.
            if let Some(AuthorizationError::PolicyEvaluationError(error)) = response.diagnostics().errors().next() {
                return Err(failed(error.policy_id().as_ref(), "failed to evaluate on these arguments"));
            }
            matched.extend(response.diagnostics().reason().cloned());
        }
        Ok(slice.rules.iter().map(|rule| &**rule).filter(|rule| matched.contains(rule.cedar.id())).collect())
    }
}

impl Slice {
    fn context(&self, subject: &Subject<'_>) -> Result<Vec<(String, cedar_policy::RestrictedExpression)>, Stop> {
        let mut converter = Converter::new(&self.mentions);
        let fields = [
            converter.field("args", |converter| converter.value(subject.arguments, &self.arguments)),
            converter.field("cost", |_| {
                values::decimal(&subject.cost.with_scale_round(DECIMAL_PLACES, RoundingMode::Ceiling))
            }),
        ];
        // Over a gap, `has` and `==` would be silently false.
        for gap in &converter.gaps {
            let names_it = |rule: &&std::sync::Arc<Rule>| {
                rule.mentions.iter().any(|mention| mention.touches(gap)) && rule.is_for_agent(subject.agent)
            };
            if let Some(rule) = self.rules.iter().find(names_it) {
                let path = keyturn_core::text::excerpt(&gap.join("."), 200);
                return Err(failed(&rule.id, &format!("depends on {path}, whose value policy cannot hold exactly")));
            }
        }
        Ok(fields.into_iter().flatten().collect())
    }
}

fn failed(rule: &str, how: &str) -> Stop {
    Stop {
        rules: vec![rule.to_owned()],
        ..Stop::new(Code::PolicyError, format!("The rule {rule} {how}, so it is blocked."))
    }
}
