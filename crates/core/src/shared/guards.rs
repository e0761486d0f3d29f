//! Lets a step be worked out before its transaction, on a guess of the shared state, and says whether the guess held.
//!
//! Most entries that a step reads are absent, or seldom change: the guess holds if they are as it had them. A *count*
//! changes with every action, so a step never reads one. It asks through a *guard*, such as "this much fits under that
//! limit", and the guess holds if the real count gives the same answer.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::entries::{is_count, is_worth_remembering};
use super::state::{Entry, Guards, SharedState, is_restriction};
use crate::model::Refusal;

/// All but a few are budgets, of some kilobytes at most.
const MOST_REMEMBERED: usize = 512;

/// What guesses are made from.
#[derive(Clone, Default)]
pub struct LastSeen {
    entries: BTreeMap<String, String>,
    /// With no entries: it has the secret, the brakes and the revocations.
    base: SharedState,
}

impl LastSeen {
    pub fn note(&mut self, real: &SharedState) {
        if self.entries.len() >= MOST_REMEMBERED {
            self.entries.clear();
        }
        for (key, value) in real.loaded.iter().filter(|(key, _)| is_worth_remembering(key)) {
            match value {
                Some(value) => self.entries.insert(key.clone(), value.clone()),
                None => self.entries.remove(key),
            };
        }
        self.base.secret.clone_from(&real.secret);
        self.base.restrictions = real.restrictions.clone().or(self.base.restrictions.take());
    }

    /// For a step that may read these entries.
    pub fn guess(&self, keys: &[String]) -> SharedState {
        let guessed = |counts: bool| {
            let keys = keys.iter().filter(|key| !is_restriction(key) && is_count(key) == counts);
            SharedState::new(keys.map(|key| (key.clone(), self.entries.get(key).cloned())))
        };
        SharedState {
            secret: self.base.secret.clone(),
            restrictions: self.base.restrictions.clone().filter(|_| keys.iter().any(|key| is_restriction(key))),
            guards: Some(Box::new(Guards { guessed_counts: guessed(true), asked: Vec::new() })),
            ..guessed(false)
        }
    }
}

impl SharedState {
    /// Asks about a count. `rule` gives its answer, and any new value. It may be run again, on another value.
    pub fn guard<T, Answer>(
        &mut self,
        entry: Entry<T>,
        rule: impl Fn(Option<T>) -> (Answer, Option<T>) + Send + Sync + 'static,
    ) -> Result<Answer, Refusal>
    where
        T: Clone + Serialize + DeserializeOwned + Send + Sync + 'static,
        Answer: Clone + PartialEq + Send + Sync + 'static,
    {
        let Some(guards) = self.guards.as_mut().filter(|_| !self.changed.contains_key(&entry.key)) else {
            return self.apply(&entry, &rule);
        };
        let answer = guards.guessed_counts.apply(&entry, &rule)?;
        let guessed = answer.clone();
        guards.asked.push(Arc::new(move |real| real.apply(&entry, &rule).is_ok_and(|answer| answer == guessed)));
        Ok(answer)
    }

    fn apply<T: Clone + Serialize + DeserializeOwned, Answer>(
        &mut self,
        entry: &Entry<T>,
        rule: &impl Fn(Option<T>) -> (Answer, Option<T>),
    ) -> Result<Answer, Refusal> {
        let (answer, changed) = rule(self.get(entry)?);
        changed.inspect(|value| self.set(entry.clone(), value));
        Ok(answer)
    }

    /// For a guess that a step has run on: the real state with that step's changes, if the step would be the same on it.
    pub fn confirmed_by(self, real: &Self) -> Option<Self> {
        let is_as_guessed = self.loaded.iter().all(|(key, value)| real.loaded.get(key) == Some(value));
        if !is_as_guessed || self.secret.is_some() != real.secret.is_some() || !self.has_the_restrictions_of(real) {
            return None;
        }
        let mut confirmed = real.clone();
        self.guards?.asked.iter().all(|guard| guard(&mut confirmed)).then(|| {
            confirmed.changed.extend(self.changed);
            confirmed
        })
    }

    /// The very same set, and no equal one: a brake that has come and gone may have been on at the step's time.
    fn has_the_restrictions_of(&self, real: &Self) -> bool {
        // Without the set, a step that reads any of them fails.
        let Some(guessed) = &self.restrictions else { return true };
        let mut by_name = real.loaded.iter().filter(|(key, _)| is_restriction(key));
        real.restrictions.as_ref().is_some_and(|set| Arc::ptr_eq(set, guessed))
            && by_name.all(|(key, value)| guessed.get(key) == value.as_ref())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shared::entry;

    const READS: [&str; 4] = ["brakes/t", "rules/in-force", "veto/v", "pending/t/a"];

    fn real(stored: &[(&str, &str)], set: &Arc<BTreeMap<String, String>>) -> SharedState {
        let absent = READS.map(|key| (key.to_owned(), None));
        let stored = stored.iter().map(|(key, value)| (key.to_string(), Some(value.to_string())));
        SharedState::new(absent.into_iter().chain(stored)).with_restrictions(Some(set.clone()))
    }

    fn guess_after(seen: &SharedState) -> SharedState {
        let mut last_seen = LastSeen::default();
        last_seen.note(seen);
        last_seen.guess(&READS.map(str::to_owned))
    }

    fn take_one_of_three(shared: &mut SharedState) -> bool {
        let take = |count: Option<u64>| count.unwrap_or(0).checked_add(1).filter(|count| *count <= 3);
        shared.guard(entry("pending/t/a".to_owned()), move |count| (take(count).is_some(), take(count))).unwrap()
    }

    #[test]
    fn a_guard_holds_on_any_count_that_gives_its_answer_and_changes_the_real_one() {
        let set = Arc::default();
        let mut guess = guess_after(&real(&[], &set));
        assert!(take_one_of_three(&mut guess) && take_one_of_three(&mut guess));
        guess.set(entry("veto/v".to_owned()), &7);
        let changes = guess.clone().confirmed_by(&real(&[("pending/t/a", "1")], &set)).unwrap().into_changes();
        let expected = [("pending/t/a", "3"), ("veto/v", "7")].map(|(key, value)| (key.into(), Some(value.into())));
        assert_eq!(changes, expected.into());
        assert!(guess.clone().confirmed_by(&real(&[("pending/t/a", "2")], &set)).is_none());
        assert!(guess.confirmed_by(&real(&[("pending/t/a", "damaged")], &set)).is_none());
    }

    #[test]
    fn a_guess_gives_neither_a_count_nor_an_entry_that_was_not_asked_for() {
        let guess = guess_after(&real(&[], &Arc::default()));
        let get = |key: &str| guess.get(&entry::<u64>(key.to_owned())).ok();
        assert_eq!([get("veto/v"), get("pending/t/a"), get("veto/other")], [Some(None), None, None]);
    }

    #[test]
    fn a_guess_fails_on_any_other_entry_and_on_brakes_that_have_come_and_gone() {
        let (set, rules) = (Arc::default(), ("rules/in-force", "1"));
        let holds = |real| guess_after(&self::real(&[rules], &set)).confirmed_by(&real).is_some();
        assert!(holds(real(&[rules], &set)));
        for other in [("rules/in-force", "2"), ("veto/v", "1"), ("brakes/t", "[]"), ("revoked/in-this-batch", "1")] {
            assert!(!holds(real(&[rules, other], &set)), "{other:?}");
        }
        assert!(!holds(real(&[rules], &Arc::default())));
        assert!(!holds(real(&[rules], &set).with_restrictions(None)));
    }
}
