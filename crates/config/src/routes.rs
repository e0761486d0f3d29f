use std::collections::BTreeMap;

use chrono_tz::{TZ_VARIANTS, Tz};
use keyturn_base::crontab::Crontab;
use keyturn_base::text::closest;
use serde::Deserialize;
use serde_json::Value;

use crate::error::ConfigError;
use crate::file::File;
use crate::source::Source;

pub fn read(file: &File, source: &Source) -> Result<BTreeMap<String, Option<Crontab>>, ConfigError> {
    let mut routes = BTreeMap::new();
    for (name, table) in &file.routes {
        source.check_name(&["routes", name], name)?;
        routes.insert(
            name.clone(),
            crontab(["routes", name, "window"], table.window.as_ref(), table.timezone.as_deref(), source)?,
        );
    }
    Ok(routes)
}

/// Reads one crontab or a list of them, with the `timezone` beside it.
pub fn crontab(
    keys: [&str; 3],
    lines: Option<&Value>,
    zone: Option<&str>,
    source: &Source,
) -> Result<Option<Crontab>, ConfigError> {
    let name = zone.unwrap_or("UTC");
    let zone = name.parse::<Tz>().map_err(|_| {
        let meant = closest(name, TZ_VARIANTS.iter().map(|zone| zone.name()));
        let help = meant.map_or("use an IANA name, such as \"Europe/Berlin\"".to_owned(), |meant| {
            format!("did you mean `{meant}`?")
        });
        source.at(&[keys[0], keys[1], "timezone"]).error(format!("there is no time zone `{name}`"), help)
    })?;
    let Some(lines) = lines else { return Ok(None) };
    let refuse =
        |cause: String| source.at(&keys).error(cause, "write it like \"* 9-16 * * 1-5\", or as a list of such lines");
    let lines = lines.as_str().map(|line| vec![line.to_owned()]).or_else(|| Vec::deserialize(lines).ok());
    let lines = lines.filter(|lines| !lines.is_empty()).ok_or_else(|| refuse("it holds no crontab".to_owned()))?;
    Crontab::new(&lines, zone).map(Some).map_err(refuse)
}
