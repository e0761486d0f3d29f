//! A ledger that is not as the gate wrote it.

use keyturn_base::throttle::is_time_to_log;
use keyturn_core::model::{Reason, Refusal};

pub fn damaged(tenant: &str, how: &str) -> Refusal {
    if is_time_to_log(&format!("ledger {tenant}")) {
        tracing::error!(tenant, how, "a ledger is not as the gate wrote it");
    }
    Reason::RecordInvalid
        .because(format!("The ledger of {tenant} is not as the gate wrote it: {how}. Tell an operator."))
}
