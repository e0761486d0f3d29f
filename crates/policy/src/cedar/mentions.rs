//! Which attributes a rule names. Cedar's validator lets any name pass after `has`, and says nothing of gaps.

use serde_json::Value;

/// A path such as `context.args.amount`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mention {
    pub path: Vec<String>,
    /// Only `has` is asked of it, so its content does not matter.
    pub presence_only: bool,
}

impl Mention {
    /// Whether the rule's result could depend on the value at `gap`.
    pub fn touches(&self, gap: &[String]) -> bool {
        self.path.starts_with(gap) || (!self.presence_only && gap.starts_with(&self.path))
    }
}

/// `conditions` is from a rule in Cedar's JSON form.
pub fn collect(conditions: &Value) -> Vec<Mention> {
    let mut mentions = Vec::new();
    for condition in conditions.as_array().into_iter().flatten() {
        walk(&condition["body"], &mut mentions);
    }
    mentions
}

fn walk(expression: &Value, mentions: &mut Vec<Mention>) {
    if let Some(path) = path_of(expression) {
        return mentions.push(Mention { path, presence_only: false });
    }
    if let Some(path) = extended(&expression["has"]) {
        return mentions.push(Mention { path, presence_only: true });
    }
    match expression {
        Value::Object(parts) => parts.values().for_each(|part| walk(part, mentions)),
        Value::Array(parts) => parts.iter().for_each(|part| walk(part, mentions)),
        _ => {}
    }
}

fn path_of(expression: &Value) -> Option<Vec<String>> {
    expression["Var"].as_str().map(|variable| vec![variable.to_owned()]).or_else(|| extended(&expression["."]))
}

/// `access` is `{left, attr}`, where `attr` is one name or, after `has`, several.
fn extended(access: &Value) -> Option<Vec<String>> {
    let mut path = path_of(access.get("left")?)?;
    let names = access["attr"].as_array().map_or(std::slice::from_ref(&access["attr"]), Vec::as_slice);
    path.extend(names.iter().filter_map(Value::as_str).map(str::to_owned));
    Some(path)
}

/// A path, and a text that a rule compares it with or looks for in it.
pub type Comparison = (Vec<String>, String);

pub fn collect_comparisons(expression: &Value, found: &mut Vec<Comparison>) {
    for operator in ["==", "!=", "contains", "containsAny", "containsAll"] {
        let (left, right) = (&expression[operator]["left"], &expression[operator]["right"]);
        for (path, other) in
            [(left, right), (right, left)].into_iter().filter_map(|(one, other)| Some((path_of(one)?, other)))
        {
            let items = other["Set"].as_array().map_or(std::slice::from_ref(other), Vec::as_slice);
            found.extend(items.iter().filter_map(|item| Some((path.clone(), item["Value"].as_str()?.to_owned()))));
        }
    }
    match expression {
        Value::Object(parts) => parts.values().for_each(|part| collect_comparisons(part, found)),
        Value::Array(parts) => parts.iter().for_each(|part| collect_comparisons(part, found)),
        _ => {}
    }
}
