//! Builds Cedar's context from values, never from its JSON form, which reads some keys as escapes.

use bigdecimal::{BigDecimal, ToPrimitive};
use cedar_policy::RestrictedExpression as Expression;
use keyturn_core::canonical;
use serde_json::Value;

use crate::mentions::Mention;
use crate::shape::Shape;

pub const DECIMAL_PLACES: i64 = 4;

/// Converts the part of a value that rules name, and notes each place that Cedar cannot hold exactly.
pub struct Converter<'a> {
    mentions: &'a [Mention],
    path: Vec<String>,
    pub gaps: Vec<Vec<String>>,
}

impl<'a> Converter<'a> {
    pub fn new(mentions: &'a [Mention]) -> Self {
        Self { mentions, path: vec!["context".to_owned()], gaps: Vec::new() }
    }

    /// `None` for a field that no rule names or that Cedar cannot hold.
    pub fn field(
        &mut self,
        name: &str,
        convert: impl FnOnce(&mut Self) -> Option<Expression>,
    ) -> Option<(String, Expression)> {
        self.path.push(name.to_owned());
        let is_named = self.mentions.iter().any(|mention| mention.touches(&self.path));
        let converted = is_named.then(|| convert(self));
        if matches!(converted, Some(None)) {
            self.gaps.push(self.path.clone());
        }
        self.path.pop();
        Some((name.to_owned(), converted??))
    }

    pub fn value(&mut self, value: &Value, shape: &Shape) -> Option<Expression> {
        match (shape, value) {
            (Shape::Boolean, Value::Bool(flag)) => Some(Expression::new_bool(*flag)),
            (Shape::Long, Value::Number(number)) => number.as_i64().map(Expression::new_long),
            (Shape::Decimal, Value::Number(_)) => decimal(&canonical::to_string(value).parse().ok()?),
            (Shape::Text, Value::String(text)) => Some(Expression::new_string(text.clone())),
            (Shape::Set(item_shape), Value::Array(items)) => {
                // A rule can only use a set whole, so one gap in it makes all of it a gap.
                let gaps_before = self.gaps.len();
                let present = items.iter().filter(|item| !item.is_null());
                let items: Option<Vec<_>> = present.map(|item| self.value(item, item_shape)).collect();
                let is_whole = self.gaps.len() == gaps_before;
                self.gaps.truncate(gaps_before);
                items.filter(|_| is_whole).map(Expression::new_set)
            }
            (Shape::Record(fields), Value::Object(object)) => {
                let present = object.iter().filter(|(_, item)| !item.is_null());
                let converted: Vec<_> = present
                    .filter_map(|(name, item)| self.field(name, |this| this.value(item, &fields.get(name)?.shape)))
                    .collect();
                Expression::new_record(converted).ok()
            }
            _ => None,
        }
    }
}

/// `None` where four decimal places in 64 bits would change the number.
pub fn decimal(number: &BigDecimal) -> Option<Expression> {
    let scaled = number.with_scale(DECIMAL_PLACES);
    let fits = scaled == *number && scaled.as_bigint_and_scale().0.to_i64().is_some();
    fits.then(|| Expression::new_decimal(scaled.to_plain_string()))
}
