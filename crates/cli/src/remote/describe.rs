//! An action, for a person at a terminal.

use keyturn_base::canonical::{self, text_of};
use serde_json::Value;

pub fn action(action: &Value) {
    let document = &action["document"];
    // One line each, so that an agent's text cannot pose as another field.
    let line = |label: &str, text: &str| say!("{label:10} {}", text.replace('\n', "\\n"));
    let field = |label: &str, value: &Value| {
        if !value.is_null() {
            line(label, &text_of(value));
        }
    };
    field("id", &action["id"]);
    line("state", &format!("{} ({})", text_of(&action["state"]), text_of(&action["code"])));
    field("message", &action["message"]);
    if let Some(it) = action.get("acknowledgement") {
        let [by, at, reason] = ["by", "at", "reason"].map(|name| text_of(&it[name]));
        line("alarm", &format!("acknowledged by {by} at {at}: {reason}"));
    }
    for name in ["agent", "task", "tool", "effect", "operation", "target"] {
        field(name, &document[name]);
    }
    line("arguments", &canonical::to_string(&document["arguments"]));
    for (fact, fields) in action["facts"].as_object().into_iter().flatten() {
        for (name, value) in fields.as_object().into_iter().flatten() {
            let before = action.get("facts_before").map(|before| &before[fact][name]).filter(|before| *before != value);
            let change = before.map(|before| format!(" (was {before})")).unwrap_or_default();
            line("looked up", &format!("{fact}.{name} = {value}{change}"));
        }
    }
    field("as of", &action["facts_at"]);
    if document["context"].as_object().is_some_and(|context| !context.is_empty()) {
        field("it claims", &document["context"]);
    }
    for list in [("findings", &action["decision"]["findings"]), ("missing", &action["signals"]["missing"])] {
        if let (label, Value::Array(items)) = list
            && !items.is_empty()
        {
            line(label, &items.iter().map(text_of).collect::<Vec<_>>().join(", "));
        }
    }
    field("successor", &action["successor"]);
    for need in action["approval"]["needs"].as_array().into_iter().flatten() {
        line("approval", &need_in_words(need));
    }
    for lapsed in action["approval"]["lapsed"].as_array().into_iter().flatten() {
        line("lapsed", &format!("the vote of {} ({})", text_of(&lapsed["person"]), text_of(&lapsed["code"])));
    }
    if action["final"] == false {
        field("expires", action["approval"].get("expires_at").unwrap_or(&action["expires_at"]));
    }
    field("result", &action["result"]);
    field("digest", &action["digest"]);
    field("page", &action["url"]);
}

fn need_in_words(need: &Value) -> String {
    let names =
        |list: &Value| list.as_array().into_iter().flatten().map(|it| text_of(it).into_owned()).collect::<Vec<_>>();
    let how =
        |name: String| need["standing"][&name].as_str().map_or(name.clone(), |id| format!("{name} (standing {id})"));
    let counted: Vec<_> = names(&need["approved_by"]).into_iter().map(how).collect();
    let mut text =
        format!("{}: {} of {} {}", text_of(&need["name"]), counted.len(), need["quorum"], counted.join(", "))
            .trim_end()
            .to_owned();
    if need["people"].is_array() {
        text += &format!("; it asks {}", names(&need["people"]).join(", "));
    }
    if let Some(before) = need["after"].as_str() {
        text += &format!("; {} {before}", if need["has_turn"] == true { "after" } else { "it waits for" });
    }
    text
}
