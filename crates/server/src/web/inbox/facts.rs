//! What the gate looked up, as rows.

use std::collections::BTreeSet;

use keyturn_base::marks::Mark;
use keyturn_config::Config;
use keyturn_core::model::{Action, FactValue, FactValues};
use keyturn_engine::evaluate::fact_label;

use super::folded::Folded;
use crate::wording;

pub struct FactRow {
    pub label: String,
    pub value: Folded,
    /// What the decision before was made on, where that differs.
    pub before: Option<Folded>,
    pub is_volatile: bool,
}

impl FactRow {
    pub fn marks(&self) -> impl Iterator<Item = Mark> {
        self.value.marks()
    }
}

pub fn fact_rows(action: &Action, config: &Config, zone: chrono_tz::Tz) -> Vec<FactRow> {
    let Some(facts) = &action.facts else { return Vec::new() };
    let volatile = config.directory.knowledge_of(&action.tool).facts.as_ref().map(|terms| &terms.volatile);
    let fields: BTreeSet<_> = facts.before.iter().chain([&facts.values]).flat_map(FactValues::names).collect();
    let shown = |value: Option<&FactValue>| Folded::new("", &wording::fact(value, zone));
    let row = |(fact, field): (&str, &str)| {
        let (value, before) = (facts.values.get(fact, field), facts.before.as_ref().map(|it| it.get(fact, field)));
        FactRow {
            label: fact_label(&action.tool, fact, field, config),
            value: shown(value),
            before: before.filter(|before| *before != value).map(shown),
            is_volatile: volatile.is_some_and(|it| it.contains(&(fact.to_owned(), field.to_owned()))),
        }
    };
    fields.into_iter().map(row).collect()
}
