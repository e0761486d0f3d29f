//! The kinds of action that may not move without an operator: finding and counting them.

use std::time::Duration;

use keyturn_core::model::{Refusal, State};
use keyturn_core::rules::Caller;
use keyturn_engine::Gate;
use keyturn_engine::actions::{MAX_COUNT, Tab};
use keyturn_store::{Filter, Page, Stored, clock};

use super::figure::Figure;

const NEAR_EXPIRY: Duration = Duration::from_secs(3600);
const COUNTED_AT_ONCE: usize = 500;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Alarm,
    In(State),
    /// Running, and failing to find out how it went.
    Unconfirmed,
    NearExpiry,
}

#[derive(Clone, Copy)]
pub struct Concern {
    kind: Kind,
    pub name: &'static str,
    pub title: &'static str,
    pub advice: &'static str,
}

/// The most urgent first.
pub const CONCERNS: [Concern; 7] = [
    Concern {
        kind: Kind::Alarm,
        name: "alarm",
        title: "Alarms",
        advice: "The tool shows an effect that these are said not to have had. Find out what made it, and acknowledge it.",
    },
    Concern {
        kind: Kind::In(State::InDoubt),
        name: "in_doubt",
        title: "In doubt",
        advice: "Look each up at the tool by its id, and say whether it happened.",
    },
    Concern {
        kind: Kind::In(State::Ready),
        name: "ready",
        title: "Held or retrying",
        advice: "This gate has not sent these. They go on when their brake is lifted, their tool answers or their turn comes.",
    },
    Concern {
        kind: Kind::In(State::AwaitingSignals),
        name: "awaiting_signals",
        title: "Awaiting facts or signals",
        advice: "Check the issuer, or the tool that is asked for the fact. Resume asks again now.",
    },
    Concern {
        kind: Kind::In(State::Deferred),
        name: "deferred",
        title: "Deferred",
        advice: "These wait for their route's window. Resume releases one now.",
    },
    Concern {
        kind: Kind::Unconfirmed,
        name: "executing",
        title: "Unconfirmed",
        advice: "These may have been sent, and the gate is still trying to find out. Resume may send one again.",
    },
    Concern {
        kind: Kind::NearExpiry,
        name: "awaiting_approval",
        title: "Near expiry",
        advice: "These expire within the hour, unless their approvers sign.",
    },
];

impl Concern {
    pub fn is_alarm(&self) -> bool {
        self.kind == Kind::Alarm
    }

    /// The oldest first, so that a new one joins at the end. It has `limit` or a few more, unless it is the last.
    pub async fn page(
        self,
        gate: &Gate,
        person: &Caller,
        cursor: Option<i64>,
        limit: usize,
    ) -> Result<Page<Stored>, Refusal> {
        let mut page = self.fetch(gate, person, cursor, limit).await?;
        while self.kind == Kind::Unconfirmed && page.items.len() < limit && page.next.is_some() {
            let more = self.fetch(gate, person, page.next, limit).await?;
            page.items.extend(more.items);
            page.next = more.next;
        }
        Ok(page)
    }

    pub async fn count(self, gate: &Gate, person: &Caller) -> Result<Figure, Refusal> {
        if matches!(self.kind, Kind::Alarm | Kind::In(_)) {
            return Ok(Figure::of(&gate.queries.count_by_state(person, &self.filter()).await?, &[]));
        }
        let (mut count, mut cursor) = (0, None);
        loop {
            let page = self.fetch(gate, person, cursor, COUNTED_AT_ONCE).await?;
            count += page.items.len() as i64;
            cursor = page.next;
            if cursor.is_none() || count >= MAX_COUNT {
                return Ok(Figure { count, is_whole: cursor.is_none() });
            }
        }
    }

    async fn fetch(
        self,
        gate: &Gate,
        person: &Caller,
        cursor: Option<i64>,
        limit: usize,
    ) -> Result<Page<Stored>, Refusal> {
        let filter = Filter { cursor, limit, ..self.filter() };
        if self.kind == Kind::NearExpiry {
            return gate.inboxes.waiting(person, Tab::Waiting, &filter).await;
        }
        let mut page = gate.queries.list(person, &filter).await?;
        if self.kind == Kind::Unconfirmed {
            page.items.retain(|stored| stored.action.run.as_ref().is_some_and(|run| run.failing_since.is_some()));
        }
        Ok(page)
    }

    fn filter(self) -> Filter {
        let oldest_first = Filter { oldest_first: true, ..Filter::default() };
        match self.kind {
            Kind::Alarm => Filter { alarm: true, unacknowledged: true, ..oldest_first },
            Kind::In(state) => Filter { state: Some(state), ..oldest_first },
            Kind::Unconfirmed => Filter { state: Some(State::Executing), ..oldest_first },
            Kind::NearExpiry => Filter { until: Some(clock::now() + NEAR_EXPIRY), ..Filter::default() },
        }
    }
}
