//! Budgets, in exact decimals.

use std::time::Duration;

use bigdecimal::{BigDecimal, Signed};
use keyturn_base::crontab::Crontab;
use keyturn_base::text::wildcard_matches;
use keyturn_base::{canonical, named_enum};
use serde_json::Value;

named_enum! {
    pub enum Per {
        Agent = "agent",
        Task = "task",
        Tenant = "tenant",
        /// Each value that a template gives.
        Value = "value",
    }
}

#[derive(Clone, Debug)]
pub struct Budget {
    pub tools: Vec<String>,
    pub limit: BigDecimal,
    pub per: Per,
    pub resets: Option<Crontab>,
    /// In place of `resets`: a charge counts for this long.
    pub window: Option<Duration>,
    /// The rule that an action past the limit needs. Without one it is blocked.
    pub approval: Option<String>,
}

impl Budget {
    pub fn covers(&self, tool: &str) -> bool {
        self.tools.iter().any(|pattern| wildcard_matches(pattern, tool))
    }
}

/// A JSON number that is not negative, as exactly the decimal that it is written as.
pub fn amount(value: &Value) -> Option<BigDecimal> {
    let number = value.is_number().then(|| canonical::to_string(value).parse::<BigDecimal>().ok())?;
    number.filter(|number| !number.is_negative())
}
