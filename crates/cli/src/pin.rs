//! Writes what the MCP servers offer now to the lock file, and says what that changes.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use keyturn_config::{Lock, Unpinned};
use keyturn_tools::mcp::Pin as Pinned;
use serde_json::{Value, json};

#[derive(clap::Args)]
pub struct Pin {
    /// Write nothing, and exit 1 if any tool differs from its pin
    #[arg(long)]
    check: bool,
    /// Print the changes as JSON
    #[arg(long)]
    json: bool,
}

impl Pin {
    pub async fn run(self, path: &Path) -> anyhow::Result<()> {
        let Unpinned { lock_file, upstreams } = Unpinned::load(path)?;
        let (mut lock, mut changes) = (Lock::default(), Vec::new());
        for (upstream, credential) in &upstreams {
            let server = &upstream.name;
            let mut tools = upstream
                .survey(credential.as_ref())
                .await
                .map_err(|setback| anyhow!("[mcp.{server}] cannot be pinned: {}", setback.why))?;
            Unpinned::sift(server, &mut tools).iter().for_each(|warning| note!("warning: {warning}"));
            // An equal pin may be written in another order, which would change the hash that paused actions name.
            for (tool, pin) in &mut tools {
                if let Some(pinned) = upstream.pins.get(tool).filter(|pinned| *pinned == pin) {
                    pin.clone_from(pinned);
                }
            }
            changes
                .extend(differences(&upstream.pins, &tools).map(|(change, tool)| (change, format!("{server}.{tool}"))));
            lock.mcp.insert(server.clone(), tools);
        }
        if self.json {
            crate::output::json(
                changes.iter().map(|(change, tool)| json!({"tool": tool, "change": change})).collect::<Value>(),
            );
        }
        let tell = |line: String| {
            if !self.json {
                say!("{line}")
            }
        };
        changes.iter().for_each(|(change, tool)| tell(format!("{change:8} {tool}")));
        if self.check {
            ensure!(
                changes.is_empty(),
                "tools differ from {}; review them, and run `keyturn pin`",
                lock_file.display()
            );
            tell("Every tool is as it was pinned.".to_owned());
            return Ok(());
        }
        ensure!(!upstreams.is_empty(), "there is nothing to pin; add an [mcp.NAME] table to {}", path.display());
        std::fs::write(&lock_file, serde_json::to_string_pretty(&lock)? + "\n")
            .with_context(|| format!("{} cannot be written", lock_file.display()))?;
        let count: usize = lock.mcp.values().map(BTreeMap::len).sum();
        tell(format!(
            "Pinned {count} tools in {}. Models read their descriptions, so review it. Then start or reload the gate.",
            lock_file.display()
        ));
        Ok(())
    }
}

fn differences<'a>(
    pinned: &'a BTreeMap<String, Pinned>,
    offered: &'a BTreeMap<String, Pinned>,
) -> impl Iterator<Item = (&'static str, &'a String)> {
    let differing = offered.iter().filter(|(tool, pin)| pinned.get(*tool) != Some(pin));
    let differing = differing.map(|(tool, _)| (if pinned.contains_key(tool) { "changed" } else { "added" }, tool));
    differing.chain(pinned.keys().filter(|tool| !offered.contains_key(*tool)).map(|tool| ("removed", tool)))
}
