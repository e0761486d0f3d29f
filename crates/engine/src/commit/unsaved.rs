//! What tools have answered and the store has yet to take. A lease that ends meanwhile must not throw it away.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use keyturn_core::machine::Command;

#[derive(Default)]
pub struct UnsavedAnswers(Mutex<HashMap<String, (u32, Command)>>);

/// Lets go of the answer when it is dropped.
pub struct Hold<'a> {
    answers: &'a UnsavedAnswers,
    id: &'a str,
    attempt: u32,
}

impl UnsavedAnswers {
    /// `None` for any other command: a question can be asked again.
    pub fn hold<'a>(&'a self, id: &'a str, command: &Command) -> Option<Hold<'a>> {
        let Command::Answered { attempt, .. } = *command else { return None };
        self.lock().insert(id.to_owned(), (attempt, command.clone()));
        Some(Hold { answers: self, id, attempt })
    }

    pub fn of(&self, id: &str) -> Option<Command> {
        self.lock().get(id).map(|(_, command)| command.clone())
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<String, (u32, Command)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        let mut all = self.answers.lock();
        if all.get(self.id).is_some_and(|(attempt, _)| *attempt == self.attempt) {
            all.remove(self.id);
        }
    }
}
