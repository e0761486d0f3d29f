//! The facts that a tool's actions need, in the order in which they can be looked up.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use keyturn_base::digest::Digest;
use keyturn_base::text::{closest, wildcard_matches};
use keyturn_core::model::EffectClass;
use keyturn_core::rules::FactTerms;
use keyturn_policy::Shape;
use keyturn_tools::facts::{Fact, FactSpec, FieldKind};
use keyturn_tools::template::{FactNames, Scope};
use serde_json::{Value, json};

use crate::error::ConfigError;
use crate::file::File;
use crate::source::Source;

#[derive(Default)]
pub struct ToolFacts {
    /// Those of one wave follow only facts of earlier waves.
    pub waves: Vec<Vec<Fact>>,
    pub(crate) names: FactNames,
}

fn needed_by<'a>(tool: &'a str, file: &'a File) -> impl Iterator<Item = (&'a String, &'a FactSpec)> {
    file.facts.iter().filter(move |(_, spec)| spec.tools.iter().any(|pattern| wildcard_matches(pattern, tool)))
}

/// A placeholder and a Cedar rule must both be able to name it.
pub fn check_word(keys: &[&str], name: &str, source: &Source) -> Result<(), ConfigError> {
    if (1..=64).contains(&name.len()) && name.chars().all(|it| it.is_alphanumeric() || "_-".contains(it)) {
        return Ok(());
    }
    Err(source.at(keys).error(format!("{name:?} cannot be a name"), "use up to 64 letters, digits, _ and -"))
}

/// All that can be said of a table without the tools that need it.
pub fn check_table(name: &str, spec: &FactSpec, file: &File, source: &Source) -> Result<(), ConfigError> {
    let at = |key| source.at(&["facts", name, key]);
    check_word(&["facts", name], name, source)?;
    spec.fields.keys().try_for_each(|field| check_word(&["facts", name, "fields", field], field, source))?;
    if name == "args" {
        return Err(source.at(&["facts", name]).error("this name stands for the arguments", "choose another"));
    }
    if spec.tools.is_empty() {
        return Err(at("tools").error("no action would need it", "list the tools whose actions do"));
    }
    let Some(tool) = &spec.tool else { return Ok(()) };
    let asked = source.find(&["facts", name, "tool"], "tools", &file.tools, tool)?;
    if asked.effect != Some(EffectClass::Read) || asked.run.is_some() {
        let help = "name one whose effect is \"read\", and that the gate itself runs";
        return Err(at("tool").error(format!("`{tool}` cannot be called for a fact"), help));
    }
    Ok(())
}

/// A lookup that its tool's schema could never take would send every action back.
pub fn check_arguments(name: &str, spec: &FactSpec, schema: &Value, source: &Source) -> Result<(), ConfigError> {
    let (place, none) = (source.at(&["facts", name, "arguments"]), json!({}));
    let given = match spec.arguments.as_ref().unwrap_or(&none) {
        Value::Object(given) => given,
        Value::String(_) => return Ok(()),
        _ => return Err(place.error("it is not a table", "write it like { id = \"{args.order_id}\" }")),
    };
    let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let declared = || schema["properties"].as_object().into_iter().flatten().map(|(key, _)| key.as_str());
    for stray in given.keys().filter(|key| declared().all(|known| known != *key)) {
        if let Some(meant) = closest(stray, declared().filter(|known| !given.contains_key(*known))) {
            return Err(place.error(format!("its tool has no argument `{stray}`"), format!("did you mean `{meant}`?")));
        }
    }
    required.into_iter().find(|key| !given.contains_key(*key)).map_or(Ok(()), |lacking| {
        Err(place.error(format!("its tool needs the argument `{lacking}`"), format!("add `{lacking} = …`")))
    })
}

impl ToolFacts {
    pub(crate) fn read(tool: &str, schema: &Value, file: &File, source: &Source) -> Result<Self, ConfigError> {
        let names = needed_by(tool, file).map(|(name, spec)| (name.clone(), spec.fields.keys().cloned().collect()));
        let mut facts = Self { waves: Vec::new(), names: names.collect() };
        let parse = |(name, spec): (&String, _)| {
            Fact::parse(name, spec, facts.scope(schema)).map_err(|error| {
                let keys: Vec<_> = ["facts", name].into_iter().chain(error.keys.iter().map(String::as_str)).collect();
                source.at(&keys).error(format!("for {tool}, {}", error.message), error.help)
            })
        };
        let mut left = needed_by(tool, file).map(parse).collect::<Result<Vec<_>, _>>()?;
        let lists: BTreeSet<_> =
            needed_by(tool, file).filter_map(|(_, spec)| Some(&spec.each.as_ref()?.from)).collect();
        left.iter_mut().for_each(|fact| fact.is_gone_through = lists.contains(&fact.name));
        while let Some(first) = left.first().map(|fact| fact.name.clone()) {
            let waiting: BTreeSet<_> = left.iter().map(|fact| fact.name.clone()).collect();
            let wave: Vec<_> =
                left.extract_if(.., |fact| fact.follows().iter().all(|it| !waiting.contains(*it))).collect();
            if wave.is_empty() {
                let message =
                    format!("these facts wait for each other in a circle: {}", Vec::from_iter(waiting).join(", "));
                return Err(source.at(&["facts", &first]).error(message, "look one of them up by the arguments alone"));
            }
            facts.waves.push(wave);
        }
        Ok(facts)
    }

    pub fn all(&self) -> impl Iterator<Item = &Fact> {
        self.waves.iter().flatten()
    }

    pub fn get(&self, name: &str) -> Option<&Fact> {
        self.all().find(|fact| fact.name == name)
    }

    /// For a template that may use them.
    pub(crate) fn scope<'a>(&'a self, schema: &'a Value) -> Scope<'a> {
        Scope { facts: Some(&self.names), ..Scope::of(schema) }
    }

    /// What policy may name.
    pub(crate) fn shape(&self) -> Shape {
        let entry = |shape, is_optional: bool| keyturn_policy::Field { shape, required: !is_optional };
        let of_fact = |fact: &Fact| {
            let fields = fact.fields.iter().map(|(name, it)| (name.clone(), entry(shape_of(it.kind), it.is_optional)));
            (fact.name.clone(), entry(Shape::Record(fields.collect()), fact.is_optional))
        };
        Shape::Record(self.all().map(of_fact).collect())
    }

    pub(crate) fn terms(&self, tool: &str, hold_the_cost: bool, file: &File) -> Option<FactTerms> {
        let timeout_of = |fact: &Fact| Some(file.tools.get(fact.tool.as_ref()?)?.timeout.0);
        let fields = self.all().flat_map(|fact| fact.fields.iter().map(move |(name, field)| (fact, name, field)));
        (!self.waves.is_empty()).then(|| FactTerms {
            defined_by: Digest::of_json(&json!(needed_by(tool, file).collect::<BTreeMap<_, _>>())),
            volatile: fields
                .filter(|it| it.2.is_volatile)
                .map(|(fact, name, _)| (fact.name.clone(), name.clone()))
                .collect(),
            // A lookup may wait as long for a slot as for its answer.
            timeout: self.waves.iter().filter_map(|wave| wave.iter().filter_map(timeout_of).max()).sum::<Duration>()
                * 2,
            hold_the_cost,
        })
    }
}

fn shape_of(kind: FieldKind) -> Shape {
    match kind {
        FieldKind::String => Shape::Text,
        FieldKind::Boolean => Shape::Boolean,
        FieldKind::Integer | FieldKind::Count => Shape::Long,
        FieldKind::Number | FieldKind::Sum | FieldKind::Min | FieldKind::Max => Shape::Decimal,
        FieldKind::Time => Shape::Time,
        FieldKind::Strings => Shape::Set(Box::new(Shape::Text)),
    }
}
