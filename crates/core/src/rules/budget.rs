//! Budgets, in exact decimals.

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
    }
}

#[derive(Clone, Debug)]
pub struct Budget {
    pub tools: Vec<String>,
    pub limit: BigDecimal,
    pub per: Per,
    pub resets: Option<Crontab>,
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
