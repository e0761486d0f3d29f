//! An account's entry. It is reset by being out of date, so a reset needs no running gate.

use std::time::Duration;

use bigdecimal::BigDecimal;
use keyturn_base::time::Time;
use serde::{Deserialize, Serialize};

/// Past this, the two that lie closest are joined. The earlier one then counts a little longer, and never shorter.
const MAX_SPANS: usize = 64;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Spending {
    pub spent: BigDecimal,
    /// The first charge of the period, which also tells one period from another.
    pub opened_at: Time,
    /// Under a sliding window: when `spent` was charged, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub spans: Vec<Span>,
    /// Where the account's name is keyed: the last action that drew on it, which has the value until it is erased.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_action: Option<String>,
}

/// The first and the last of some charges, in Unix milliseconds, and their sum.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Span(i64, i64, BigDecimal);

impl Spending {
    pub fn last_charged_at(&self) -> Time {
        self.spans.last().map_or(self.opened_at, |span| Time(span.1))
    }

    /// When the oldest charge leaves the window.
    pub fn eases_at(&self, window: Duration) -> Option<Time> {
        self.spans.first().map(|span| Time(span.1) + window)
    }

    pub(super) fn within(mut self, window: Duration, now: Time) -> Self {
        // The budget had no window when this was spent.
        if self.spans.is_empty() {
            self.spans.push(Span(self.opened_at.0, self.opened_at.0, self.spent.clone()));
        }
        self.spans.retain(|span| now < Time(span.1) + window);
        self.spent = self.spans.iter().map(|span| &span.2).sum();
        self
    }

    /// Gives the time by which `give_back` finds the charge.
    pub(crate) fn charge(&mut self, cost: &BigDecimal, is_sliding: bool, now: Time) -> Time {
        self.spent += cost;
        if !is_sliding {
            self.spans.clear();
            return self.opened_at;
        }
        let at = self.spans.last().map_or(now.0, |last| now.0.max(last.1));
        match self.spans.last_mut().filter(|last| last.1 == at) {
            Some(last) => last.2 += cost,
            None => self.spans.push(Span(at, at, cost.clone())),
        }
        let closest = (1..self.spans.len()).min_by_key(|later| self.spans[*later].1 - self.spans[later - 1].0);
        if let Some(later) = closest.filter(|_| self.spans.len() > MAX_SPANS) {
            let Span(from, _, earlier) = self.spans.remove(later - 1);
            self.spans[later - 1].0 = from;
            self.spans[later - 1].2 += earlier;
        }
        Time(at)
    }

    /// What was charged to a period that has ended, or has left the window, is credited to no other.
    pub(crate) fn give_back(&mut self, cost: &BigDecimal, at: Time) {
        let is_in_period = self.spans.is_empty() && self.opened_at == at;
        let span = self.spans.iter_mut().find(|span| (span.0..=span.1).contains(&at.0));
        if is_in_period || span.map(|span| span.2 -= cost).is_some() {
            self.spent -= cost;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_forgets_no_charge_early_and_stays_small() {
        let (window, one) = (Duration::from_secs(1000), BigDecimal::from(1));
        let mut spending = Spending::default();
        for second in 1..5000 {
            spending = spending.within(window, Time(second * 1000));
            spending.charge(&one, true, Time(second * 1000));
            let exact = BigDecimal::from(second.min(1000));
            assert!(spending.spent >= exact && spending.spent <= exact + 32 && spending.spans.len() <= MAX_SPANS);
        }
        let before = spending.spent.clone();
        spending.give_back(&one, Time(1000));
        assert_eq!(spending.spent, before, "that charge has left the window");
        spending.give_back(&one, Time(4_500_000));
        assert_eq!(spending.within(window, Time(4_999_000)).spent, before - one);
    }
}
