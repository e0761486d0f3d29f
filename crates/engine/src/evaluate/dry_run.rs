//! How the real machine would decide a call, on empty shared state. Nothing is stored, and no effect is released.

use std::collections::BTreeMap;
use std::sync::Arc;

use keyturn_base::jws;
use keyturn_base::keys::{Keyring, PrivateKey};
use keyturn_base::text::suggest;
use keyturn_base::time::Time;
use keyturn_config::Config;
use keyturn_core::machine::{NoStep, Submission, World, reads_of_submission, submit};
use keyturn_core::model::{Action, PolicyContext, Reason, Refusal, Signal, SignalVerdict, receipt};
use keyturn_core::rules::Directory;
use keyturn_core::shared::SharedState;
use keyturn_policy::Matched;
use keyturn_store::busy;
use serde_json::json;

use super::evaluation::Evaluation;
use super::proposal::Proposal;

pub struct DryRun {
    config: Arc<Config>,
    /// The config's, but with a stand-in for every issuer's key.
    directory: Directory,
    stand_in: PrivateKey,
}

pub struct DryRunOutcome {
    pub action: Action,
    evaluation: Evaluation,
}

impl DryRunOutcome {
    /// Every rule that matches, if the checks came as far as policy.
    pub fn matched_rules(&self) -> Vec<Matched> {
        let (action, directory) = (&self.action, &self.evaluation.config.directory);
        let explain =
            |_| self.evaluation.explain(&PolicyContext::new(action, action.signals(), directory, action.created_at));
        action.ruled.as_ref().map(explain).unwrap_or_default()
    }
}

/// The given signal for each of a tool's issuers, and a pass where none is given.
pub(crate) fn assumed_signals(
    tool: &str,
    given: &BTreeMap<String, Signal>,
    directory: &Directory,
) -> BTreeMap<String, Signal> {
    let pass = Signal { verdict: SignalVerdict::Pass, score: 0 };
    directory.issuers_of(tool).map(|issuer| (issuer.to_owned(), given.get(issuer).copied().unwrap_or(pass))).collect()
}

impl DryRun {
    pub fn new(config: Config) -> Self {
        let (mut directory, stand_in) =
            (config.directory.clone(), PrivateKey::from_seed(keyturn_base::random::bytes()));
        directory.issuers.values_mut().for_each(|issuer| issuer.key = stand_in.public());
        Self { config: Arc::new(config), directory, stand_in }
    }

    pub fn decide(
        &self,
        agent: &str,
        proposal: Proposal,
        signals: &BTreeMap<String, Signal>,
        now: Time,
    ) -> Result<DryRunOutcome, Refusal> {
        let directory = &self.directory;
        let unknown = |what: &str, name: &str, known: Vec<&str>| {
            Reason::RequestInvalid.because(format!("the config has no {what} `{name}`; {}", suggest(name, known)))
        };
        if !directory.agents.contains_key(agent) {
            return Err(unknown("agent", agent, directory.agents.keys().map(String::as_str).collect()));
        }
        if let Some(issuer) = signals.keys().find(|issuer| !directory.issuers.contains_key(*issuer)) {
            return Err(unknown("issuer", issuer, directory.issuers.keys().map(String::as_str).collect()));
        }
        if !proposal.submission.receipts.is_empty() {
            return Err(Reason::RequestInvalid
                .because("receipts are bound to a real submission; leave them out, and give the signals to assume"));
        }
        let expires_in = proposal.submission.expires_in;
        let evaluation = Evaluation::propose(self.config.clone(), agent, "keyturn:dry-run".to_owned(), proposal, None)?;
        let proposed = Action::proposed(&evaluation.document, Vec::new());
        let sign = |(issuer, signal): (String, Signal)| {
            let claims = json!({
                "iss": issuer, "aud": directory.deployment, "sub": proposed.digest, "tenant": proposed.tenant,
                "kind": directory.issuers.get(&issuer).map(|issuer| issuer.kind), "policy": directory.policy,
                "iat": now.seconds(), "exp": now.seconds() + 60, "jti": "dry-run", "verdict": signal.verdict, "score": signal.score,
            });
            jws::sign(&self.stand_in, receipt::TYPE, &claims)
        };
        let submission = Submission {
            expires_in,

            receipts: assumed_signals(&proposed.tool, signals, directory).into_iter().map(sign).collect(),
            ..Submission::default()
        };
        let shared = SharedState::new(
            reads_of_submission(&proposed, &submission, &evaluation, directory).into_iter().map(|key| (key, None)),
        );
        let world = World {
            now,
            steady: Default::default(),
            booted_at: now,
            nonce: [0; 16],
            directory,
            gate_keys: &Keyring::default(),
            evaluation: &evaluation,
            shared,
        };
        match submit(&proposed, None, &submission, world) {
            Ok(step) => Ok(DryRunOutcome { action: step.action, evaluation }),
            Err(NoStep::Refused(refusal)) => Err(refusal),
            Err(NoStep::Undelivered | NoStep::Prepared(_)) => Err(busy("The same call is already under way.")),
        }
    }
}
