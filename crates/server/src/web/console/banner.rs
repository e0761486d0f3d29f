//! Brakes in words: on the banner of every page, and in their list.

use std::cmp::Reverse;

use keyturn_base::text::excerpt;
use keyturn_base::time::Time;
use keyturn_core::shared::{Brake, BrakeOutcome, BrakeTerms};

use crate::web::common::{Chrome, Verbatim};

const SET_BY_RESTORE: &str = "keyturn:restore";
const SHORT_REASON_CHARS: usize = 100;

pub struct Banner {
    pub strongest: BrakeInWords,
    pub count: usize,
    pub is_recovering: bool,
    /// When the first of them ends by itself, which nothing announces.
    pub stale_at: Option<Time>,
}

pub struct BrakeInWords {
    pub id: String,
    pub title: Verbatim,
    pub set_by: String,
    pub set_at: Time,
    pub until: Option<Time>,
    pub short_reason: Verbatim,
    /// All of it, where the short one is cut.
    pub long_reason: Option<Verbatim>,
    pub is_from_restore: bool,
    /// What lifting it leads to.
    pub lifting: String,
}

impl Banner {
    pub fn of(chrome: &Chrome) -> Option<Self> {
        let brakes = &chrome.brakes;
        Some(Self {
            strongest: BrakeInWords::new(brakes.iter().min_by_key(|brake| rank(brake))?, brakes.len()),
            count: brakes.len(),
            is_recovering: brakes.iter().any(|brake| brake.set_by == SET_BY_RESTORE),
            stale_at: brakes.iter().filter_map(|brake| brake.terms.until).min(),
        })
    }
}

impl BrakeInWords {
    /// The strongest first.
    pub fn all(brakes: &[Brake]) -> Vec<Self> {
        let mut ranked: Vec<_> = brakes.iter().collect();
        ranked.sort_by_key(|brake| rank(brake));
        ranked.into_iter().map(|brake| Self::new(brake, brakes.len())).collect()
    }

    fn new(brake: &Brake, brakes_on: usize) -> Self {
        let terms = &brake.terms;
        let short_reason = excerpt(&terms.reason, SHORT_REASON_CHARS);
        let others = if brakes_on > 1 { " The other brakes stay on, and may cover the same actions." } else { "" };
        Self {
            id: brake.id.clone(),
            title: Verbatim::new(&title(terms)),
            set_by: if brake.set_by == SET_BY_RESTORE { "The gate".to_owned() } else { brake.set_by.clone() },
            set_at: brake.created_at,
            until: terms.until,
            long_reason: (short_reason != terms.reason).then(|| Verbatim::part(&terms.reason)),
            short_reason: Verbatim::part(&short_reason),
            is_from_restore: brake.set_by == SET_BY_RESTORE,
            lifting: format!("{}{others}", lifting(terms.outcome)),
        }
    }
}

/// Lowest for the brake that stops most: by its kind, then its width, then the newest.
fn rank(brake: &Brake) -> (u8, usize, Reverse<Time>) {
    let kind = match brake.terms.outcome {
        BrakeOutcome::Block => 0,
        BrakeOutcome::Hold => 1,
        BrakeOutcome::RequireApproval => 2,
    };
    (kind, limits(&brake.terms).len(), Reverse(brake.created_at))
}

fn limits(terms: &BrakeTerms) -> Vec<String> {
    let parts = [("agent", &terms.agent), ("tool", &terms.tool), ("task", &terms.task)];
    parts.iter().filter_map(|(part, name)| Some(format!("the {part} {}", name.as_ref()?))).collect()
}

pub fn scope(terms: &BrakeTerms) -> String {
    let limits = limits(terms);
    if limits.is_empty() { "everything".to_owned() } else { limits.join(" and ") }
}

fn title(terms: &BrakeTerms) -> String {
    let scope = scope(terms);
    match terms.outcome {
        BrakeOutcome::Block => format!("The kill switch is on for {scope}"),
        BrakeOutcome::Hold => format!("A hold is on for {scope}"),
        BrakeOutcome::RequireApproval => format!("A brake demands approval for {scope}"),
    }
}

fn lifting(outcome: BrakeOutcome) -> &'static str {
    match outcome {
        BrakeOutcome::Block => {
            "The actions that it holds are checked again, and sent if they pass. Those that it blocked stay blocked."
        }
        BrakeOutcome::Hold => "The actions that it holds are checked again, and sent if they pass.",
        BrakeOutcome::RequireApproval => {
            "New actions no longer need its approval. Those that already await approval go on waiting for their votes."
        }
    }
}
