use std::collections::BTreeMap;

use keyturn_base::text::suggest;
use keyturn_core::rules::{Budget, Per, amount};
use keyturn_tools::template::{Source as Placeholders, Template};

use crate::error::ConfigError;
use crate::file::{BudgetTable, File};
use crate::routes::crontab;
use crate::source::Source;
use crate::tools::{Tool, check_patterns};

const HOLDERS: [Per; 3] = [Per::Agent, Per::Task, Per::Tenant];

pub fn read(file: &File, source: &Source) -> Result<BTreeMap<String, Budget>, ConfigError> {
    file.budgets.iter().map(|(name, table)| Ok((name.clone(), read_one(name, table, file, source)?))).collect()
}

fn read_one(name: &str, table: &BudgetTable, file: &File, source: &Source) -> Result<Budget, ConfigError> {
    let keys = |key| ["budgets", name, key];
    source.check_name(&["budgets", name], name)?;
    check_patterns(&keys("tools"), &table.tools, file, source)?;
    for (is_wrong, key, message, help) in [
        (table.tools.is_empty(), "tools", "the budget would limit nothing", "list the tools that draw on it"),
        (table.window.is_some() && table.resets.is_some(), "window", "a window never resets", "remove it, or `resets`"),
        (table.window.is_some_and(|it| it.0.as_secs() == 0), "window", "nothing would count", "write a second or more"),
    ] {
        if is_wrong {
            return Err(source.at(&keys(key)).error(message, help));
        }
    }
    if let Some(approval) = &table.approval {
        source.find(&keys("approval"), "approvals", &file.approvals, approval)?;
    }
    let no_amount = || source.at(&keys("limit")).error("it is not an amount", "write a number that is not negative");
    Ok(Budget {
        tools: table.tools.clone(),
        limit: amount(&table.limit).ok_or_else(no_amount)?,
        per: HOLDERS.into_iter().find(|per| per.as_str() == table.per).unwrap_or(Per::Value),
        resets: crontab(keys("resets"), table.resets.as_ref(), table.timezone.as_deref(), source)?,
        window: table.window.map(|window| window.0),
        approval: table.approval.clone(),
    })
}

/// The `per` of each budget that has an account for each value. Every tool that draws on it must be able to fill it in.
pub fn templates(
    budgets: &BTreeMap<String, Budget>,
    tools: &BTreeMap<String, Tool>,
    file: &File,
    source: &Source,
) -> Result<BTreeMap<String, Template>, ConfigError> {
    let mut templates = BTreeMap::new();
    for ((name, budget), table) in budgets.iter().zip(file.budgets.values()).filter(|it| it.0.1.per == Per::Value) {
        let at = || source.at(&["budgets", name, "per"]);
        for (tool_name, tool) in tools.iter().filter(|(tool, _)| budget.covers(tool)) {
            let template = Template::parse(&table.per, tool.facts.scope(tool.schema.source()))
                .map_err(|error| at().error(format!("for {tool_name}, {}", error.message), error.help))?;
            if template.placeholders().next().is_none() || template.uses(Placeholders::ActionId) {
                let known = HOLDERS.map(Per::as_str).into_iter().chain(["{args.NAME}", "{facts.NAME.FIELD}"]);
                let message = format!("`{}` is not a value that this key takes", table.per);
                return Err(at().error(message, suggest(&table.per, known)));
            }
            templates.insert(name.clone(), template);
        }
    }
    Ok(templates)
}
