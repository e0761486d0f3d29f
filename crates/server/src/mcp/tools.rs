//! The gate's tools, as MCP lists them.

use keyturn_config::{Config, WAIT_TOOL, mcp_name};
use keyturn_core::model::EffectClass;
use rmcp::model::{Tool, ToolAnnotations};
use serde_json::{Value, json};

/// A tool that the agent runs itself is left out, since a call through this door would never run it.
pub fn list(config: &Config, is_granted: impl Fn(&str) -> bool) -> Vec<Tool> {
    let served = config.tools.iter().filter(|(name, tool)| is_granted(name) && !tool.terms.by_agent);
    let served = served
        .map(|(name, tool)| describe(mcp_name(name), tool.description.clone(), tool.schema.source(), tool.effect));
    served.chain([wait()]).collect()
}

/// The config's name for a tool, or else the name as it came.
pub fn named<'a>(config: &'a Config, name: &'a str) -> &'a str {
    if config.tools.contains_key(name) {
        return name;
    }
    let served = mcp_name(name);
    config.tools.keys().find(|own| mcp_name(own) == served).map_or(name, String::as_str)
}

fn wait() -> Tool {
    let description = "Waits up to 40 seconds for a paused action, and gives its result. Call it again while the action is still paused.";
    let schema =
        json!({"properties": {"id": {"type": "string", "description": "The action's id"}}, "required": ["id"]});
    describe(WAIT_TOOL.to_owned(), Some(description.to_owned()), &schema, EffectClass::Read)
}

fn describe(name: String, description: Option<String>, schema: &Value, effect: EffectClass) -> Tool {
    let mut schema = schema.as_object().cloned().unwrap_or_default();
    schema.insert("type".to_owned(), "object".into());
    // Some model APIs refuse a schema without it.
    if !schema.get("properties").is_some_and(Value::is_object) {
        schema.insert("properties".to_owned(), json!({}));
    }
    // The official clients drop the whole list over one such fault.
    if schema.get("required").is_some_and(|it| !it.as_array().is_some_and(|names| names.iter().all(Value::is_string))) {
        schema.shift_remove("required");
    }
    let properties = schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten();
    properties.filter(|(_, it)| !it.is_object()).for_each(|(_, it)| *it = json!({}));
    let hints =
        ToolAnnotations::new().read_only(effect == EffectClass::Read).destructive(effect == EffectClass::Irreversible);
    Tool::new_with_raw(name, description.map(Into::into), schema).with_annotations(hints)
}
