//! The form for "this and ones like it", and the statement that it comes to.

use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use bigdecimal::BigDecimal;
use chrono_tz::Tz;
use keyturn_base::canonical::{self, text_of};
use keyturn_base::text::excerpt;
use keyturn_config::Config;
use keyturn_core::model::{Action, Document, Reason, StandingTerms, can_be_answered};
use keyturn_core::rules::Directory;
use keyturn_engine::evaluate::summary;
use keyturn_store::clock;
use serde::Deserialize;
use serde_json::{Value, json};

use super::arguments::title;
use super::standing_page::sentence;
use crate::app::App;
use crate::http::{PathId, Problem, body, read_signed};
use crate::web::common::{ScriptSession, Verbatim};
use crate::wording;

const USES: u32 = 5;
const HOUR: u64 = 3600;
const LIVES: [u64; 6] = [HOUR / 4, HOUR, 4 * HOUR, 8 * HOUR, 24 * HOUR, 7 * 24 * HOUR];
const ARGUMENTS_OFFERED: usize = 20;
const VALUE_CHARS: usize = 60;
/// Of the actions that wait.
const LISTED: usize = 20;

pub struct Offer {
    /// In seconds, each with its words.
    pub lives: Vec<(u64, String)>,
    pub life: u64,
    pub uses: u32,
    /// `None` for a tool whose calls all cost the same.
    pub cost: Option<String>,
    pub unit: Option<String>,
    pub arguments: Vec<Argument>,
}

pub struct Argument {
    pub name: String,
    pub label: String,
    pub value: Verbatim,
    /// One of a few fixed values, such as a currency, makes a call another kind of call.
    pub is_kept: bool,
}

/// The rule that asks this person now and takes a standing approval, with its longest life.
fn rule_for<'a>(person: &str, action: &'a Action, directory: &Directory) -> Option<(&'a str, Duration)> {
    let could_be_covered = action.is_ordinary() && action.asked_by().all(|rule| can_be_answered(rule));
    let mut asking = action.needs().filter(|need| could_be_covered && need.is_asked() && need.has_place_for(person));
    asking.find_map(|need| {
        let longest = directory.approvals.get(&need.rule.name)?.standing?;
        directory.may_approve(person, need, action).then_some((need.rule.name.as_str(), longest))
    })
}

impl Offer {
    pub fn new(person: &str, action: &Action, document: &Document, config: &Config) -> Option<Self> {
        let (longest, tool) =
            (rule_for(person, action, &config.directory)?.1.as_secs(), config.tools.get(&action.tool)?);
        let lives = LIVES.into_iter().filter(|life| *life < longest).chain([longest]);
        let cost = tool.cost.of(&document.arguments, action.fact_values()).filter(|_| tool.cost.varies());
        let schema = tool.schema.source();
        let argument = |(name, property): (&String, &Value)| Argument {
            name: name.clone(),
            label: title(schema, name),
            value: Verbatim::new(
                &document.arguments.get(name).map_or("(none)".to_owned(), |it| excerpt(&text_of(it), VALUE_CHARS)),
            ),
            is_kept: property["enum"].is_array() || property["type"] == "boolean",
        };
        Some(Self {
            lives: lives.map(|life| (life, in_words(life))).collect(),
            life: HOUR.min(longest),
            uses: USES,
            cost: cost.map(|cost| (cost * BigDecimal::from(USES)).normalized().to_plain_string()),
            unit: tool.cost_unit.clone(),
            arguments: schema["properties"]
                .as_object()
                .into_iter()
                .flatten()
                .take(ARGUMENTS_OFFERED)
                .map(argument)
                .collect(),
        })
    }
}

fn in_words(seconds: u64) -> String {
    let units = [(24 * HOUR, "day"), (HOUR, "hour"), (60, "minute")];
    let (length, unit) = units.into_iter().find(|(length, _)| seconds.is_multiple_of(*length)).unwrap_or((1, "second"));
    format!("{} {unit}{}", seconds / length, if seconds == length { "" } else { "s" })
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Form {
    is_for_any_task: bool,
    seconds: u64,
    uses: String,
    max_cost: String,
    same: Vec<String>,
    zone: String,
}

/// The gate writes the statement, since a browser's JSON would round a long number, and its clock may be wrong.
pub async fn draft(
    State(app): State<App>,
    ScriptSession(session): ScriptSession,
    PathId(id): PathId,
    body: Body,
) -> Result<Json<Value>, Problem> {
    let (form, person): (Form, _) = (body::typed(body).await?, &session.person);
    let (stored, config) = (app.gate.queries.action(person, &id).await?, app.gate.live.config());
    let (action, document) = (&stored.action, stored.document()?);
    let closed = || Reason::StandingRefused.because("This action no longer waits for you. Go back to see why.");
    let (approval, longest) = rule_for(person.name(), action, &config.directory)
        .filter(|_| action.state().is_stoppable())
        .ok_or_else(closed)?;
    let unfit = |detail: &str| Reason::RequestInvalid.because(detail);
    let max_uses = form
        .uses
        .parse()
        .ok()
        .filter(|uses| *uses > 0)
        .ok_or_else(|| unfit("Give a whole number of uses, 1 or more."))?;
    let max_cost = form.max_cost.parse::<f64>().ok().filter(|cost| *cost >= 0.0).and_then(serde_json::Number::from_f64);
    if max_cost.is_none() && !form.max_cost.is_empty() {
        return Err(unfit("Give an amount that is not negative, or none.").into());
    }
    let expires_at = clock::now() + Duration::from_secs(form.seconds).min(longest);
    let like_it = StandingTerms::like(
        &document,
        (person.name(), approval),
        action.asked_by().cloned().collect(),
        &form.same,
        expires_at,
    );
    let like_it = like_it.ok_or_else(closed)?;
    let terms =
        StandingTerms { task: like_it.task.clone().filter(|_| !form.is_for_any_task), max_uses, max_cost, ..like_it };
    let statement = canonical::to_string(&json!(terms));
    StandingTerms::check_size(&statement)?;

    let (mut waiting, more) = app.gate.standing.waiting_for(person, &terms, None).await?;
    waiting.retain(|other| other.action.id != action.id);
    let titles = waiting.iter().take(LISTED).filter_map(|it| Some(summary(&it.action, &it.document().ok()?, &config)));
    let until = wording::moment(expires_at, form.zone.parse().unwrap_or(Tz::UTC));
    Ok(Json(json!({
        "statement": statement,
        "sentence": format!("You approve this call, and after it {}, until {until}.", sentence(&terms, &config)),
        "waiting": titles.map(|title| wording::headline(&title)).collect::<Vec<_>>(),
        "has_more": more.is_some() || waiting.len() > LISTED,
    })))
}

pub async fn grant(
    State(app): State<App>,
    ScriptSession(session): ScriptSession,
    body: Body,
) -> Result<Json<Value>, Problem> {
    let (id, _) = app.gate.standing.grant(&session.person, read_signed(body).await?).await?;
    Ok(Json(json!({"id": id})))
}
