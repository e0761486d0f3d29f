//! Form bodies, with nested keys as `a[b]=c`.

use keyturn_base::canonical;
use keyturn_base::text::excerpt;
use keyturn_core::model::ArgumentError;
use serde_json::Value;

use crate::spec::Lists;
use crate::template::{RenderError, encode};

/// A long key over a long array is repeated for each item, so a small body could otherwise become a huge one.
const MAX_FORM_BYTES: usize = 8 << 20;

struct Form {
    text: String,
    lists: Lists,
}

pub fn to_form(body: &Value, lists: Lists) -> Result<String, RenderError> {
    let mut form = Form { text: String::new(), lists };
    let written = body
        .as_object()
        .ok_or_else(|| "a form must be made from an object".to_owned())
        .and_then(|fields| fields.iter().try_for_each(|(key, value)| form.add(plain(key)?, value)));
    written.map_err(|message| RenderError::Invalid(ArgumentError { path: String::new(), message }))?;
    Ok(form.text)
}

impl Form {
    fn add(&mut self, name: &str, value: &Value) -> Result<(), String> {
        match value {
            Value::Object(fields) if !fields.is_empty() => {
                fields.iter().try_for_each(|(key, item)| self.add(&format!("{name}[{}]", plain(key)?), item))
            }
            Value::Array(items) if !items.is_empty() => {
                // Only an index shows where one object or inner list ends.
                let is_nested = items.iter().any(|item| item.is_object() || item.is_array());
                items.iter().enumerate().try_for_each(|(index, item)| match self.lists {
                    Lists::Repeated if !is_nested => self.add(name, item),
                    Lists::Brackets if !is_nested => self.add(&format!("{name}[]"), item),
                    _ => self.add(&format!("{name}[{index}]"), item),
                })
            }
            _ if self.text.len() > MAX_FORM_BYTES => Err("the arguments make too large a form; send fewer".to_owned()),
            _ => {
                // An empty value is how a form clears a field.
                let is_empty = value.is_null() || value.is_array() || value.is_object();
                let text = if is_empty { String::new() } else { encode(&canonical::text_of(value)) };
                let separator = if self.text.is_empty() { "" } else { "&" };
                self.text.push_str(&format!("{separator}{}={text}", encode(name)));
                Ok(())
            }
        }
    }
}

fn plain(key: &str) -> Result<&str, String> {
    if key.is_empty() || key.contains(['[', ']']) {
        return Err(format!("the key {:?} would name another form field; rename it", excerpt(key, 80)));
    }
    Ok(key)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_argument_cannot_add_a_field() {
        let form = to_form(&json!({"a": {"b": "1&c=2"}, "list": [5, true], "none": null}), Lists::Indexed).unwrap();
        assert_eq!(form, "a%5Bb%5D=1%26c%3D2&list%5B0%5D=5&list%5B1%5D=true&none=");
        assert!(to_form(&json!({"metadata": {"x][amount": 1}}), Lists::Indexed).is_err());
    }
}
