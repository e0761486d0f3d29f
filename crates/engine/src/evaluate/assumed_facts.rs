//! Facts where nothing is looked up: in a test's case, a dry run or a replay.

use std::collections::BTreeMap;

use keyturn_base::text::suggest;
use keyturn_config::{Config, Tool};
use keyturn_core::model::{Document, FactValue, FactValues, Miss};
use keyturn_tools::facts::{Fact, Lack};
use keyturn_tools::template::{Placeholder, Values};
use serde_json::{Map, Value};

/// `given` has the fields of each fact, or null for one that is not found. The outer error is a mistake in it.
pub(super) fn typed(tool: &Tool, given: &Map<String, Value>) -> Result<Result<FactValues, Miss>, String> {
    let mut facts = FactValues::default();
    for (name, fields) in given {
        let known = || suggest(name, tool.facts.all().map(|fact| fact.name.as_str()));
        let fact = tool.facts.get(name).ok_or_else(|| format!("the tool has no fact `{name}`; {}", known()))?;
        match fields {
            Value::Object(fields) => drop(facts.0.insert(name.clone(), typed_fields(fact, fields)?)),
            Value::Null if fact.is_optional => {}
            Value::Null => return Ok(fact.miss(Lack::Nothing).map_or(Ok(facts), Err)),
            _ => return Err(format!("facts.{name} must be an object of its fields, or null")),
        }
    }
    Ok(Ok(facts))
}

fn typed_fields(fact: &Fact, given: &Map<String, Value>) -> Result<BTreeMap<String, FactValue>, String> {
    let typed = |(name, value): (&String, &Value)| {
        let known = || suggest(name, fact.fields.keys().map(String::as_str));
        let field = fact
            .fields
            .get(name)
            .ok_or_else(|| format!("the fact {} has no field `{name}`; {}", fact.name, known()))?;
        let unfit = || format!("facts.{}.{name} is not {}", fact.name, field.expected());
        Ok((name.clone(), field.given(value).ok_or_else(unfit)?))
    };
    given.iter().filter(|(_, value)| !value.is_null()).map(typed).collect()
}

/// Adds those that ask no tool, as far as they can be worked out.
pub(super) fn with_own(tool: &Tool, document: &Document, mut facts: FactValues) -> Result<FactValues, Miss> {
    let mut answers = BTreeMap::new();
    for fact in tool.facts.all().filter(|fact| fact.tool.is_none()) {
        let values = Values::with_facts(document, &facts);
        let answer = fact.items(values, &answers).map(|items| fact.joined(items.into_iter().cloned().collect()));
        let Some(answer) =
            answer.map(Some).or_else(|lack| if let Lack::Miss(miss) = lack { Err(miss) } else { Ok(None) })?
        else {
            continue;
        };
        match fact.read(&answer, values) {
            _ if facts.0.contains_key(&fact.name) => {}
            Ok(fields) => drop(facts.0.insert(fact.name.clone(), fields)),
            Err(lack) => fact.miss(lack).map_or(Ok(()), Err)?,
        }
        answers.insert(fact.name.clone(), answer);
    }
    Ok(facts)
}

/// The first field that a decision on this tool would read, and that is not among these.
/// Unless `were_all_sought`, one that is optional may be absent only because nobody looked.
pub(super) fn wanted(config: &Config, name: &str, facts: &FactValues, were_all_sought: bool) -> Option<String> {
    let tool = config.tools.get(name)?;
    let covers = |budget: &String| config.directory.budgets.get(budget).is_some_and(|it| it.covers(name));
    let templates = config.budget_templates.iter().filter(|(budget, _)| covers(budget));
    let mut charged_by: Vec<_> =
        templates.flat_map(|(_, it)| it.placeholders()).filter_map(Placeholder::fact).collect();
    charged_by.extend(tool.cost.fact.iter().map(|(fact, field)| (fact.as_str(), field.as_str())));
    tool.facts.all().find_map(|fact| {
        let is_left_out = !facts.0.contains_key(&fact.name);
        let (field, _) = fact.fields.iter().find(|(field, terms)| {
            let may_be_absent = were_all_sought && if is_left_out { fact.is_optional } else { terms.is_optional };
            let is_read =
                config.policy.names(name, &["facts", &fact.name, field]) || charged_by.contains(&(&fact.name, field));
            is_read && !may_be_absent && facts.get(&fact.name, field).is_none()
        })?;
        Some(format!("{}.{field}", fact.name))
    })
}
