use std::borrow::Cow;

use keyturn_base::canonical;
use keyturn_base::text::safe_to_parse;
use serde_json::Value;
use serde_json_path::JsonPath;

use super::text::{Part, Placeholder, Source, Template};
use super::{RenderError, Scope, Values};
use crate::spec::SpecError;

#[derive(Debug)]
pub struct PathTemplate {
    template: Template,
    /// For each placeholder, the quote that it stands inside.
    quotes: Vec<Option<char>>,
    /// Parsed once, where there is nothing to fill in.
    fixed: Option<JsonPath>,
}

impl PathTemplate {
    pub fn parse(text: &str, scope: Scope<'_>) -> Result<Self, SpecError> {
        let template = Template::parse(text, scope)?;
        let (mut quotes, mut open, mut is_escaped) = (Vec::new(), None, false);
        let mut sample = String::new();
        for part in &template.parts {
            let Part::Literal(literal) = part else {
                quotes.push(open);
                sample.push('0');
                continue;
            };
            sample.push_str(literal);
            for character in literal.chars() {
                match open {
                    None if matches!(character, '\'' | '"') => open = Some(character),
                    Some(quote) if character == quote && !is_escaped => open = None,
                    _ => {}
                }
                is_escaped = character == '\\' && !is_escaped;
            }
        }
        let sample = safe_to_parse(&sample).map_err(|why| SpecError::new(why, "write a simpler JSONPath"))?;
        let parsed = JsonPath::parse(&sample).map_err(|error| {
            SpecError::new(format!("it is not a JSONPath: {error}"), "write it like $.data[?@.id == '{action.id}']")
        })?;
        Ok(Self { fixed: quotes.is_empty().then_some(parsed), template, quotes })
    }

    pub fn template(&self) -> &Template {
        &self.template
    }

    pub fn uses(&self, source: Source) -> bool {
        self.template.uses(source)
    }

    pub fn query<'a>(&self, body: &'a Value, values: Values<'_>) -> Result<Vec<&'a Value>, RenderError> {
        let path = self.render(values)?;
        let is_long =
            |placeholder: &Placeholder| placeholder.value(values).is_ok_and(|value| long_integer(&value).is_some());
        if !self.template.placeholders().any(is_long) {
            return Ok(path.query(body).all());
        }
        let tagged = tag_long_integers(body);
        Ok(path.query_located(&tagged).locations().filter_map(|place| body.pointer(&place.to_json_pointer())).collect())
    }

    fn render(&self, values: Values<'_>) -> Result<Cow<'_, JsonPath>, RenderError> {
        if let Some(path) = &self.fixed {
            return Ok(Cow::Borrowed(path));
        }
        let unfit = || self.template.invalid("readback cannot look for this value; use a string or a number");
        let mut quotes = self.quotes.iter();
        let text = self.template.render_with(|placeholder| match quotes.next().copied().flatten() {
            Some(quote) => Ok(escape(&placeholder.text(values)?, quote)),
            None => match &*placeholder.value(values)? {
                Value::Array(_) | Value::Object(_) => Err(unfit()),
                scalar => Ok(canonical::to_string(&tag_long_integers(scalar))),
            },
        })?;
        JsonPath::parse(&text).map(Cow::Owned).map_err(|_| unfit())
    }
}

fn long_integer(value: &Value) -> Option<i128> {
    value.as_number()?.as_i128().filter(|integer| integer.abs() >= 1 << 53)
}

/// JSONPath compares numbers as floats, to which neighbouring long ids are equal. So those are compared as text.
fn tag_long_integers(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(tag_long_integers).collect(),
        Value::Object(object) => object.iter().map(|(key, item)| (key.clone(), tag_long_integers(item))).collect(),
        _ => long_integer(value).map_or_else(|| value.clone(), |integer| format!("\u{e000}{integer}").into()),
    }
}

fn escape(text: &str, quote: char) -> String {
    let escape_one = |character: char| match character {
        _ if character == quote || character == '\\' => format!("\\{character}"),
        '\0'..='\u{1f}' => format!("\\u{:04X}", u32::from(character)),
        _ => character.to_string(),
    };
    text.chars().map(escape_one).collect()
}

/// The path of the list that a path picks from: all before its last filter or wildcard, or else before its last step.
pub fn list_of(path: &str) -> &str {
    let (mut steps, mut depth, mut quote, mut characters) = (Vec::new(), 0, None, path.char_indices());
    while let Some((at, character)) = characters.next() {
        match (quote, character) {
            (Some(_), '\\') => drop(characters.next()),
            (Some(open), _) if character == open => quote = None,
            (None, '\'' | '"') => quote = Some(character),
            (None, '.') if depth == 0 => steps.push(at),
            (None, '[' | '{') => {
                steps.extend((depth == 0).then_some(at));
                depth += 1;
            }
            (None, ']' | '}') => depth -= 1,
            _ => {}
        }
    }
    let picks = |at: &&usize| path[**at + 1..].trim_start().starts_with(['?', '*']);
    steps.iter().rfind(picks).or(steps.last()).map_or(path, |at| path[..*at].trim_end_matches(['.', ' ']))
}
