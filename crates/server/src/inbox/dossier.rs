//! What a person needs in order to vote on one action. All of it is read from the bytes that the vote signs.

use std::sync::Arc;

use keyturn_core::action::Action;
use keyturn_core::directory::Caller;
use keyturn_core::document::Document;
use keyturn_core::refusal::Refusal;
use keyturn_core::text::is_hidden;
use keyturn_core::vote::Verdict;
use keyturn_engine::Stored;
use keyturn_record::Verified;
use serde_json::{Value, json};

use super::arguments::{Row, rows};
use super::verbatim::Verbatim;
use crate::{App, wording};

pub struct Dossier {
    pub stored: Arc<Stored>,
    pub action: Arc<Action>,
    pub document: Document,
    pub record: Verified,
    pub title: Verbatim,
    pub amount: Option<String>,
    pub arguments: Vec<Row>,
    pub context: Vec<Row>,
    pub canonical: Verbatim,
    pub has_approved: bool,
    pub may_approve: bool,
    pub may_reject: bool,
}

impl Dossier {
    pub async fn load(app: &App, person: &Caller, id: &str) -> Result<Self, Refusal> {
        let stored = app.engine.action(person, id).await?;
        // Nobody is shown a state that the gate did not sign.
        let record = app.engine.verified(&stored).await?;
        let (action, document, config) = (stored.action.clone(), stored.document()?, app.engine.config());
        let schema = config.tools.get(&action.tool).map_or(&Value::Null, |tool| tool.schema.source());
        let (name, voting) = (person.name(), action.approval.as_ref().filter(|_| action.state.is_stoppable()));
        let has_approved = voting.is_some_and(|approval| approval.has_vote(name, Verdict::Approve));
        let shown = |value, schema| if stored.erased_at.is_some() { Vec::new() } else { rows(value, schema) };
        Ok(Self {
            title: Verbatim::new(&wording::summary(&action, &document, &config)),
            amount: wording::amount(&document, &config),
            arguments: shown(&document.arguments, schema),
            context: shown(&document.context, &json!({"properties": {"reason": {"title": "Reason"}}})),
            canonical: Verbatim::new(&String::from_utf8_lossy(document.bytes())),
            may_approve: voting.is_some() && !has_approved && config.directory.may_approve_any(name, &action),
            may_reject: voting.is_some() && config.directory.may_reject(name, &action),
            has_approved,
            record,
            document,
            action,
            stored,
        })
    }

    /// What is unusual, for the top of the page.
    pub fn cautions(&self) -> Vec<String> {
        let findings = wording::findings(&self.action).into_iter().map(|(name, meaning)| format!("{meaning} ({name})"));
        let mut cautions: Vec<_> = findings.chain(wording::warnings(&self.action)).collect();
        let rows = || self.arguments.iter().chain(&self.context);
        let in_rows =
            || rows().flat_map(|row| row.label.marked().chain(row.value.iter().flat_map(|value| value.marked())));
        if in_rows().chain(self.canonical.marked()).any(is_hidden) {
            cautions.push(
                "It holds invisible characters, which can make text look like something else. Each is marked."
                    .to_owned(),
            );
        }
        if in_rows().any(|marked| !is_hidden(marked)) {
            cautions.push(
                "It holds look-alike characters, which only seem to be Latin letters or digits. Each is marked."
                    .to_owned(),
            );
        }
        cautions
    }
}
