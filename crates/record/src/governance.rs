//! Provetrail's level 4: nothing ran unadmitted, and every claimed success names a check that passed.

use std::collections::HashSet;

use serde_json::Value;

use crate::envelope::Envelope;
use crate::failure::{Failure, require};

pub fn check(events: &[Envelope]) -> Result<(), Failure> {
    let ids = |kind: &'static str, key: &'static str, is_counted: fn(&Value) -> bool| -> HashSet<i64> {
        let counted = events.iter().filter(|event| event.kind == kind && is_counted(&event.payload));
        counted.filter_map(|event| id(&event.payload[key])).collect()
    };
    let refused = ids("dispatch.rejected", "call", |_| true);
    let passed = ids("check.recorded", "check", |payload| payload["passed"] == true);

    let mut admitted = HashSet::new();
    for event in events {
        let names = |key: &str, ids: &HashSet<i64>| id(&event.payload[key]).is_some_and(|id| ids.contains(&id));
        let checked = match event.kind.as_str() {
            "dispatch.start" => {
                admitted.extend(id(&event.payload["call"]));
                Ok(())
            }
            "dispatch.end" => {
                require(names("call", &admitted), "gov.unadmitted_action", "a call ended that was never admitted")
                    .and(require(!names("call", &refused), "gov.admission_denied_but_executed", "a refused call ran"))
            }
            "outcome.recorded" if event.payload["result"] == "success" => {
                require(names("check", &passed), "shallow.no_ground_truth", "a success names no check that passed")
            }
            _ => Ok(()),
        };
        checked.map_err(|failure| failure.within(format_args!("event {}", event.seq)))?;
    }
    Ok(())
}

/// The specification accepts a whole float, which is what a JSON store may have made of an id.
fn id(value: &Value) -> Option<i64> {
    value.as_i64().or_else(|| value.as_f64().filter(|number| number.fract() == 0.0).map(|number| number as i64))
}
