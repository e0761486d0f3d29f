//! What this node guesses the shared state to be, and whether its guesses are good enough to be worth making.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{PoisonError, RwLock};

use keyturn_core::shared::{LastSeen, SharedState};

/// A wrong guess costs a whole step more. Each step pays off one, so at most one in this many is wasted.
const DEBT_OF_A_MISS: u32 = 16;
const MOST_DEBT_TO_GUESS: u32 = 4 * DEBT_OF_A_MISS;

#[derive(Default)]
pub struct Foresight {
    last_seen: RwLock<LastSeen>,
    debt: AtomicU32,
}

impl Foresight {
    pub(super) fn guess(&self, reads: &[String]) -> SharedState {
        self.last_seen.read().unwrap_or_else(PoisonError::into_inner).guess(reads)
    }

    /// Asked once for each deciding step.
    pub(super) fn is_worth_a_guess(&self) -> bool {
        let before = self.debt.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |debt| debt.checked_sub(1));
        before.unwrap_or(0) <= MOST_DEBT_TO_GUESS
    }

    pub(super) fn note_miss(&self, real: &SharedState) {
        self.debt.fetch_add(DEBT_OF_A_MISS, Ordering::Relaxed);
        self.last_seen.write().unwrap_or_else(PoisonError::into_inner).note(real);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn guesses_that_all_miss_become_rare_and_good_ones_go_on() {
        let foresight = Foresight::default();
        let guess_wrong = || foresight.is_worth_a_guess().then(|| foresight.note_miss(&SharedState::default()));
        assert_eq!((0..1600).filter_map(|_| guess_wrong()).count(), 104);
        assert!((0..100).map(|_| foresight.is_worth_a_guess()).skip(16).all(|is_worth| is_worth));
    }
}
