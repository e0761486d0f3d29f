//! MCP servers, and the lock file that pins their tools.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use keyturn_base::text::{suggest, wildcard_matches};
use keyturn_policy::ArgumentSchema;
use keyturn_tools::mcp::{Address, Pin, Upstream};
use keyturn_tools::{Credential, Endpoint};
use serde::{Deserialize, Serialize};

use crate::credentials;
use crate::error::ConfigError;
use crate::file::{File, McpTable};
use crate::source::{Source, is_name};
use crate::tools::mcp_name;

const LOCK_FILE: &str = "keyturn.lock";

/// Each server's tools, by their own names.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lock {
    pub mcp: BTreeMap<String, BTreeMap<String, Pin>>,
}

/// What `keyturn pin` needs of a config, which cannot be loaded whole before its tools are pinned.
pub struct Unpinned {
    pub lock_file: PathBuf,
    /// Each with its pins so far, and its credential.
    pub upstreams: Vec<(Upstream, Option<Arc<Credential>>)>,
}

impl Unpinned {
    pub fn load(path: &Path) -> Result<Self, ConfigError> {
        let (source, file) = Source::read(path)?;
        let (mut lock, credentials) = (read_lock(&source).unwrap_or_default(), credentials::read(&file, &source)?);
        let open = |(name, table): (&String, &McpTable)| {
            let upstream = upstream(name, table, lock.mcp.remove(name).unwrap_or_default(), &file, &source)?;
            let credential = credentials.iter().find(|it| table.credential.as_ref() == Some(&it.name));
            Ok((upstream, credential.map(|it| it.read().map(Arc::new)).transpose()?))
        };
        Ok(Self {
            lock_file: source.resolve(LOCK_FILE),
            upstreams: file.mcp.iter().map(open).collect::<Result<_, _>>()?,
        })
    }

    /// Leaves out the tools that cannot be imported. Gives a warning for each of them, and for whatever else is odd.
    pub fn sift(server: &str, tools: &mut BTreeMap<String, Pin>) -> Vec<String> {
        let (mut warnings, mut served) = (Vec::new(), BTreeMap::new());
        tools.retain(|tool, pin| {
            let name = format!("{server}.{tool}");
            let imported = match served.get(&mcp_name(&name)) {
                _ if !is_name(&name) => Err("its name is longer than 128 bytes".to_owned()),
                Some(twin) => Err(format!("over MCP it would have the same name as {twin}")),
                None => {
                    ArgumentSchema::imported(pin.schema.clone()).map_err(|it| format!("its schema is not usable: {it}"))
                }
            };
            match &imported {
                Err(flaw) => warnings.push(format!("{name} is left out: {flaw}")),
                Ok((_, unchecked)) => {
                    warnings.extend(
                        unchecked
                            .iter()
                            .map(|it| format!("{name}: {it} in its schema is not valid, so only its server checks it")),
                    );
                    if mcp_name(&name) != name.replace('.', "_") {
                        warnings.push(format!("{name} is served as {}, a name that model APIs take", mcp_name(&name)));
                    }
                    served.insert(mcp_name(&name), name);
                }
            }
            imported.is_ok()
        });
        warnings
    }
}

fn read_lock(source: &Source) -> Result<Lock, ConfigError> {
    if !source.resolve(LOCK_FILE).exists() {
        return Ok(Lock::default());
    }
    let file = source.read_named(&["mcp"], LOCK_FILE)?;
    serde_json::from_str(file.text()).map_err(|error| {
        file.place(error.line(), error.column())
            .error(format!("it is not a lock file: {error}"), "run `keyturn pin` again")
    })
}

pub fn read(file: &File, source: &Source) -> Result<Vec<Arc<Upstream>>, ConfigError> {
    let mut lock = if file.mcp.is_empty() { Lock::default() } else { read_lock(source)? };
    let read_one = |(name, table): (&String, &McpTable)| {
        let pins = lock.mcp.remove(name);
        let is_pinned = pins.is_some();
        let upstream = upstream(name, table, pins.unwrap_or_default(), file, source)?;
        if !is_pinned {
            return Err(source
                .at(&["mcp", name])
                .error(format!("the tools of `{name}` are not pinned"), "run `keyturn pin`, and review keyturn.lock"));
        }
        let tools = || upstream.pins.keys().map(String::as_str);
        // A pattern is for whatever a server may have. A plain name that fits nothing is a slip.
        match table
            .read
            .iter()
            .find(|pattern| !pattern.contains('*') && !tools().any(|tool| wildcard_matches(pattern, tool)))
        {
            Some(stray) => Err(source
                .at(&["mcp", name, "read"])
                .error(format!("the server has no tool `{stray}`"), suggest(stray, tools()))),
            None => Ok(Arc::new(upstream)),
        }
    };
    file.mcp.iter().map(read_one).collect()
}

fn upstream(
    name: &str,
    table: &McpTable,
    pins: BTreeMap<String, Pin>,
    file: &File,
    source: &Source,
) -> Result<Upstream, ConfigError> {
    let at = |key| source.at(&["mcp", name, key]);
    source.check_name(&["mcp", name], name)?;
    let address = match (&table.command, &table.url, &table.credential) {
        (Some(argv), None, None) if !argv.is_empty() => Address::Command(argv.clone(), source.launcher(&table.env)),
        (Some(_), None, Some(_)) => {
            return Err(at("credential").error("a command takes no credential", "name its variable in `env`"));
        }
        (None, Some(_), _) if !table.env.is_empty() => {
            return Err(at("env").error("only a command has an environment", "use `credential`"));
        }
        (None, Some(url), credential) => {
            let endpoint = Endpoint::new(url)
                .map_err(|cause| at("url").error(cause, "write it like \"https://example.com/mcp\""))?;
            if let Some(credential) = credential
                && source
                    .find(&["mcp", name, "credential"], "credentials", &file.credentials, credential)?
                    .aws
                    .is_some()
            {
                return Err(
                    at("credential").error("an `aws` credential only signs for HTTP tools", "name one with a token")
                );
            }
            Address::Url(endpoint)
        }
        _ => return Err(at("command").error("an MCP server needs one address", "give it either `command` or `url`")),
    };
    Ok(Upstream::new(name, address, table.credential.clone(), pins))
}
