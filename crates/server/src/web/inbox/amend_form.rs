//! The form in which an approver changes arguments, and the statement that it comes to.

use std::collections::BTreeMap;

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use keyturn_base::canonical::{self, text_of};
use keyturn_base::digest::Digest;
use keyturn_config::Tool;
use keyturn_core::model::{AmendTerms, AmendType, Reason, Refusal};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::arguments::title;
use crate::app::App;
use crate::http::{PathId, Problem, body, read_signed};
use crate::web::common::ScriptSession;
use crate::wording::set_apart;

const LINE_CHARS: usize = 60;

pub struct Editable {
    pub name: String,
    pub label: String,
    pub control: Control,
    /// The text itself in a `Line` or a `Text`, and else JSON. Nothing stands for no value.
    pub value: String,
}

pub enum Control {
    /// Each value, with its words.
    Choice(Vec<(String, String)>),
    Number {
        step: &'static str,
        min: Option<String>,
        max: Option<String>,
    },
    /// With the input's type.
    Line(&'static str),
    Text,
    Json,
}

impl Editable {
    pub fn all(tool: &Tool, arguments: &Value) -> Vec<Self> {
        let schema = tool.schema.source();
        let one = |name: &String| {
            let is_required = schema["required"].as_array().is_some_and(|all| all.contains(&json!(name)));
            let control = Control::of(&schema["properties"][name], &arguments[name], is_required);
            let value = match (&arguments[name], &control) {
                (Value::Null, _) => String::new(),
                (value, Control::Line(_) | Control::Text) => text_of(value).into_owned(),
                (value, Control::Json) => format!("{value:#}"),
                (value, _) => canonical::to_string(value),
            };
            Self { name: name.clone(), label: title(schema, name), control, value }
        };
        tool.terms.amendable.iter().map(one).collect()
    }

    fn read(&self, typed: &str) -> Result<Value, Refusal> {
        match self.control {
            Control::Line(_) | Control::Text => Ok(typed.into()),
            _ if typed.trim().is_empty() => Ok(Value::Null),
            _ => canonical::parse(typed.as_bytes())
                .map_err(|error| Reason::AmendInvalid.because(format!("{} cannot be read: {error}.", self.label))),
        }
    }
}

impl Control {
    fn of(schema: &Value, value: &Value, is_required: bool) -> Self {
        let kinds = schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
        let kinds: Vec<_> = kinds.iter().filter_map(Value::as_str).filter(|kind| *kind != "null").collect();
        let choice = |values: &[Value]| {
            let left_out = (!is_required).then(|| (String::new(), "(left out)".to_owned()));
            let given =
                values.iter().filter(|it| !it.is_null()).map(|it| (canonical::to_string(it), text_of(it).into_owned()));
            Self::Choice(left_out.into_iter().chain(given).collect())
        };
        let bound = |name: &str| schema[name].as_number().map(ToString::to_string);
        let is_long = |text: &str| text.contains(char::is_control) || text.chars().count() > LINE_CHARS;
        // A schema that is given by reference has no type here, so the value tells.
        match (schema["enum"].as_array(), &kinds[..], value) {
            (Some(values), ..) => choice(values),
            (_, ["boolean"], _) | (_, [], Value::Bool(_)) => choice(&[true.into(), false.into()]),
            (_, ["integer" | "number"], _) | (_, [], Value::Number(_)) => Self::Number {
                step: if kinds == ["integer"] { "1" } else { "any" },
                min: bound("minimum"),
                max: bound("maximum"),
            },
            (_, ["string"] | [], Value::String(text)) if is_long(text) => Self::Text,
            (_, ["string"], _) | (_, [], Value::String(_)) => Self::Line(match schema["format"].as_str() {
                Some("date") if value.as_str().is_none_or(|it| it.parse::<chrono::NaiveDate>().is_ok()) => "date",
                _ => "text",
            }),
            _ => Self::Json,
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Form {
    /// These three are those of the page that was read.
    action: Digest,
    decision: Digest,
    expires_at: String,
    note: String,
    /// Of the fields that were touched.
    typed: BTreeMap<String, String>,
}

/// The gate writes the statement, since a browser's JSON would round a long number.
pub async fn draft(
    State(app): State<App>,
    ScriptSession(session): ScriptSession,
    PathId(id): PathId,
    body: Body,
) -> Result<Json<Value>, Problem> {
    let Form { action, decision, expires_at, note, typed } = body::typed(body).await?;
    let (document, config) = (app.gate.queries.action(&session.person, &id).await?.document()?, app.gate.live.config());
    let fields =
        config.tools.get(&document.tool).map(|tool| Editable::all(tool, &document.arguments)).unwrap_or_default();
    let touched = fields.iter().filter_map(|field| Some((field, typed.get(&field.name)?)));
    let changes = touched
        .map(|(field, text)| Ok((field.name.clone(), field.read(text)?)))
        .collect::<Result<Map<_, _>, Refusal>>()?;
    let shown = |value: Option<String>| value.map_or("(none)".to_owned(), |value| set_apart(&value));
    let lines = app.gate.commands.try_changes(&session.person, &id, &changes).await?.into_iter().map(|change| {
        let label = fields.iter().find(|field| field.name == change.argument).map(|field| &field.label);
        json!({"label": label, "before": shown(change.before), "after": shown(change.after)})
    });
    let (deployment, person) = (document.deployment.clone(), session.person.name().to_owned());
    let terms = AmendTerms { kind: AmendType::V1, deployment, person, action, decision, changes, note, expires_at };
    Ok(Json(json!({"statement": canonical::to_string(&json!(terms)), "changes": lines.collect::<Vec<_>>()})))
}

pub async fn amend(
    State(app): State<App>,
    ScriptSession(session): ScriptSession,
    PathId(id): PathId,
    body: Body,
) -> Result<Json<Value>, Problem> {
    let successor = app.gate.commands.amend(&session.person, &id, read_signed(body).await?).await?;
    Ok(Json(json!({"successor": successor.action.id})))
}
