use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, anyhow, ensure};
use keyturn_base::text::without_bom;

use keyturn_config::Config;
use keyturn_core::model::{Code, Outcome};
use keyturn_engine::evaluate::{Assumptions, DryRun, Proposal, parse_request};

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::assumptions::take_assumptions;
use crate::output;

#[derive(clap::Args)]
pub struct Test {
    /// Submissions that each have an `expect`, as a JSON array or one after another
    #[arg(value_name = "FILE", default_value = "policy.tests.jsonl")]
    file: PathBuf,
    /// The agent of the calls that name none
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// What a case has besides its submission.
#[derive(Deserialize)]
struct Expectation {
    name: Option<String>,
    agent: Option<String>,

    expect: Outcome,
    code: Option<Code>,
    rules: Option<BTreeSet<String>>,
    /// The names of the approval rules that it must need.
    approvals: Option<BTreeSet<String>>,
}

const OWN_FIELDS: [&str; 6] = ["name", "agent", "expect", "code", "rules", "approvals"];

impl Test {
    pub fn run(self, config: Config) -> anyhow::Result<()> {
        let file = self.file.display();
        let text = std::fs::read_to_string(&self.file).with_context(|| format!("{file} cannot be read"))?;
        let text = without_bom(&text);
        let cases: Result<Vec<&RawValue>, _> = if text.trim_start().starts_with('[') {
            serde_json::from_str(text)
        } else {
            serde_json::Deserializer::from_str(text).into_iter().collect()
        };
        let cases = cases.with_context(|| format!("{file} is not JSON"))?;
        ensure!(!cases.is_empty(), "{file} holds no call, so nothing was tested");

        let (dry_run, mut failures) = (DryRun::new(config), Vec::new());
        let (mut line, mut counted) = (1, 0);
        for case in &cases {
            let offset = case.get().as_ptr().addr() - text.as_ptr().addr();
            (line, counted) = (line + text[counted..offset].matches('\n').count(), offset);
            let difference = self.difference(&dry_run, case).with_context(|| format!("{file}:{line}"))?;
            failures.extend(difference.map(|difference| (line, difference)));
        }
        let passed = cases.len() - failures.len();
        if self.json {
            let failures: Vec<_> =
                failures.iter().map(|(line, detail)| json!({"line": line, "detail": detail})).collect();
            output::json(json!({"passed": passed, "failed": failures.len(), "failures": failures}));
        } else {
            failures.iter().for_each(|(line, detail)| say!("{file}:{line}: {detail}"));
            say!("{passed} passed, {} failed", failures.len());
        }
        ensure!(failures.is_empty(), "the policy does not give the expected outcomes");
        Ok(())
    }

    fn difference(&self, dry_run: &DryRun, case: &RawValue) -> anyhow::Result<Option<String>> {
        let mut submission = parse_request(case.get().as_bytes())?;
        let fields = submission.as_object_mut().context("a case must be an object")?;
        let known = || OWN_FIELDS.into_iter().chain(Assumptions::FIELDS).chain(Proposal::FIELDS);
        if let Some(stray) = fields.keys().find(|name| known().all(|known| known != *name)) {
            anyhow::bail!("there is no field `{stray}`; {}", keyturn_base::text::suggest(stray, known()));
        }
        let own: Map<_, _> = OWN_FIELDS.iter().filter_map(|name| fields.remove_entry(*name)).collect();
        let expected: Expectation =
            serde_path_to_error::deserialize(Value::from(own)).map_err(|error| anyhow!("{error}"))?;
        let agent =
            expected.agent.as_ref().or(self.agent.as_ref()).context("give the case an `agent`, or use --agent")?;
        let assumed = take_assumptions(&mut submission)?;
        let action = dry_run.decide(agent, Proposal::from_json(submission)?, &assumed)?.action;

        let decision = &action.decision.as_ref().context("no decision was made")?.terms;
        let rules: BTreeSet<_> = decision.rules.iter().cloned().collect();
        let approvals: BTreeSet<_> = decision.approvals.iter().map(|rule| rule.name.clone()).collect();
        let other_approvals = expected.approvals.as_ref().filter(|expected| **expected != approvals);
        let is_as_expected = decision.outcome == expected.expect
            && other_approvals.is_none()
            && expected.code.is_none_or(|code| code == action.code)
            && expected.rules.as_ref().is_none_or(|expected| *expected == rules);
        let describe = |outcome: Outcome, code: Option<Code>, rules: Option<&BTreeSet<String>>| {
            let code = code.map(|code| format!(" ({code})")).unwrap_or_default();
            format!("{outcome}{code}{}", rules.map(|rules| format!(" by {}", json!(rules))).unwrap_or_default())
        };
        let (code, message) = super::explain::verdict(&action, decision);
        Ok((!is_as_expected).then(|| {
            let wanted = describe(expected.expect, expected.code, expected.rules.as_ref());
            let name = expected.name.as_ref().unwrap_or(&action.tool);
            let got = describe(decision.outcome, code, Some(&rules));
            let needing = |names| other_approvals.map(|_| format!(" needing {}", json!(names))).unwrap_or_default();
            format!(
                "{name}: expected {wanted}{}, but got {got}{}. {message}",
                needing(other_approvals),
                needing(Some(&approvals))
            )
        }))
    }
}
