//! Judges what a tool shows of an effect.

use keyturn_core::call::{Finding, Readback, Reading, Reply};
use serde_json::Value;

use crate::expectation::Expectation;
use crate::spec::{ReadbackSpec, SpecError, Under};
use crate::template::{PathTemplate, RenderError, Scope, Source, Table, UrlTemplate, Values};

#[derive(Debug)]
pub struct ReadbackTemplate {
    pub url: UrlTemplate,
    select: Option<PathTemplate>,
    expect: Expectation,
    gone: bool,
}

impl ReadbackTemplate {
    pub fn parse(spec: &ReadbackSpec, scope: Scope<'_>) -> Result<Self, SpecError> {
        if spec.gone && !spec.expect.is_empty() {
            return Err(SpecError::new("what is gone has nothing to compare", "remove `expect` or `gone`"))
                .under("gone");
        }
        Ok(Self {
            url: UrlTemplate::parse(&spec.url, Table::default(), scope).under("url")?,
            select: spec.select.as_deref().map(|path| PathTemplate::parse(path, scope)).transpose().under("select")?,
            expect: Expectation::parse(&spec.expect, scope).under("expect")?,
            gone: spec.gone,
        })
    }

    fn looks_up_by(&self, source: Source) -> bool {
        self.url.uses(source) || self.select.as_ref().is_some_and(|select| select.uses(source))
    }

    pub fn needs_result(&self) -> bool {
        self.looks_up_by(Source::Result) || self.expect.uses(Source::Result)
    }

    pub fn reach(&self) -> Readback {
        let settles = self.looks_up_by(Source::ActionId) && !self.gone && !self.needs_result();
        if settles { Readback::Settles } else { Readback::Confirms }
    }

    /// Finds, before anything is sent, the arguments that would make the effect impossible to read back.
    pub fn rehearse(&self, values: Values<'_>) -> impl Iterator<Item = RenderError> {
        let select = self.select.as_ref().and_then(|select| select.query(&Value::Null, values).err());
        [self.url.render(values).err(), select, self.expect.holds_for(&Value::Null, values).err()].into_iter().flatten()
    }

    pub fn judge(&self, reply: Reply, values: Values<'_>) -> Reading {
        let (finding, selected) = match reply.status {
            200..=299 => self.look_in(&reply, values).unwrap_or((Finding::Unknown, None)),
            404 | 410 => (Finding::Absent, None),
            _ => (Finding::Unknown, None),
        };
        let finding = match finding {
            Finding::Absent if self.gone => Finding::Present,
            Finding::Present if self.gone => Finding::Absent,
            finding => finding,
        };
        // The rest of a list is other people's business.
        let narrowed = selected.map(|object| Reply::new(reply.status, object.to_string().into(), false));
        Reading { finding, reply: Some(narrowed.unwrap_or(reply)) }
    }

    fn look_in(&self, reply: &Reply, values: Values<'_>) -> Option<(Finding, Option<Value>)> {
        if self.select.is_none() && self.expect.is_empty() {
            return Some((Finding::Present, None));
        }
        let fits = |object: &Value| self.expect.holds_for(object, values).ok().map(|holds| holds.unwrap_or(true));
        let finding = |fits| if fits { Finding::Present } else { Finding::Mismatch };
        let body: Value = match serde_json::from_slice(&reply.body) {
            Ok(body) => body,
            Err(_) if reply.truncated || self.select.is_some() => return None,
            Err(_) => return Some((Finding::Mismatch, None)),
        };
        let Some(select) = &self.select else { return Some((finding(fits(&body)?), None)) };
        let mut best = (Finding::Absent, None);
        for object in select.query(&body, values).ok()? {
            best = (finding(fits(object)?), Some(object.clone()));
            if best.0 == Finding::Present {
                break;
            }
        }
        Some(best)
    }
}
