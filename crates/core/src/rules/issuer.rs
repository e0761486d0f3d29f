//! Whose signed receipts a tool needs.

use std::time::Duration;

use keyturn_base::keys::PublicKey;
use keyturn_base::named_enum;
use keyturn_base::text::wildcard_matches;

named_enum! {
    pub enum SignalKind {
        Anomaly = "anomaly",
        Authorization = "authorization",
        GoalIntegrity = "goal_integrity",
        TrustState = "trust_state",
    }
}

#[derive(Clone, Debug)]
pub struct Issuer {
    pub kind: SignalKind,
    pub key: PublicKey,
    pub tools: Vec<String>,
    pub max_age: Duration,
    /// The gate asks for its receipts. Otherwise the agent pushes them.
    pub is_fetched: bool,
}

impl Issuer {
    pub fn covers(&self, tool: &str) -> bool {
        self.tools.iter().any(|pattern| wildcard_matches(pattern, tool))
    }
}
