//! What a call's file says is so, beside the call.

use anyhow::anyhow;
use keyturn_engine::evaluate::Assumptions;
use serde_json::Value;

/// Leaves the submission as an agent would send it.
pub fn take_assumptions(call: &mut Value) -> anyhow::Result<Assumptions> {
    let Some(fields) = call.as_object_mut() else { return Ok(Assumptions::default()) };
    let own: Value = Assumptions::FIELDS
        .iter()
        .filter_map(|name| fields.remove_entry(*name))
        .collect::<serde_json::Map<_, _>>()
        .into();
    serde_path_to_error::deserialize(own).map_err(|error| anyhow!("{error}"))
}
