//! Estimates what it would take to list a value's schema errors.
//!
//! The validator copies the path into each error, and under a recursive choice it reports every branch at every level.
//! So a small value can take unbounded time and memory to explain, although it is quick to refuse.

use std::collections::BTreeMap;

use serde_json::Value;

use super::walk::visit;

/// Roughly bytes of errors.
const AFFORDABLE: f64 = 16e6;
const BYTES_PER_ERROR: usize = 200;

/// The factor by which the errors can multiply with each level of a value.
pub fn fan_out(schema: &Value) -> usize {
    let mut widest = 1;
    visit(schema, &mut |node| {
        widest = ["anyOf", "oneOf"]
            .iter()
            .filter_map(|choice| node[choice].as_array())
            .map(Vec::len)
            .fold(widest, usize::max);
    });
    if is_recursive(schema, "#", &mut BTreeMap::new()) { widest } else { 1 }
}

pub fn is_affordable(value: &Value, fan_out: usize) -> bool {
    estimate(value, 0, 1.0, fan_out as f64) <= AFFORDABLE
}

fn estimate(value: &Value, path_bytes: usize, copies: f64, fan_out: f64) -> f64 {
    // An array that holds objects is no level of its own: the choice is made once, for each object.
    let inner = |item: &Value, key_bytes| {
        let repeats = value.is_object() || item.is_array();
        estimate(item, path_bytes + key_bytes, if repeats { copies * fan_out } else { copies }, fan_out)
    };
    let items = value.as_array().into_iter().flatten().map(|item| inner(item, 4));
    let fields = value.as_object().into_iter().flatten().map(|(key, item)| inner(item, key.len()));
    copies * (path_bytes + BYTES_PER_ERROR) as f64 + items.chain(fields).sum::<f64>()
}

/// `seen` says of each link whether it is still being followed. A link that is no plain pointer counts as recursive.
fn is_recursive<'a>(root: &'a Value, link: &'a str, seen: &mut BTreeMap<&'a str, bool>) -> bool {
    if let Some(is_open) = seen.get(link) {
        return *is_open;
    }
    let Some(target) = super::walk::resolve(root, link) else { return true };
    let mut links = Vec::new();
    visit(target, &mut |node| {
        links.extend(["$ref", "$dynamicRef", "$recursiveRef"].iter().filter_map(|key| node[key].as_str()))
    });
    seen.insert(link, true);
    let found = links.into_iter().any(|link| is_recursive(root, link, seen));
    seen.insert(link, false);
    found
}
