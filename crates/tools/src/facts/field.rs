//! One typed field of a fact.

use bigdecimal::BigDecimal;
use chrono_tz::Tz;
use keyturn_base::named_enum;
use keyturn_base::text::suggest;
use keyturn_core::model::FactValue;
use serde_json::Value;

use super::scalars;
use super::spec::FieldSpec;
use crate::spec::{SpecError, Under};
use crate::template::{PathTemplate, Scope};

/// Cedar's decimals end a little above this.
const LARGEST: i64 = 922_337_203_685_477;

named_enum! {
    pub enum FieldKind {
        String = "string",
        Boolean = "boolean",
        Integer = "integer",
        Number = "number",
        Time = "time",
        Strings = "strings",
        Count = "count",
        Sum = "sum",
        Min = "min",
        Max = "max",
    }
}

pub struct Field {
    pub kind: FieldKind,
    pub(super) path: PathTemplate,
    zone: Option<Tz>,
    pub title: Option<String>,
    pub is_optional: bool,
    pub is_volatile: bool,
}

impl FieldKind {
    /// It takes any number of matches, so a list that is not whole would give it a wrong value.
    pub(super) fn takes_many(self) -> bool {
        matches!(self, Self::Strings | Self::Count | Self::Sum | Self::Min | Self::Max)
    }

    pub fn is_numeric(self) -> bool {
        !matches!(self, Self::String | Self::Boolean | Self::Time | Self::Strings)
    }
}

impl Field {
    pub(super) fn parse(spec: &FieldSpec, scope: Scope<'_>) -> Result<Self, SpecError> {
        let FieldSpec { string, boolean, integer, number, time, strings, count, sum, min, max, .. } = spec;
        let paths = FieldKind::ALL.iter().zip([string, boolean, integer, number, time, strings, count, sum, min, max]);
        let given: Vec<_> = paths.filter_map(|(kind, path)| Some((*kind, path.as_ref()?))).collect();
        let [(kind, path)] = given[..] else {
            return Err(SpecError::new("a field needs one type", "write it like { number = \"$.refundable\" }"));
        };
        let zone = |name: &String| match name.parse() {
            Ok(zone) if kind == FieldKind::Time => Ok(zone),
            Ok(_) => Err(SpecError::new("only a `time` has a zone", "remove `timezone`")),
            Err(_) => {
                let help = suggest(name, chrono_tz::TZ_VARIANTS.iter().map(|zone| zone.name()));
                Err(SpecError::new(format!("there is no time zone `{name}`"), help))
            }
        };
        Ok(Self {
            kind,
            path: PathTemplate::parse(path, scope).under(kind.as_str())?,
            zone: spec.timezone.as_ref().map(zone).transpose().under("timezone")?,
            title: spec.title.clone(),
            is_optional: spec.optional && !matches!(kind, FieldKind::Strings | FieldKind::Count | FieldKind::Sum),
            is_volatile: spec.volatile,
        })
    }

    /// `None` for an optional field with no match. The error completes "the field …", and quotes no value.
    pub(super) fn read(&self, matches: &[&Value]) -> Result<Option<FactValue>, String> {
        let present: Vec<_> = matches.iter().copied().filter(|value| !value.is_null()).collect();
        let numbers = || present.iter().map(|it| scalars::number(it)).collect::<Option<Vec<_>>>().map(Vec::into_iter);
        let value = match (self.kind, &present[..]) {
            (FieldKind::Count, _) => Some(FactValue::Integer(matches.len() as i64)),
            (FieldKind::Strings, all) => {
                all.iter().map(|it| scalars::text(it)).collect::<Option<_>>().map(FactValue::Strings)
            }
            (FieldKind::Sum, _) => numbers().map(Iterator::sum).and_then(decimal),
            (_, []) => return self.is_optional.then_some(None).ok_or_else(|| "has no value".to_owned()),
            (FieldKind::Min, _) => numbers().and_then(Iterator::min).and_then(decimal),
            (FieldKind::Max, _) => numbers().and_then(Iterator::max).and_then(decimal),
            (_, [one]) => self.given(one),
            (_, _) => return Err("has several values, and takes one".to_owned()),
        };
        value.map(Some).ok_or_else(|| format!("is not {}", self.expected()))
    }

    /// A value that is written out as the field has it.
    pub fn given(&self, value: &Value) -> Option<FactValue> {
        match self.kind {
            FieldKind::String => scalars::text(value).map(FactValue::String),
            FieldKind::Boolean => value.as_bool().map(FactValue::Boolean),
            FieldKind::Integer | FieldKind::Count => scalars::integer(value).map(FactValue::Integer),
            FieldKind::Number | FieldKind::Sum | FieldKind::Min | FieldKind::Max => decimal(scalars::number(value)?),
            FieldKind::Time => scalars::time(value, self.zone).map(FactValue::Time),
            FieldKind::Strings => {
                value.as_array()?.iter().map(scalars::text).collect::<Option<_>>().map(FactValue::Strings)
            }
        }
    }

    pub fn expected(&self) -> &'static str {
        match self.kind {
            FieldKind::String => "a text",
            FieldKind::Boolean => "true or false",
            FieldKind::Integer | FieldKind::Count => "a whole number",
            FieldKind::Number | FieldKind::Sum | FieldKind::Min | FieldKind::Max => "a number that policy can hold",
            FieldKind::Time if self.zone.is_some() => "a time",
            FieldKind::Time => "a time with an offset, and has no `timezone`",
            FieldKind::Strings => "a list of texts",
        }
    }
}

fn decimal(number: BigDecimal) -> Option<FactValue> {
    (number.abs() <= LARGEST).then(|| FactValue::Number(number.normalized()))
}
