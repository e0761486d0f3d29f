use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail};
use keyturn_config::Config;
use keyturn_core::text::suggest;
use keyturn_engine::{Proposal, dry_run, parse_request};
use serde_json::json;

use crate::output;

#[derive(clap::Args)]
pub struct Check {
    /// A submission, as the JSON that an agent would POST
    #[arg(long, value_name = "FILE", requires = "agent")]
    call: Option<PathBuf>,
    /// The agent that would submit it
    #[arg(long, value_name = "NAME", requires = "call")]
    agent: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Check {
    pub fn run(self, path: &Path) -> anyhow::Result<()> {
        let config = Config::load(path)?;
        if let (Some(call), Some(agent)) = (&self.call, &self.agent) {
            return self.decide(config, call, agent);
        }
        if let Err(error) = config.read_credentials() {
            note!("warning: the gate would not start here: {error}");
        }
        let directory = &config.directory;
        let (agents, people, tools, rules) =
            (directory.agents.len(), directory.people.len(), config.tools.len(), config.policy.rule_count());
        if self.json {
            output::json(
                json!({"agents": agents, "people": people, "tools": tools, "rules": rules, "policy": directory.policy}),
            );
        } else {
            say!("{} is valid. Agents: {agents}, people: {people}, tools: {tools}, rules: {rules}.", path.display());
        }
        Ok(())
    }

    fn decide(&self, config: Config, call: &Path, agent: &str) -> anyhow::Result<()> {
        if !config.directory.agents.contains_key(agent) {
            bail!(
                "the config has no agent `{agent}`; {}",
                suggest(agent, config.directory.agents.keys().map(String::as_str))
            );
        }
        let read = || anyhow::Ok(Proposal::from_json(parse_request(&std::fs::read(call)?)?)?);
        let action = dry_run(Arc::new(config), agent, read().with_context(|| call.display().to_string())?)?;
        let decision = &action.decision.as_ref().context("no decision was made")?.terms;
        if self.json {
            output::json(json!({
                "outcome": decision.outcome,
                "code": action.code,
                "message": action.message,
                "rules": decision.rules,
                "approvals": decision.approvals,
                "errors": action.errors,
            }));
        } else {
            say!("{} ({})\n{}", decision.outcome, action.code, action.message);
            decision.rules.iter().for_each(|rule| say!("  by the rule {rule}"));
        }
        Ok(())
    }
}
