use std::collections::BTreeMap;

use keyturn_core::rules::{Budget, amount};

use crate::error::ConfigError;
use crate::file::File;
use crate::routes::crontab;
use crate::source::Source;
use crate::tools::check_patterns;

pub fn read(file: &File, source: &Source) -> Result<BTreeMap<String, Budget>, ConfigError> {
    let mut budgets = BTreeMap::new();
    for (name, table) in &file.budgets {
        let keys = |key| ["budgets", name, key];
        source.check_name(&["budgets", name], name)?;
        check_patterns(&keys("tools"), &table.tools, file, source)?;
        if table.tools.is_empty() {
            return Err(source
                .at(&keys("tools"))
                .error("the budget would limit nothing", "list the tools that draw on it"));
        }
        let no_amount =
            || source.at(&keys("limit")).error("it is not an amount", "write a number that is not negative");
        let budget = Budget {
            tools: table.tools.clone(),
            limit: amount(&table.limit).ok_or_else(no_amount)?,
            per: table.per,
            resets: crontab(keys("resets"), table.resets.as_ref(), table.timezone.as_deref(), source)?,
        };
        budgets.insert(name.clone(), budget);
    }
    Ok(budgets)
}
