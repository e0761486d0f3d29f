//! Judges what a tool shows of an effect.

mod listing;
mod lookup;

use std::time::Duration;

use keyturn_core::model::{ArgumentError, Finding, Reading, Reply};
use keyturn_core::rules::Readback;
use serde_json::Value;

use self::lookup::Lookup;
use crate::call::Call;
use crate::expectation::{Expectation, reports_failure};
use crate::kinds::{Executor, Shown};
use crate::spec::{ReadbackSpec, SpecError, Under};
use crate::template::{PathTemplate, RenderError, Scope, Source, Values, list_of};

pub struct ReadbackTemplate {
    lookup: Lookup,
    select: Option<Selection>,
    expect: Expectation,
    gone: bool,
    pending_when: Expectation,
    refused_when: Expectation,
    absent_when: Expectation,
}

struct Selection {
    candidates: PathTemplate,
    /// What they are picked from.
    list: PathTemplate,
}

impl ReadbackTemplate {
    /// `executor` and `timeout` are those of the tool whose effect it reads back.
    pub fn new(spec: &ReadbackSpec, schema: &Value, executor: &Executor, timeout: Duration) -> Result<Self, SpecError> {
        Self::parse(spec, Scope { has_result: true, ..Scope::of(schema) }, executor, timeout).under("readback")
    }

    fn parse(spec: &ReadbackSpec, scope: Scope<'_>, executor: &Executor, timeout: Duration) -> Result<Self, SpecError> {
        if spec.gone && !spec.expect.is_empty() {
            return Err(SpecError::new("what is gone has nothing to compare", "remove `expect` or `gone`"))
                .under("gone");
        }
        let selection = |path: &str| {
            Ok(Selection {
                candidates: PathTemplate::parse(path, scope)?,
                list: PathTemplate::parse(list_of(path), scope)?,
            })
        };
        Ok(Self {
            lookup: Lookup::parse(spec, scope, executor, timeout)?,
            select: spec.select.as_deref().map(selection).transpose().under("select")?,
            expect: Expectation::parse(&spec.expect, scope).under("expect")?,
            gone: spec.gone,
            pending_when: Expectation::parse(&spec.pending_when, scope).under("pending_when")?,
            refused_when: Expectation::parse(&spec.refused_when, scope).under("refused_when")?,
            absent_when: Expectation::parse(&spec.absent_when, scope).under("absent_when")?,
        })
    }

    /// The tool that it asks, if it has no URL.
    pub fn tool(&self) -> Option<&str> {
        self.lookup.tool()
    }

    fn looks_up_by(&self, source: Source) -> bool {
        self.lookup.uses(source) || self.select.as_ref().is_some_and(|select| select.candidates.uses(source))
    }

    fn conditions(&self) -> [&Expectation; 4] {
        [&self.expect, &self.pending_when, &self.refused_when, &self.absent_when]
    }

    fn needs_result(&self) -> bool {
        self.looks_up_by(Source::Result) || self.conditions().iter().any(|it| it.uses(Source::Result))
    }

    pub fn reach(&self) -> Readback {
        let settles = self.looks_up_by(Source::ActionId) && !self.gone && !self.needs_result();
        if settles { Readback::Settles } else { Readback::Confirms }
    }

    /// Finds, before anything is sent, the arguments that would make the effect impossible to read back.
    /// Gives what its tool would be asked, where that is known by now.
    pub fn preflight(&self, arguments: &Value) -> Result<Option<Value>, ArgumentError> {
        let values = Values::of(arguments);
        let (asked, fault) = self.lookup.preflight(values).map_or_else(|error| (None, Some(error)), |it| (it, None));
        let select = self.select.as_ref().and_then(|select| select.candidates.query(&Value::Null, values).err());
        let conditions = self.conditions().map(|it| it.holds_for(&Value::Null, values).err());
        let mut faults = [fault, select].into_iter().chain(conditions).flatten();
        faults.find_map(RenderError::into_argument_error).map_or(Ok(asked), Err)
    }

    /// `asked` is the tool that `tool` names, or else the one that was called, and `call` has that one's credential.
    /// `fits` says whether arguments are valid for it: it would refuse others, which would pass for absence.
    pub async fn read(
        &self,
        asked: &Executor,
        fits: impl Fn(&Value) -> bool,
        call: Call<'_>,
        result: Option<&Reply>,
        timeout: Duration,
    ) -> Reading {
        let result = result.filter(|_| self.needs_result()).and_then(Reply::json);
        let values = Values { result: result.as_ref(), ..call.values() };
        let Some((reply, shown)) = self.lookup.ask(asked, fits, call, values, timeout).await else {
            return Reading::UNKNOWN;
        };
        let (finding, selected) = self.judge(&reply, shown, values).unwrap_or((Finding::Unknown, None));
        let finding = match finding {
            Finding::Absent if self.gone => Finding::Present,
            Finding::Present if self.gone => Finding::Absent,
            finding => finding,
        };
        // The rest of a list is other people's business.
        let narrowed = selected.map(|object| Reply::new(reply.status, object.to_string().into(), false));
        Reading { finding, reply: Some(narrowed.unwrap_or(reply)) }
    }

    /// `None` where the answer proves nothing.
    fn judge(&self, reply: &Reply, shown: Shown, values: Values<'_>) -> Option<(Finding, Option<Value>)> {
        let is_plain = self.select.is_none() && self.conditions().iter().all(|it| it.is_empty());
        let body = reply.json();
        let meets =
            |condition: &Expectation| body.as_ref().is_some_and(|it| condition.is_met_by(it, values) == Ok(true));
        match shown {
            Shown::Nothing => return Some((Finding::Absent, None)),
            Shown::Refusal if self.absent_when.is_empty() => return Some((Finding::Absent, None)),
            Shown::Unusable => return None,
            _ if meets(&self.absent_when) => return Some((Finding::Absent, None)),
            Shown::Refusal | Shown::Failure if self.select.is_none() && meets(&self.refused_when) => {
                return Some((Finding::Refused, None));
            }
            Shown::Refusal | Shown::Failure | Shown::Rejection => return None,
            // The answer is not there yet, so only a condition that it meets says anything.
            Shown::Something
                if reply.status == Some(202) && !meets(&self.pending_when) && !meets(&self.refused_when) =>
            {
                return None;
            }
            Shown::Something if is_plain && body.is_none() => return Some((Finding::Present, None)),
            Shown::Something => {}
        }
        let body = body?;
        let Some(select) = &self.select else { return Some((self.judge_object(&body, values)?, None)) };
        let candidates = select.candidates.query(&body, values).ok()?;
        let judged = candidates.into_iter().map(|object| Some((self.judge_object(object, values)?, object)));
        // Whatever may be an effect outweighs a job that had none.
        let weight = |finding| {
            [Finding::Refused, Finding::Mismatch, Finding::Pending, Finding::Present]
                .iter()
                .position(|it| *it == finding)
        };
        let best = judged.collect::<Option<Vec<_>>>()?.into_iter().rev().max_by_key(|(finding, _)| weight(*finding));
        match best {
            Some((finding, object)) => Some((finding, Some(object.clone()))),
            None => listing::is_whole(reply, &body, &select.list.query(&body, values).ok()?)
                .then_some((Finding::Absent, None)),
        }
    }

    fn judge_object(&self, object: &Value, values: Values<'_>) -> Option<Finding> {
        Some(if self.pending_when.is_met_by(object, values).ok()? {
            Finding::Pending
        } else if self.refused_when.is_met_by(object, values).ok()? {
            Finding::Refused
        } else if self.expect.holds_for(object, values).ok()? == Some(false) {
            // An error in place of the object is no differing effect.
            let is_an_error = reports_failure(object) && !self.expect.finds_anything_in(object, values);
            if is_an_error { Finding::Unknown } else { Finding::Mismatch }
        } else if self.expect.is_empty() && (reports_failure(object) || is_nothing(object)) {
            Finding::Unknown
        } else {
            Finding::Present
        })
    }
}

/// As a search answers that has found nothing. That is no effect, and no proof that there is none.
fn is_nothing(body: &Value) -> bool {
    matches!(body, Value::Null | Value::Bool(false)) || body.as_array().is_some_and(Vec::is_empty)
}
