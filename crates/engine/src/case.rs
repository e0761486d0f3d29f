//! Examines a document under one config. This is the costly part of a decision, so it is done before the commit.

use std::sync::Arc;

use bigdecimal::BigDecimal;
use keyturn_config::{Config, Tool};
use keyturn_core::canonical;
use keyturn_core::decision::{ArgumentError, Case, Consent, Stop};
use keyturn_core::document::{Document, Fields, Parent};
use keyturn_core::refusal::{Reason, Refusal};
use keyturn_core::state::Code;
use keyturn_core::text::suggest;
use keyturn_policy::Subject;
use serde_json::Value;

use crate::proposal::Proposal;

pub struct Examined {
    pub config: Arc<Config>,
    pub document: Arc<Document>,
    /// The cost, or why the document cannot be sent.
    verdict: Result<BigDecimal, Stop>,
}

impl Examined {
    /// Makes the document for a proposal.
    pub fn propose(
        config: Arc<Config>,
        agent: &str,
        key: String,
        proposal: Proposal,
        parent: Option<Parent>,
    ) -> Result<Self, Refusal> {
        let gone = || Reason::Unauthenticated.because(format!("The config has no agent {agent}."));
        let proposer = config.directory.agents.get(agent).ok_or_else(gone)?;
        let tool = config.tools.get(&proposal.tool);
        let unknown = || {
            let granted: Vec<_> =
                config.tools.keys().map(String::as_str).filter(|name| proposer.is_granted(name)).collect();
            let advice =
                if granted.is_empty() { "none is granted".to_owned() } else { suggest(&proposal.tool, granted) };
            let stop = if advice.ends_with('?') { "" } else { "." };
            Stop::new(Code::ToolUnknown, format!("There is no tool {:?}; {advice}{stop}", proposal.tool))
        };
        let inspected = tool.ok_or_else(unknown).and_then(|tool| inspect(tool, &proposal.arguments));
        let document = Document::new(Fields {
            deployment: config.directory.deployment.clone(),
            tenant: proposer.tenant.clone(),
            agent: agent.to_owned(),
            task: proposal.task,
            key,
            tool: proposal.tool,
            tool_version: tool.map(|tool| tool.version.clone()),
            tool_sha256: tool.map(|tool| tool.sha256),
            operation: tool.map(|tool| tool.http.operation().to_owned()),
            target: inspected.as_ref().ok().map(|(target, _)| target.clone()),
            arguments: proposal.arguments,
            credential: tool.and_then(|tool| tool.credential.clone()),
            effect: tool.map(|tool| tool.effect),
            context: proposal.context,
            parent,
        });
        Ok(Self { config, document: Arc::new(document), verdict: inspected.map(|(_, cost)| cost) })
    }

    /// Examines a stored document again, on what is true now.
    pub fn again(config: Arc<Config>, document: Arc<Document>) -> Self {
        let changed =
            || Stop::new(Code::ToolChanged, format!("The tool {} has changed since this was proposed.", document.tool));
        let tool = config.tools.get(&document.tool).filter(|tool| Some(tool.sha256) == document.tool_sha256);
        let verdict = tool
            .ok_or_else(changed)
            .and_then(|tool| inspect(tool, &document.arguments))
            .and_then(|(target, cost)| if Some(target) == document.target { Ok(cost) } else { Err(changed()) });
        Self { config, document, verdict }
    }
}

impl Case for Examined {
    fn fault(&self) -> Option<&Stop> {
        self.verdict.as_ref().err()
    }

    fn ruling(&self) -> Result<Consent, Stop> {
        let (cost, document) = (self.verdict.as_ref().map_err(Stop::clone)?, &self.document);
        self.config.policy.rule(&Subject {
            agent: &document.agent,
            tool: &document.tool,
            arguments: &document.arguments,
            cost,
        })
    }
}

/// The target and the cost of a call with these arguments.
fn inspect(tool: &Tool, arguments: &Value) -> Result<(String, BigDecimal), Stop> {
    let one = |error| Stop::invalid_arguments(vec![error]);
    if !arguments.is_object() {
        let cause = arguments.as_str().and_then(|text| canonical::parse(text.as_bytes()).err());
        let message = cause
            .map_or("they must be a JSON object".to_owned(), |cause| format!("they are not acceptable JSON: {cause}"));
        return Err(one(ArgumentError { path: String::new(), message }));
    }
    let errors = tool.schema.errors(arguments);
    if !errors.is_empty() {
        return Err(Stop::invalid_arguments(errors));
    }
    Ok((tool.http.target(arguments).map_err(one)?, tool.cost.of(arguments).map_err(one)?))
}
