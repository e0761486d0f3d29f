//! An HTTP request as it will go, for a person to read before it does.

use serde_json::Value;

use crate::template::{Source, Template, Tree};

const HIDDEN: &str = "(a secret, not shown)";

/// It has no credential, and none of the headers that the gate adds to every call.
pub struct Preview {
    pub url: String,
    pub headers: Vec<(String, String)>,
    /// `None` where the body is the arguments themselves, or there is none.
    pub body: Option<Value>,
    pub is_form: bool,
    /// The paths of the arguments that go into it. An empty one stands for all.
    pub(crate) used: Vec<Vec<String>>,
}

impl Preview {
    /// Whether any part of the argument at this path is sent.
    pub fn uses(&self, path: &[String]) -> bool {
        self.used.iter().any(|used| used.starts_with(path) || path.starts_with(used))
    }
}

/// A secret belongs in a credential, but a config may still have one in a header or a field.
fn is_secret(name: &str, template: &Template) -> bool {
    const NAMES: [&str; 4] = ["key", "auth", "pass", "pwd"];
    const WORDS: [&str; 10] = [
        "secret",
        "token",
        "passw",
        "authorization",
        "cookie",
        "signature",
        "apikey",
        "accesskey",
        "privatekey",
        "subscriptionkey",
    ];
    let name = name.to_ascii_lowercase().replace(['-', '_'], "");
    let is_fixed = !template.uses(Source::Arguments) && !template.uses(Source::ActionId);
    is_fixed && (NAMES.contains(&name.as_str()) || WORDS.into_iter().any(|word| name.contains(word)))
}

pub(crate) fn unless_secret(name: &str, template: &Template, text: String) -> String {
    if is_secret(name, template) { HIDDEN.to_owned() } else { text }
}

/// `value` is what `tree` came to, under the key `name`.
pub(crate) fn hide_secrets(name: &str, tree: &Tree, value: &mut Value) {
    match (tree, value) {
        (Tree::Text(template), value) if is_secret(name, template) => *value = HIDDEN.into(),
        (Tree::Array(trees), Value::Array(items)) => {
            trees.iter().zip(items).for_each(|(tree, item)| hide_secrets(name, tree, item));
        }
        (Tree::Object(entries), Value::Object(object)) => {
            for (key, tree) in entries {
                if let Some(item) = object.get_mut(key) {
                    hide_secrets(key, tree, item);
                }
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::request::RequestTemplate;
    use super::*;
    use crate::template::Scope;
    use crate::template::Values;

    #[test]
    fn it_has_the_fixed_fields_but_no_secret_and_knows_what_is_left_out() {
        let spec = json!({
            "url": "http://h/{args.order}",
            "headers": {"X-Api-Key": "s3cret", "X-Mode": "live"},
            "body": {"to": "{args.payee.iban}", "speed": "instant", "token": "s3cret", "memo": "{args.a} {args.b}"},
        });
        let scope = Scope::of(&Value::Null);
        let template = RequestTemplate::parse(&serde_json::from_value(spec).unwrap(), scope).unwrap();
        let arguments = json!({"order": "A", "payee": {"iban": "DE1", "name": "Ana"}, "a": 1, "dry_run": true});
        let preview = template.preview(Values::of(&arguments)).unwrap();
        assert_eq!(preview.body, Some(json!({"to": "DE1", "speed": "instant", "token": HIDDEN})));
        assert_eq!(json!(preview.headers), json!([["X-Api-Key", HIDDEN], ["X-Mode", "live"]]));
        let uses = |path: &str| preview.uses(&path.split('.').map(str::to_owned).collect::<Vec<_>>());
        assert_eq!(["order", "payee", "payee.iban"].map(uses), [true; 3]);
        assert_eq!(["payee.name", "a", "dry_run"].map(uses), [false; 3]);
    }
}
