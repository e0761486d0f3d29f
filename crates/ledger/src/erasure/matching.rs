//! Erasing every action that holds a text, as for a customer's request. It reads each action whole, and trusts no index.

use std::collections::BTreeSet;
use std::sync::Arc;

use keyturn_base::canonical::text_of;
use keyturn_base::loose_json;
use keyturn_core::events::Payload;
use keyturn_core::model::{AmendTerms, Code, Reason, Refusal, Standing, StandingTerms, State, checked_reason};
use keyturn_core::shared::entries;
use keyturn_record::Envelope;
use keyturn_store::{Stored, VerifiedAction, unavailable};
use serde_json::Value;
use unicode_normalization::UnicodeNormalization;

use super::eraser::{Eraser, is_full};
use super::order::Order;

/// Less would match nearly everything. Two Chinese characters are more.
const SHORTEST_BYTES: usize = 3;
/// Tools wrap JSON in a string of other JSON, as MCP's do.
const MAX_WRAPPINGS: usize = 4;

/// The ids of actions.
#[derive(Default)]
pub struct Matches {
    /// Erased, or in a dry run to be.
    pub finished: BTreeSet<String>,
    pub open: BTreeSet<String>,
    /// The text is in the idempotency key or the task's name, which are never erased.
    pub named: BTreeSet<String>,
    /// The ids of the standing approvals that hold it, and go on doing so until they end.
    pub standing: BTreeSet<String>,
    /// How many rows could not be read or verified.
    pub damaged: usize,
}

/// A text, whatever its case and spacing, and however its accents are composed.
struct Sought(String);

fn folded(text: &str) -> String {
    let letters: String = text.nfkc().flat_map(char::to_uppercase).flat_map(char::to_lowercase).collect();
    letters.split_whitespace().collect::<Vec<_>>().join(" ")
}

impl Sought {
    fn is_in(&self, text: &str) -> bool {
        self.is_within(text, MAX_WRAPPINGS)
    }

    fn is_within(&self, text: &str, wrappings: usize) -> bool {
        let unescaped =
            || percent_encoding::percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into_owned();
        let as_json =
            || serde_json::from_str(&loose_json::mend(text)).is_ok_and(|it| self.is_in_json(&it, wrappings - 1));
        folded(text).contains(&self.0)
            || (text.contains(['%', '+']) && folded(&unescaped()).contains(&self.0))
            || (wrappings > 0 && text.contains('\\') && as_json())
    }

    fn is_in_json(&self, value: &Value, wrappings: usize) -> bool {
        match value {
            Value::Array(items) => items.iter().any(|item| self.is_in_json(item, wrappings)),
            Value::Object(fields) => {
                fields.iter().any(|(name, item)| self.is_within(name, wrappings) || self.is_in_json(item, wrappings))
            }
            Value::Null | Value::Bool(_) => false,
            Value::String(_) | Value::Number(_) => self.is_within(&text_of(value), wrappings),
        }
    }

    /// Whether it is in what can be erased, and whether it is in a name.
    fn find_in(&self, stored: &Stored) -> Result<(bool, bool), Refusal> {
        let (action, document) = (&stored.action, stored.document()?);
        let events = keyturn_record::read_events(stored.record()).unwrap_or_default();
        // The rest of a standing approval is the gate's own names, and its values are among the arguments.
        let noted = |event: &Envelope| match event.read() {
            Ok(Some(Payload::Amended(it))) => AmendTerms::read(&it.signed).is_ok_and(|terms| self.is_in(&terms.note)),
            Ok(Some(Payload::StandingApplied(_))) => false,
            _ => event.words().is_some_and(|words| self.is_in(words)),
        };
        let is_in_notes = events.iter().filter(|event| event.words().is_some()).any(noted);
        let is_named = self.is_in(&document.key) || self.is_in(&document.task);
        if stored.erased_at.is_some() {
            return Ok((is_in_notes, is_named));
        }
        let result = action.result.as_ref();
        let is_in_result = result.is_some_and(|it| self.is_in(&String::from_utf8_lossy(it.output())))
            || result.and_then(|it| it.errors()).is_some_and(|errors| self.is_in(&errors));
        // The gate's own words would match every action. These two quote a rejection's note, or a brake's reason.
        let quotes =
            action.state() == State::Blocked && matches!(action.code, Code::ApprovalRejected | Code::BrakeEngaged);
        let quoted = quotes.then_some(action.message.as_str());
        let is_said = [&document.arguments, &document.context].into_iter().any(|it| self.is_in_json(it, MAX_WRAPPINGS))
            || document.target.as_deref().into_iter().chain(quoted).any(|text| self.is_in(text));
        let earlier = [
            action.facts.as_ref().and_then(|it| it.before.as_ref()),
            action.ruled.as_ref().and_then(|it| it.facts.as_ref()),
        ];
        let facts = earlier.into_iter().flatten().chain([action.fact_values()]).flat_map(|it| it.0.values());
        let is_in_facts = facts.flat_map(|fields| fields.values()).any(|value| self.is_in(&value.to_string()));
        Ok((is_in_notes || is_in_result || is_in_facts || is_said || is_named, is_named))
    }
}

impl Eraser {
    /// Erases each finished action that holds the text, with the finished ones of its chain.
    pub async fn erase_matching(&self, text: &str, reason: String, is_dry_run: bool) -> Result<Matches, Refusal> {
        let (sought, reason) = (Sought(folded(text.trim())), checked_reason(reason)?);
        if sought.0.len() < SHORTEST_BYTES {
            let detail = "so short a text would match nearly every action; give a whole name, address or number";
            return Err(Reason::RequestInvalid.because(detail));
        }
        if sought.is_in(&reason) {
            let detail =
                "the reason holds the text, and would keep it in the ledger for good; give another with --reason";
            return Err(Reason::RequestInvalid.because(detail));
        }
        let order = Order { takes_reason: &|words| sought.is_in(words), ..Order::new(None, &reason) };
        let (mut matches, mut batch, mut cursor) = (Matches::default(), Vec::new(), 0);
        loop {
            let page = self.store.history(cursor).await.map_err(unavailable)?;
            for row in page.items {
                let found = async {
                    let stored = Stored::decode(row, &self.gate_keys.all())?;
                    let (is_held, is_named) = sought.find_in(&stored)?;
                    matches.named.extend(is_named.then(|| stored.action.id.clone()));
                    if is_held && !matches.finished.contains(&stored.action.id) {
                        batch.extend(self.take_match(stored, &mut matches).await?.into_iter().filter(|_| !is_dry_run));
                    }
                    Ok::<_, Refusal>(())
                };
                match found.await {
                    Err(refusal) if refusal.reason == Reason::RecordInvalid => matches.damaged += 1,
                    found => found?,
                }
                if is_full(&batch) {
                    self.erase_batch(&mut batch, order).await?;
                }
            }
            let Some(next) = page.next else { break };
            cursor = next;
        }
        matches.standing = self.standing_with(&sought).await?;
        if !is_dry_run {
            self.erase_batch(&mut batch, order).await?;
            self.scrub().await?;
        }
        Ok(matches)
    }

    async fn standing_with(&self, sought: &Sought) -> Result<BTreeSet<String>, Refusal> {
        let (mut ids, mut after) = (BTreeSet::new(), String::new());
        loop {
            let rows = self.store.entries_under(entries::STANDING, &after, 100).await.map_err(unavailable)?;
            let Some((last, _)) = rows.last() else { return Ok(ids) };
            after.clone_from(last);
            let all = rows.iter().filter_map(|(_, value)| serde_json::from_str::<Vec<Standing>>(value).ok()).flatten();
            let holds_it = |it: &Standing| {
                StandingTerms::read(&it.signed).is_ok_and(|it| sought.is_in_json(&it.same.into(), MAX_WRAPPINGS))
            };
            ids.extend(all.filter(holds_it).map(|standing| standing.id));
        }
    }

    /// Gives the finished actions of its chain.
    async fn take_match(&self, stored: Stored, matches: &mut Matches) -> Result<Vec<VerifiedAction>, Refusal> {
        let mut finished = Vec::new();
        for member in self.chain_of(Arc::new(stored)).await? {
            if member.action.sealed {
                finished.push(self.repo.verify(member).await?);
            } else {
                matches.open.insert(member.action.id.clone());
            }
        }

        matches.finished.extend(finished.iter().map(|it| it.stored.action.id.clone()));
        Ok(finished)
    }
}
