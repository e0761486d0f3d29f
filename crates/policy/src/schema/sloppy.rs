//! Takes out of a server's schema what is no JSON Schema. The official clients do not look at it at all.

use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind;
use serde_json::Value;

/// Takes OpenAPI's `nullable` at its word, and leaves what a string encodes to the server, as its format is.
pub fn loosen(schema: &mut Value) {
    match schema {
        Value::Array(items) => items.iter_mut().for_each(loosen),
        Value::Object(keywords) => {
            keywords.retain(|key, value| {
                !(value.is_string() && ["contentEncoding", "contentMediaType"].contains(&key.as_str()))
            });
            if keywords.get("nullable") == Some(&Value::Bool(true))
                && let Some(kind) = keywords.get_mut("type").filter(|kind| kind.is_string() && *kind != "null")
            {
                *kind = serde_json::json!([kind, "null"]);
            }
            keywords
                .iter_mut()
                .filter(|(key, _)| !["const", "enum"].contains(&key.as_str()))
                .for_each(|(_, it)| loosen(it));
        }
        _ => {}
    }
}

/// Removes the keyword that the error is about, and gives its place.
pub fn remove_fault(schema: &mut Value, error: &ValidationError<'_>) -> Option<String> {
    let mut place = match error.kind() {
        ValidationErrorKind::Referencing(_) => {
            dangling(schema, schema, String::new()).or_else(|| schema.get("$schema").map(|_| "/$schema".to_owned()))?
        }
        _ => error.instance_path().to_string(),
    };
    loop {
        let (parent, key) = place.rsplit_once('/')?;
        if let Some(keywords) = schema.pointer_mut(parent)?.as_object_mut() {
            return keywords.shift_remove(&key.replace("~1", "/").replace("~0", "~")).map(|_| place.clone());
        }
        place.truncate(parent.len());
    }
}

/// The place of a `$ref` that leads nowhere within the schema.
fn dangling(root: &Value, part: &Value, place: String) -> Option<String> {
    let leads_somewhere = |target: &str| {
        let pointer = target.strip_prefix('#').map(|it| percent_encoding::percent_decode_str(it).decode_utf8_lossy());
        pointer.is_some_and(|pointer| root.pointer(&pointer).is_some())
    };
    let below =
        |key: &str, item| dangling(root, item, format!("{place}/{}", key.replace('~', "~0").replace('/', "~1")));
    match part {
        _ if part["$ref"].as_str().is_some_and(|target| !leads_somewhere(target)) => Some(format!("{place}/$ref")),
        Value::Object(keywords) => keywords.iter().find_map(|(key, item)| below(key, item)),
        Value::Array(items) => items.iter().enumerate().find_map(|(index, item)| below(&index.to_string(), item)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::arguments::ArgumentSchema;

    #[test]
    fn what_the_server_takes_is_not_refused_for_it() {
        let text = json!({"type": "string", "nullable": true, "contentEncoding": "base64"});
        let source = json!({"$schema": "http://json-schema.org/draft-07/schema#", "properties": {"a": text}});
        let (schema, _) = ArgumentSchema::imported(source).unwrap();
        assert_eq!([json!(null), json!("a b"), json!(1)].map(|a| schema.errors(&json!({"a": a})).len()), [0, 0, 1]);
    }

    #[test]
    fn the_sound_rest_of_a_sloppy_schema_is_still_checked() {
        for sloppy in [
            json!({"type": "string", "required": true}),
            json!({"type": "str"}),
            json!({"type": ["string", "undefined"]}),
            json!({"type": "number", "minimum": 0, "exclusiveMinimum": true}),
            json!({"type": "array", "items": [{"type": "string"}]}),
            json!({"description": null, "enum": "a"}),
            json!({"pattern": r"^[\uD800-\uDBFF](?<!"}),
            json!({"$ref": "#/$defs/gone"}),
            json!({"$ref": "https://example.com/schema"}),
            json!("string"),
        ] {
            for dialect in ["https://json-schema.org/draft/2020-12/schema", "https://example.com/own"] {
                let source = json!({"$schema": dialect, "properties": {"a": sloppy, "b": {"type": "integer"}}});
                let (schema, unchecked) =
                    ArgumentSchema::imported(source).unwrap_or_else(|why| panic!("{sloppy}: {why}"));
                assert!(!unchecked.is_empty(), "{sloppy}");
                assert_eq!([json!(1), json!("1")].map(|b| schema.errors(&json!({"b": b})).len()), [0, 1], "{sloppy}");
            }
        }
    }
}
