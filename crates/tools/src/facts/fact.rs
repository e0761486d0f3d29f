//! The questions that a fact puts to its tool, and the reading of the answers.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use keyturn_base::text::suggest;
use keyturn_core::model::{Answer, FactValue, Miss};
use serde_json::{Value, json};

use super::field::Field;
use super::spec::FactSpec;
use crate::call::Call;
use crate::client::Setback;
use crate::expectation::{Expectation, reports_failure};
use crate::kinds::{Executor, Shown};
use crate::mcp::McpTool;
use crate::spec::{SpecError, Under};
use crate::template::{PathTemplate, Placeholder, RenderError, Scope, Tree, Values};

const MAX_ITEMS: usize = 32;
/// Of its values, which are stored with the action.
const MAX_BYTES: usize = 64 << 10;
const OWN_ARGUMENTS: &str = "args";

pub struct Fact {
    pub name: String,
    /// `None` where its fields read the action's own arguments.
    pub tool: Option<String>,
    arguments: Tree,
    /// The fact whose answer has the items, unless the arguments do.
    each: Option<(Option<String>, PathTemplate)>,
    absent_when: Expectation,
    pub is_optional: bool,
    pub is_shared: bool,
    /// Another fact has a lookup for each item of its answer.
    pub is_gone_through: bool,
    pub fields: BTreeMap<String, Field>,
}

/// Why there is no such fact.
pub enum Lack {
    /// There is nothing to find. That alone leaves an optional fact out.
    Nothing,
    Miss(Miss),
}

/// What a read tool makes of a question.
#[derive(PartialEq)]
pub enum Fit {
    Taken,
    /// An argument that it needs is not there.
    Incomplete,
    Wrong,
}

impl Fact {
    /// `scope` is that of a tool that needs it.
    pub fn parse(name: &str, spec: &FactSpec, scope: Scope<'_>) -> Result<Self, SpecError> {
        if spec.fields.is_empty() {
            return Err(SpecError::new("the fact would say nothing", "give it a field")).under("fields");
        }
        if spec.tool.is_none() && spec.arguments.is_some() {
            return Err(SpecError::new("there is no `tool` to take them", "name a read tool")).under("arguments");
        }
        let each = spec.each.as_ref().map(|each| {
            let known = || scope.facts.into_iter().flatten().map(|(name, _)| name.as_str()).chain([OWN_ARGUMENTS]);
            if !known().any(|known| known == each.from) {
                let message = format!("there is no fact `{}` for this tool", each.from);
                return Err(SpecError::new(message, suggest(&each.from, known()))).under("from");
            }
            let from = Some(each.from.clone()).filter(|from| from != OWN_ARGUMENTS);
            Ok((from, PathTemplate::parse(&each.path, scope).under("path")?))
        });
        let field = |(name, spec): (&String, _)| Ok((name.clone(), Field::parse(spec, scope).under(name)?));
        let (arguments, with_item) =
            (spec.arguments.clone().unwrap_or(json!({})), Scope { has_item: each.is_some(), ..scope });
        Ok(Self {
            name: name.to_owned(),
            tool: spec.tool.clone(),
            arguments: Tree::parse(&arguments, with_item).under("arguments")?,
            each: each.transpose().under("each")?,
            absent_when: Expectation::parse(&spec.absent_when, Scope::of(&Value::Null)).under("absent_when")?,
            is_optional: spec.optional,
            is_shared: spec.shared,
            is_gone_through: false,
            fields: spec.fields.iter().map(field).collect::<Result<_, _>>().under("fields")?,
        })
    }

    /// The facts that must be looked up before it.
    pub fn follows(&self) -> BTreeSet<&str> {
        let paths = self.fields.values().map(|field| &field.path).chain(self.each.iter().map(|(_, path)| path));
        let templates = self.arguments.templates().into_iter().chain(paths.map(PathTemplate::template));
        let named = templates.flat_map(|it| it.placeholders()).filter_map(Placeholder::fact).map(|(fact, _)| fact);
        named.chain(self.each.iter().filter_map(|(from, _)| from.as_deref())).collect()
    }

    /// What it looks at: each item, or else the action's arguments. `answers` are those of the facts before it.
    pub fn items<'a>(&self, values: Values<'a>, answers: &'a BTreeMap<String, Value>) -> Result<Vec<&'a Value>, Lack> {
        let Some((from, path)) = &self.each else { return Ok(vec![values.arguments]) };
        let source = from.as_ref().map_or(Some(values.arguments), |fact| answers.get(fact)).ok_or(Lack::Nothing)?;
        let items = path.query(source, values).map_err(|error| self.unasked(&error))?;
        if items.len() > MAX_ITEMS {
            return Err(self.invalid(&format!("it has more than {MAX_ITEMS} items to look up")));
        }
        Ok(items)
    }

    /// Its tool's arguments for one item.
    pub fn question(&self, item: &Value, values: Values<'_>, fit: impl Fn(&Value) -> Fit) -> Result<Value, Lack> {
        let values = Values { item: Some(item), ..values };
        let mut arguments = self.arguments.render(values).map_err(|error| self.unasked(&error))?;
        if fit(&arguments) == Fit::Taken {
            return Ok(arguments);
        }
        // Models write null for an argument that they leave out.
        arguments.as_object_mut().into_iter().for_each(|all| all.retain(|_, value| !value.is_null()));
        let is_left_out = || self.arguments.templates().iter().any(|template| template.lacks_an_argument(values));
        match fit(&arguments) {
            Fit::Taken => Ok(arguments),
            Fit::Incomplete if is_left_out() && self.each.is_none() => Err(Lack::Nothing),
            _ => Err(self.unfit()),
        }
    }

    /// `call` has the question as its arguments, and `values` are the action's.
    pub async fn ask(
        &self,
        asked: &Executor,
        call: Call<'_>,
        values: Values<'_>,
        timeout: Duration,
    ) -> Result<Value, Lack> {
        let answer = asked.send(None, call, timeout).await;
        let Some(reply) = answer.reply() else {
            let why = if answer == Answer::Changed {
                "its tool differs from its pin".to_owned()
            } else {
                Setback::from(answer).why
            };
            return Err(self.unavailable(&why));
        };
        let (shown, body) = (asked.shown(&answer, reply, call), reply.json().filter(|_| !reply.truncated));
        let is_absent = |body: &Value| self.absent_when.is_met_by(body, call.values()) == Ok(true);
        let is_refused = matches!(answer, Answer::Refused(_));
        // An MCP error may as well be an outage. That can send an action back, but must leave no fact out.
        let is_declared = asked.of_kind::<McpTool>().map_or(reply.status.is_some_and(|it| it < 300), |tool| {
            tool.clean_errors && !self.is_optional && self.absent_when.is_empty()
        });
        match (shown, body) {
            (Shown::Nothing | Shown::Refusal, _) => Err(Lack::Nothing),
            (Shown::Something | Shown::Failure | Shown::Rejection, Some(body)) if is_absent(&body) => {
                Err(Lack::Nothing)
            }
            (Shown::Failure, _) if is_refused && is_declared => Err(Lack::Nothing),
            (Shown::Something, _) if reply.status == Some(202) => Err(self.unavailable("its answer is not ready")),
            (Shown::Something, Some(body)) => self.check_whole(body, reply.has_more_pages, values),
            _ if reply.truncated => Err(self.unavailable("its answer was cut, or is larger than 1 MiB")),
            _ if matches!(answer, Answer::Accepted(_)) => Err(self.unavailable("its answer is not JSON")),
            _ => Err(self.unavailable(&Setback::from(answer).why)),
        }
    }

    /// An error under a 200, or one page of several, would give a count of 0 or a sum that is too small.
    fn check_whole(&self, body: Value, has_more_pages: bool, values: Values<'_>) -> Result<Value, Lack> {
        if reports_failure(&body) {
            let as_read = if self.each.is_some() { json!([body]) } else { body.clone() };
            let finds =
                |field: &Field| field.path.query(&as_read, values).is_ok_and(|it| it.iter().any(|it| !it.is_null()));
            if !self.fields.values().any(finds) {
                return Err(self.unavailable("it answered with an error"));
            }
        }
        let needs_all = self.is_gone_through || self.fields.values().any(|field| field.kind.takes_many());
        if (has_more_pages || body["has_more"] == true) && needs_all {
            return Err(self.invalid("its answer is one page of several"));
        }
        Ok(body)
    }

    /// The answers to its questions, as its fields and other facts read them.
    pub fn joined(&self, mut answers: Vec<Value>) -> Value {
        if self.each.is_some() { answers.into() } else { answers.pop().unwrap_or_default() }
    }

    pub fn read(&self, answer: &Value, values: Values<'_>) -> Result<BTreeMap<String, FactValue>, Lack> {
        let mut read = BTreeMap::new();
        for (name, field) in &self.fields {
            let matches = match field.path.query(answer, values) {
                Err(RenderError::Absent(_) | RenderError::NoResult) if field.is_optional => Vec::new(),
                found => found.map_err(|_| self.invalid(&format!("the path of its field {name} lacks a value")))?,
            };
            let value = field.read(&matches).map_err(|flaw| self.invalid(&format!("its field {name} {flaw}")))?;
            read.extend(value.map(|value| (name.clone(), value)));
        }
        if read.values().map(|value| value.to_string().len()).sum::<usize>() > MAX_BYTES {
            return Err(self.invalid("its values have more than 64 KiB"));
        }
        Ok(read)
    }

    /// `None` where it is simply left out.
    pub fn miss(&self, lack: Lack) -> Option<Miss> {
        match lack {
            Lack::Nothing if self.is_optional => None,
            Lack::Nothing => {
                Some(Miss::Missing(format!("The gate looked up the fact {}, and found nothing.", self.name)))
            }
            Lack::Miss(miss) => Some(miss),
        }
    }

    /// To leave an optional fact out would hide the items that were found.
    pub fn found_in_part(&self) -> Lack {
        Lack::Miss(Miss::Missing(format!(
            "The gate looked up the fact {}, and found only some of its items.",
            self.name
        )))
    }

    pub fn unavailable(&self, why: &str) -> Lack {
        Lack::Miss(Miss::Unavailable(format!("The fact {} could not be looked up: {why}.", self.name)))
    }

    fn invalid(&self, why: &str) -> Lack {
        Lack::Miss(Miss::Invalid(format!("The fact {} cannot be used: {why}.", self.name)))
    }

    /// An agent must not get past an optional fact by writing its name badly.
    fn unfit(&self) -> Lack {
        Lack::Miss(Miss::Missing(format!("The fact {} cannot be looked up with these arguments.", self.name)))
    }

    fn unasked(&self, error: &RenderError) -> Lack {
        if matches!(error, RenderError::Invalid(_)) { self.unfit() } else { Lack::Nothing }
    }
}
