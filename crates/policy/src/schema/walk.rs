//! Ways through a JSON Schema.

use percent_encoding::percent_decode_str;
use serde_json::Value;

pub fn visit<'a>(node: &'a Value, look: &mut impl FnMut(&'a Value)) {
    look(node);
    node.as_array()
        .into_iter()
        .flatten()
        .chain(node.as_object().into_iter().flat_map(|map| map.values()))
        .for_each(|inner| visit(inner, look));
}

/// Follows a `$ref` within the same schema, by pointer or by anchor.
pub fn resolve<'a>(root: &'a Value, link: &str) -> Option<&'a Value> {
    let fragment = percent_decode_str(link.strip_prefix('#')?).decode_utf8().ok()?;
    let mut found = root.pointer(&fragment);
    if found.is_none() {
        self::visit(root, &mut |node| found = found.or(Some(node).filter(|node| node["$anchor"] == *fragment)));
    }
    found
}
