//! A seeded simulation. The state machine and the record are the real ones. The store, the nodes around the machine, the
//! network, the clocks, the tool and the people are models, and every choice among them comes from the seed.
//!
//! `KEYTURN_SEEDS=0..1000000` runs other seeds than the quick set, and `KEYTURN_SEEDS=17` prints one history.
#![cfg(test)]

mod account;
mod approvers;
mod audit;
mod database;
mod ending;
mod faults;
mod guesses;
mod history;
mod lookups;
mod node;
mod people;
mod quorums;
mod restores;
mod rules;
mod task;
mod tool;

use keyturn_core::events::Kind;
use std::collections::BTreeMap;
use std::ops::Range;

use self::history::History;

const QUICK: Range<u64> = 0..1500;

/// What the histories must come across, or they prove little.
const MUST_MEET: &[&str] = &[
    "crash",
    "guess held",
    "guess held with a charge",
    "guess failed",
    "freeze",
    "restore",
    "effect.looked_up",
    "action.settled",
    "restore.checking",
    "clock jump",
    "commit failed",
    "commit answer lost",
    "conflict",
    "message doubled",
    "late request",
    "gate.stale",
    "vote.signature",
    "vote.ineligible",
    "vote.mismatch",
    "vote.lapsed",
    "quorum.met",
    "fence.renewed",
    "action.in_doubt",
    "action.resolved",
    "action.superseded",
    "signal.received",
    "alarm after absent",
    "record verified",
    "effect.done",
    "tool.refused",
    "tool.unreachable",
    "action.cancelled",
    "action.expired",
    "approval.rejected",
    "brake.engaged",
    "brake.holding",
    "budget.exceeded",
    "effect.in_progress",
    "world changed",
    "facts.found",
    "fact.busy",
    "fact.unavailable",
    "fact.missing",
    "policy.resample",
    "votes voided",
    "vote.early",
    "armed in stages",
    "armed by standing",
    "armed as amended",
    "standing.lapsed",
    "standing revoked",
    "policy.denied",
    "policy.error",
    "tool.changed",
];

fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("KEYTURN_SEEDS") else { return QUICK };
    let number = |text: &str| text.parse::<u64>().expect("KEYTURN_SEEDS is a number, or a range such as 0..1000");
    text.split_once("..").map_or_else(|| number(&text)..number(&text) + 1, |(from, to)| number(from)..number(to))
}

#[test]
fn every_history_keeps_the_promises_and_settles() {
    let (seeds, mut met) = (seeds(), BTreeMap::<_, u64>::new());
    let count = seeds.end - seeds.start;
    for seed in seeds {
        let mut history = History::new(seed, count == 1);
        let verdict = history.run();
        history.trace.iter().flatten().for_each(|line| println!("{line}"));
        if let Err(breach) = verdict {
            panic!("{breach}. Replay it with KEYTURN_SEEDS={seed}");
        }
        history.met.into_iter().for_each(|(what, times)| *met.entry(what).or_default() += times);
    }
    println!("{count} histories, and no promise broken. They met: {met:?}");
    let missed: Vec<_> = MUST_MEET.iter().filter(|what| !met.contains_key(*what)).collect();
    assert!(count < QUICK.end || missed.is_empty(), "no history met {missed:?}");
}

#[test]
fn the_record_verifies_of_an_action_that_fell_in_doubt_before_it_was_looked_up() {
    let mut history = History::new(11904, false);
    history.run().unwrap();
    let is_such = |record: &database::Record| {
        let has = |kind| record.events.iter().any(|event| event.kind() == kind);
        has(Kind::InDoubt) && has(Kind::Checked) && !has(Kind::LookedUp) && !has(Kind::DispatchStart)
    };
    assert!(history.database.signs && history.database.records.values().any(is_such), "this seed no longer has one");
}

#[test]
fn a_seed_replays_its_history() {
    let trace = |seed| {
        let mut history = History::new(seed, true);
        let _ = history.run();
        history.trace
    };
    for seed in 0..10 {
        assert_eq!(trace(seed), trace(seed));
        assert_ne!(trace(seed), trace(seed + 1));
    }
}
