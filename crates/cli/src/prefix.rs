//! The start of an id stands for the whole, where only one has it.

use anyhow::bail;

const NAMED: usize = 5;

/// `None` if no id begins so.
pub fn one_of(start: &str, ids: impl IntoIterator<Item = String>) -> anyhow::Result<Option<String>> {
    let mut found: Vec<_> = ids.into_iter().filter(|id| !start.is_empty() && id.starts_with(start)).collect();
    found.sort();
    found.dedup();
    if found.len() > 1 {
        bail!(
            "several ids begin with {start}, such as {}; give more of it",
            found[..found.len().min(NAMED)].join(", ")
        );
    }
    Ok(found.pop())
}
