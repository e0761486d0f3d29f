//! A dry run of a call, check by check.

use keyturn_core::model::{Action, Code, Decision, Outcome};
use keyturn_engine::evaluate::DryRunOutcome;
use serde_json::{Value, json};

/// In their order, each with the codes that it stops an action with.
const CHECKS: [(&str, &[Code]); 9] = [
    ("request", &[]),
    ("schema", &[Code::ToolUnknown, Code::ArgumentsInvalid]),
    ("brakes", &[Code::BrakeEngaged, Code::BrakeRepeat]),
    ("grant", &[Code::GrantDenied]),
    ("once_per", &[Code::EffectDuplicate, Code::EffectInProgress]),
    ("facts", &[Code::FactMissing, Code::FactInvalid]),
    ("signals", &[Code::SignalInvalid, Code::SignalFailed]),
    ("policy", &[Code::PolicyDenied, Code::PolicyError, Code::PolicyResample, Code::ApprovalUnreachable]),
    ("budget", &[Code::BudgetExceeded]),
];

fn checks(action: &Action) -> impl Iterator<Item = (&'static str, &'static str)> {
    let failed = CHECKS.iter().position(|(_, codes)| codes.contains(&action.code)).unwrap_or(CHECKS.len());
    CHECKS.iter().enumerate().map(move |(index, (name, _))| match index.cmp(&failed) {
        std::cmp::Ordering::Less => (*name, "passed"),
        std::cmp::Ordering::Equal => (*name, "failed"),
        std::cmp::Ordering::Greater => (*name, "not reached"),
    })
}

/// An allowed call has no code of its own, since nothing is sent.
pub fn verdict(action: &Action, decision: &Decision) -> (Option<Code>, String) {
    if decision.outcome == Outcome::Allow {
        (None, "It would be sent.".to_owned())
    } else {
        (Some(action.code), action.message.clone())
    }
}

pub fn to_json(outcome: &DryRunOutcome, decision: &Decision) -> Value {
    let action = &outcome.action;
    let (code, message) = verdict(action, decision);
    let matched = outcome
        .matched_rules()
        .into_iter()
        .map(|rule| json!({"id": rule.id, "outcome": rule.outcome, "text": rule.text}));
    json!({
        "outcome": decision.outcome,
        "code": code,
        "message": message,
        "rules": decision.rules,
        "approvals": decision.approvals,
        "findings": decision.findings,
        "signals": action.signals(),
        "facts": action.fact_values().to_json(),
        "errors": action.phase.errors(),
        "checks": checks(action).map(|(name, result)| json!({"name": name, "result": result})).collect::<Vec<_>>(),
        "matched": matched.collect::<Vec<_>>(),
    })
}

pub fn print(outcome: &DryRunOutcome, decision: &Decision) {
    let action = &outcome.action;
    let (code, message) = verdict(action, decision);
    say!("{}{}\n{message}\n", decision.outcome, code.map(|code| format!(" ({code})")).unwrap_or_default());
    checks(action).for_each(|(name, result)| say!("  {name:9} {result}"));
    say!("\nFindings: {}", if decision.findings.is_empty() { "none".to_owned() } else { decision.findings.join(", ") });
    for (issuer, signal) in action.signals() {
        say!("Signal assumed from {issuer}: {}, score {}", signal.verdict, signal.score);
    }
    for (fact, fields) in &action.fact_values().0 {
        fields.iter().for_each(|(field, value)| say!("Fact {fact}.{field}: {value}"));
    }
    for rule in outcome.matched_rules() {
        let role = if decision.rules.contains(&rule.id) { "gives the outcome" } else { "also matches" };
        say!("\nThe rule {} {role}:", rule.id);
        rule.text.lines().for_each(|line| say!("    {line}"));
    }
    note!("\nThis assumes that no brake is on, nothing is spent and no earlier action stands in its way.");
}
