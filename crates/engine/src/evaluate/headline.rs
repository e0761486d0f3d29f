//! An action as one sentence, for pages, notices and the search.

use keyturn_base::text::{Piece, excerpt, is_right_to_left};
use keyturn_config::{Config, Tool};
use keyturn_core::model::{Action, Document};
use keyturn_tools::template::{Template, Values};

const SUMMARY_CHARS: usize = 240;
const VALUE_CHARS: usize = 48;

pub struct Summary {
    pub pieces: Vec<Piece>,
}

impl Summary {
    pub fn plain(&self) -> String {
        self.pieces.iter().map(Piece::text).collect()
    }

    /// Right-to-left letters reorder their neighbours, unless each value is set apart from them.
    pub fn needs_isolation(&self) -> bool {
        self.pieces.iter().any(|piece| piece.text().contains(is_right_to_left))
    }
}

/// The tool's own `summary`, or else its name with the amount and the first text among the arguments.
pub fn summary(action: &Action, document: &Document, config: &Config) -> Summary {
    worded(config.tools.get(&action.tool).and_then(|tool| tool.summary.as_ref()), action, document, config)
}

/// For agents, and for the search, which they use too.
pub fn summary_without_facts(document: &Document, config: &Config) -> Summary {
    let template = config.tools.get(&document.tool).and_then(|tool| Some(tool.summary.as_ref()?.without_facts()));
    worded(template.as_ref(), &Action::proposed(document, Vec::new()), document, config)
}

fn worded(template: Option<&Template>, action: &Action, document: &Document, config: &Config) -> Summary {
    let arguments = &document.arguments;
    let values = Values { action_id: Some(&action.id), ..Values::with_facts(document, action.fact_values()) };
    let own = template.and_then(|template| template.pieces(values).ok()).filter(|_| arguments.is_object());
    let (mut pieces, mut room) = (Vec::new(), SUMMARY_CHARS);
    for piece in own.unwrap_or_else(|| by_default(action, document, config)) {
        let piece = match piece {
            Piece::Words(words) => Piece::Words(excerpt(&words, room).replace(['\n', '\t'], " ")),
            Piece::Value(value) => Piece::Value(excerpt(&shortened(&value), room)),
        };
        let left = room.checked_sub(piece.text().chars().count());
        pieces.push(piece);
        let Some(left) = left else { break };
        room = left;
    }
    Summary { pieces }
}

fn by_default(action: &Action, document: &Document, config: &Config) -> Vec<Piece> {
    let verb = label(action.tool.rsplit('.').next().unwrap_or_default());
    let (words, value) = match (amount(action, document, config), subject(document, config.tools.get(&action.tool))) {
        (Some(amount), Some((name, value))) => (format!("{verb} {amount} on {name} "), Some(value)),
        (Some(amount), None) => (format!("{verb} {amount}"), None),
        (None, Some((name, value))) if verb.ends_with(&name) => (format!("{verb} "), Some(value)),
        (None, Some((name, value))) => (format!("{verb}: {name} "), Some(value)),
        (None, None) => (verb, None),
    };
    [Piece::Words(words)].into_iter().chain(value.map(Piece::Value)).collect()
}

/// So that a value cannot push the rest of a sentence out of sight.
fn shortened(value: &str) -> String {
    excerpt(&value.split_whitespace().take(VALUE_CHARS).collect::<Vec<_>>().join(" "), VALUE_CHARS)
}

/// Only a declared argument, so that an agent cannot choose the words around its value.
fn subject(document: &Document, tool: Option<&Tool>) -> Option<(String, String)> {
    tool?.schema.source()["properties"].as_object()?.iter().find_map(|(key, property)| {
        let value = document.arguments[key].as_str().filter(|value| !value.trim().is_empty())?;
        let name = property["title"].as_str().unwrap_or(key).replace('_', " ").to_lowercase();
        Some((name.trim_end_matches(" id").to_owned(), value.to_owned()))
    })
}

pub fn amount(action: &Action, document: &Document, config: &Config) -> Option<String> {
    let tool = config.tools.get(&document.tool).filter(|tool| tool.cost.varies())?;
    let cost = tool.cost.of(&document.arguments, action.fact_values())?.to_plain_string();
    Some(tool.cost_unit.as_ref().map_or(cost.clone(), |unit| format!("{cost} {unit}")))
}

/// The field's title, or else its name after its fact's.
pub fn fact_label(tool: &str, fact: &str, field: &str, config: &Config) -> String {
    let terms = config.tools.get(tool).and_then(|tool| tool.facts.get(fact)?.fields.get(field));
    terms.and_then(|terms| terms.title.clone()).unwrap_or_else(|| label(&format!("{fact} {field}")))
}

/// `order_id` as "Order id".
pub fn label(name: &str) -> String {
    let spaced = name.replace('_', " ");
    let mut characters = spaced.chars();
    characters.next().into_iter().flat_map(char::to_uppercase).chain(characters).collect()
}
