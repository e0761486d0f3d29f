//! What a search finds: the actions in which every one of its words occurs, in any case.

mod sieve;
mod words;

use keyturn_base::canonical::text_of;
use keyturn_config::Config;
use keyturn_core::model::{Document, Reason, Refusal};
use keyturn_store::{Candidate, Filter, Sought};
use serde_json::Value;

use self::sieve::Sieve;
use self::words::{SHORTEST_ID_PREFIX, begins_id, fold, is_hexadecimal};
use crate::evaluate::summary_without_facts;
use crate::runtime::sparing_others;

const MAX_CHARS: usize = 1000;

pub(crate) struct Query<'a> {
    words: Vec<String>,
    sieve: Sieve<'a>,
    config: &'a Config,
}

impl<'a> Query<'a> {
    /// `None` where the filter has no word to search for.
    pub fn of(filter: &Filter, config: &'a Config) -> Result<Option<Self>, Refusal> {
        let text = filter.search.as_deref().unwrap_or_default();
        if text.chars().count() > MAX_CHARS {
            let detail = format!("A search has {MAX_CHARS} characters at most. Use a few of its words.");
            return Err(Reason::RequestInvalid.because(detail));
        }
        // A sentence that is copied from a message has these marks around its values.
        let text = fold(&text.replace(['\u{2066}', '\u{2067}', '\u{2068}', '\u{2069}'], ""));
        let words: Vec<String> = text.split_whitespace().map(str::to_owned).collect();
        if words.is_empty() {
            return Ok(None);
        }
        Ok(Some(Self { sieve: Sieve::new(&words, config), words, config }))
    }

    fn is_found_in(&self, candidate: &Candidate) -> bool {
        let Some(document) = Document::from_bytes(candidate.document.clone()) else { return false };
        let mut text = format!("{} {} {}", document.tool, document.agent, document.task);
        add_values(&document.arguments, &mut text);
        let text = fold(&text);
        let is_missing = |word: &str| !text.contains(word) && !begins_id(word, &candidate.id);
        let missing: Vec<&str> = self.words.iter().map(String::as_str).filter(|word| is_missing(word)).collect();
        if missing.is_empty() {
            return true;
        }
        let sentence = fold(&summary_without_facts(&document, self.config).plain());
        missing.into_iter().all(|word| sentence.contains(word))
    }
}

impl Sought for Query<'_> {
    fn id_prefix(&self) -> Option<&str> {
        match self.words.as_slice() {
            [word] if word.len() >= SHORTEST_ID_PREFIX && is_hexadecimal(word) => Some(word.as_str()),
            _ => None,
        }
    }

    fn matches(&self, candidate: &Candidate) -> bool {
        sparing_others(candidate.document.len(), || self.sieve.lets_through(candidate) && self.is_found_in(candidate))
    }
}

fn add_values(value: &Value, text: &mut String) {
    match value {
        Value::Null => {}
        Value::Array(items) => items.iter().for_each(|item| add_values(item, text)),
        Value::Object(object) => object.values().for_each(|item| add_values(item, text)),
        _ => {
            text.push(' ');
            text.push_str(&text_of(value));
        }
    }
}
