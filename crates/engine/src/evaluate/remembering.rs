//! The values that a success adds to its task's sets.

use keyturn_base::canonical::text_of;
use keyturn_config::Tool;
use keyturn_core::model::{Remembered, Reply};
use keyturn_tools::template::{Source, Template, Values};
use serde_json::Value;

pub(super) fn remembered(tool: &Tool, values: Values<'_>, reply: Option<&Reply>) -> Vec<Remembered> {
    let whole = reply.filter(|reply| !reply.truncated);
    let as_text = |reply: &Reply| String::from_utf8_lossy(reply.output()).trim().into();
    let result = whole.map(|reply| reply.json().unwrap_or_else(|| as_text(reply)));
    let one = |(set, template): (&String, &Template)| {
        let members = match template.render_value(Values { result: result.as_ref(), ..values }) {
            Ok(Value::Array(members)) => members,
            other => other.into_iter().collect(),
        };
        let texts = members.iter().filter(|it| !it.is_null()).map(|it| text_of(it).into_owned());
        let is_cut = template.uses(Source::Result) && reply.is_some() && whole.is_none();
        let is_fixed = template.placeholders().next().is_none();
        Remembered { set: set.clone(), values: (!is_cut).then(|| texts.collect()), is_fixed }
    };
    tool.remember.iter().map(one).collect()
}
