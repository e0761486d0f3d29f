//! Form bodies, with nested keys as `a[b]=c` and `a[0]=c`.

use keyturn_core::canonical;
use keyturn_core::decision::ArgumentError;
use keyturn_core::text::excerpt;
use serde_json::Value;

use crate::template::{RenderError, encode};

/// A long key over a long array is repeated for each item, so a small body could otherwise become a huge one.
const MAX_FORM_BYTES: usize = 8 << 20;

pub fn to_form(body: &Value) -> Result<String, RenderError> {
    let mut form = String::new();
    flatten(None, body, &mut form)
        .map_err(|message| RenderError::Invalid(ArgumentError { path: String::new(), message }))?;
    Ok(form)
}

fn flatten(prefix: Option<&str>, value: &Value, form: &mut String) -> Result<(), String> {
    let nested = |key: &str| prefix.map_or_else(|| key.to_owned(), |prefix| format!("{prefix}[{key}]"));
    match (value, prefix) {
        (Value::Object(object), _) => object.iter().try_for_each(|(key, item)| {
            if key.is_empty() || key.contains(['[', ']']) {
                return Err(format!("the key {:?} would name another form field; rename it", excerpt(key, 80)));
            }
            flatten(Some(&nested(key)), item, form)
        }),
        (_, None) => Err("a form must be made from an object".to_owned()),
        (Value::Array(items), _) => items
            .iter()
            .enumerate()
            .try_for_each(|(index, item)| flatten(Some(&nested(&index.to_string())), item, form)),
        (Value::Null, _) => Ok(()),
        _ if form.len() > MAX_FORM_BYTES => Err("the arguments make too large a form; send fewer".to_owned()),
        (scalar, Some(name)) => {
            let separator = if form.is_empty() { "" } else { "&" };
            form.push_str(&format!("{separator}{}={}", encode(name), encode(&canonical::text_of(scalar))));
            Ok(())
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_argument_cannot_add_a_field() {
        let form = to_form(&json!({"a": {"b": "1&c=2"}, "list": [5, true], "none": null})).unwrap();
        assert_eq!(form, "a%5Bb%5D=1%26c%3D2&list%5B0%5D=5&list%5B1%5D=true");
        assert!(to_form(&json!({"metadata": {"x][amount": 1}})).is_err());
    }
}
