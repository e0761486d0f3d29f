use std::collections::{BTreeMap, HashMap};

use keyturn_core::model::SCANNER;
use keyturn_core::rules::Issuer;
use keyturn_tools::Endpoint;

use crate::error::ConfigError;
use crate::file::File;
use crate::source::Source;
use crate::tools::check_patterns;

pub fn read(file: &File, source: &Source) -> Result<BTreeMap<String, Issuer>, ConfigError> {
    let mut issuers = BTreeMap::new();
    for (name, table) in &file.issuers {
        let keys = |key| ["issuers", name, key];
        source.check_name(&["issuers", name], name)?;
        check_patterns(&keys("tools"), &table.tools, file, source)?;
        for (is_wrong, key, message, help) in [
            (name == SCANNER, "", "this name is the gate's own scanner's", "choose another"),
            (table.tools.is_empty(), "tools", "no action would need its receipt", "list the tools that require it"),
            (
                !table.key.is_usable(),
                "key",
                "it is not an Ed25519 public key",
                "copy what `keyturn key generate` prints",
            ),
            (table.max_age.0.as_secs() == 0, "max_age", "every receipt would be too old", "write a second or more"),
        ] {
            if is_wrong {
                return Err(source.at(&keys(key)).error(message, help));
            }
        }
        let issuer = Issuer {
            kind: table.kind,
            key: table.key,
            tools: table.tools.clone(),
            max_age: table.max_age.0,
            is_fetched: table.url.is_some(),
        };
        issuers.insert(name.clone(), issuer);
    }
    Ok(issuers)
}

pub fn endpoints(file: &File, source: &Source) -> Result<HashMap<String, Endpoint>, ConfigError> {
    let connect = |(name, url): (&String, &String)| {
        let refuse = |cause| {
            source.at(&["issuers", name, "url"]).error(cause, "write it like \"https://risk.example.com/receipt\"")
        };
        Ok((name.clone(), Endpoint::new(url).map_err(refuse)?))
    };
    file.issuers.iter().filter_map(|(name, table)| Some((name, table.url.as_ref()?))).map(connect).collect()
}
