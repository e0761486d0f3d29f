//! The headers in which revision 2026-07-28 repeats a request for the proxies on its way.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::{HeaderMap, HeaderName};
use keyturn_base::canonical::text_of;
use serde_json::Value;

/// `schema` is the called tool's, whose `x-mcp-header` marks the arguments that are repeated.
pub fn headers(version: &str, method: &str, parameters: &Value, schema: &Value) -> HeaderMap {
    let mut fields =
        vec![("mcp-protocol-version".to_owned(), version.to_owned()), ("mcp-method".to_owned(), method.to_owned())];
    fields.extend(parameters["name"].as_str().map(|name| ("mcp-name".to_owned(), name.to_owned())));
    add_arguments(schema, &parameters["arguments"], &mut fields);
    let header =
        |(name, value): (String, String)| Some((HeaderName::try_from(name).ok()?, encode(value).parse().ok()?));
    fields.into_iter().filter_map(header).collect()
}

fn add_arguments(schema: &Value, arguments: &Value, fields: &mut Vec<(String, String)>) {
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        match (&arguments[name], property["x-mcp-header"].as_str()) {
            (nested @ Value::Object(_), _) => add_arguments(property, nested, fields),
            (Value::Null | Value::Array(_), _) | (_, None) => {}
            (value, Some(header)) => fields.push((format!("mcp-param-{header}"), text_of(value).into_owned())),
        }
    }
}

fn encode(text: String) -> String {
    let looks_encoded = text.starts_with("=?base64?") && text.ends_with("?=");
    let is_plain = text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) && text.trim() == text;
    if is_plain && !looks_encoded { text } else { format!("=?base64?{}?=", STANDARD.encode(text)) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn a_marked_argument_is_repeated_and_cannot_add_a_header() {
        let marked = |header: &str| json!({"x-mcp-header": header});
        let schema =
            json!({"properties": {"a": marked("A"), "none": marked("B"), "in": {"properties": {"c": marked("C")}}}});
        let call = json!({"name": "tool", "arguments": {"a": 7, "in": {"c": "é\r\n"}}});
        let headers = super::headers("2026-07-28", "tools/call", &call, &schema);
        assert_eq!(headers.len(), 5);
        assert_eq!(
            [&headers["mcp-name"], &headers["mcp-param-a"], &headers["mcp-param-c"]],
            ["tool", "7", "=?base64?w6kNCg==?="]
        );
    }
}
