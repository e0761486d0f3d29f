//! How each tool is run.

use std::sync::Arc;

use keyturn_base::text::{suggest, wildcard_matches};
use keyturn_core::model::EffectClass;
use keyturn_tools::mcp::{McpTool, Upstream};
use keyturn_tools::{AgentTool, CommandTool, Executor, HttpTool};
use serde_json::{Value, json};

use crate::error::ConfigError;
use crate::file::{File, Runner, ToolTable};
use crate::tool_reader::Reader;

/// Gives every pinned tool a table, and fills in what its own table leaves out.
pub fn import(file: &mut File, upstreams: &[Arc<Upstream>]) {
    for upstream in upstreams {
        let reads = file.mcp.get(&upstream.name).map_or(&[][..], |table| &table.read);
        for (name, pin) in &upstream.pins {
            let table = file.tools.entry(format!("{}.{name}", upstream.name)).or_default();
            table.description = table.description.take().or_else(|| pin.description.clone());
            if reads.iter().any(|pattern| wildcard_matches(pattern, name)) {
                table.effect.get_or_insert(EffectClass::Read);
            }
        }
    }
}

pub struct Way {
    pub executor: Executor,
    pub credential: Option<String>,
    /// Whatever in it shapes a request.
    pub shape: Value,
}

impl Reader<'_> {
    /// Comes before anything else is read of a table, since one with no way to run is most likely misnamed.
    pub fn check_way(&self) -> Result<(), ConfigError> {
        let ToolTable { http, command, run, .. } = self.table;
        let here = self.source.at(&["tools", self.name]);
        let server = self.upstreams.iter().find(|it| self.name.starts_with(&format!("{}.", it.name)));
        match (
            [http.is_some(), command.is_some(), run.is_some(), self.imported().is_some()]
                .iter()
                .filter(|it| **it)
                .count(),
            server,
        ) {
            (1, _) if self.table.clean_errors.is_some() && (http.is_some() || command.is_some()) => {
                let (place, help) =
                    (self.source.at(&["tools", self.name, "clean_errors"]), "list its refusals in `refused`");
                Err(place.error("only an imported tool, or one that the agent runs, has errors with no status", help))
            }
            (1, _) => Ok(()),
            (0, Some(server)) => {
                let own = &self.name[server.name.len() + 1..];
                Err(here.error(
                    format!("{} has no pinned tool `{own}`", server.name),
                    suggest(own, server.pins.keys().map(String::as_str)),
                ))
            }
            _ => Err(here.error(
                format!("{} needs one way to run", self.name),
                "give it one of `http`, `command` and `run = \"agent\"`, or none if it is imported",
            )),
        }
    }

    pub fn imported(&self) -> Option<(&Arc<Upstream>, &str)> {
        self.upstreams.iter().find_map(|upstream| {
            let name = self.name.strip_prefix(&upstream.name)?.strip_prefix('.')?;
            upstream.pins.contains_key(name).then_some((upstream, name))
        })
    }

    pub fn way(&self, schema: &Value) -> Result<Way, ConfigError> {
        let (table, source, file) = (self.table, self.source, self.file);
        if let Some(spec) = &table.http {
            let key = |key| ["tools", self.name, "http", key];
            let credential = spec
                .credential
                .as_ref()
                .map(|name| source.find(&key("credential"), "credentials", &file.credentials, name));
            let carrier = credential.transpose()?.map(|credential| [credential.header.as_str(), credential.prefix()]);
            let authority = spec.ca_file.as_ref().map(|path| source.read_named(&key("ca_file"), path)).transpose()?;
            let readback_url = table.readback.as_ref().and_then(|readback| readback.url.as_deref()).unwrap_or_default();
            let by_tls = readback_url.to_lowercase().starts_with("https:");
            let http = HttpTool::new(
                spec,
                schema,
                authority.as_ref().map(|file| file.text().as_bytes()),
                by_tls,
                table.timeout.0,
            );
            let executor = Executor::new(http.map_err(|error| self.locate(error))?);
            return Ok(Way {
                executor,
                credential: spec.credential.clone(),
                shape: json!({"http": spec, "carrier": carrier}),
            });
        }
        if let Some(spec) = &table.command {
            let command =
                CommandTool::new(spec, schema, source.launcher(&spec.env)).map_err(|error| self.locate(error))?;
            return Ok(Way { executor: Executor::new(command), credential: None, shape: json!({"command": spec}) });
        }
        let Some(((upstream, name), server)) = self.imported().and_then(|it| Some((it, file.mcp.get(&it.0.name)?)))
        else {
            return Ok(Way {
                executor: Executor::new(AgentTool),
                credential: None,
                shape: json!({"run": Runner::Agent}),
            });
        };
        let (clean_errors, is_read) =
            (table.clean_errors.unwrap_or(server.clean_errors), table.effect == Some(EffectClass::Read));
        Ok(Way {
            executor: Executor::new(McpTool {
                upstream: upstream.clone(),
                name: name.to_owned(),
                clean_errors,
                is_read,
            }),
            credential: server.credential.clone(),
            shape: json!({"mcp": (&server.command, &server.url, &server.env), "pin": upstream.pins.get(name)}),
        })
    }
}
