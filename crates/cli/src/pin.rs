//! Writes what the MCP servers offer now to the lock file, and says what that changes.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use keyturn_config::{Lock, Unpinned};
use keyturn_tools::mcp::Pin as Pinned;

#[derive(clap::Args)]
pub struct Pin {
    /// Write nothing, and exit 1 if any tool differs from its pin
    #[arg(long)]
    check: bool,
}

impl Pin {
    pub async fn run(self, path: &Path) -> anyhow::Result<()> {
        let Unpinned { lock_file, upstreams } = Unpinned::load(path)?;
        let (mut lock, mut changes) = (Lock::default(), 0);
        for (upstream, credential) in &upstreams {
            let server = &upstream.name;
            let mut tools = upstream
                .survey(credential.as_ref())
                .await
                .map_err(|why| anyhow!("[mcp.{server}] cannot be pinned: {why}"))?;
            tools.retain(|tool, pin| {
                Unpinned::flaw(server, tool, pin)
                    .inspect(|flaw| note!("warning: {server}.{tool} is left out: {flaw}"))
                    .is_none()
            });
            for (change, tool) in differences(&upstream.pins, &tools) {
                say!("{change:8} {server}.{tool}");
                changes += 1;
            }
            lock.mcp.insert(server.clone(), tools);
        }
        if self.check {
            ensure!(changes == 0, "tools differ from {}; review them, and run `keyturn pin`", lock_file.display());
            say!("Every tool is as it was pinned.");
            return Ok(());
        }
        ensure!(!upstreams.is_empty(), "there is nothing to pin; add an [mcp.NAME] table to {}", path.display());
        std::fs::write(&lock_file, serde_json::to_string_pretty(&lock)? + "\n")
            .with_context(|| format!("{} cannot be written", lock_file.display()))?;
        let count: usize = lock.mcp.values().map(BTreeMap::len).sum();
        say!(
            "Pinned {count} tools in {}. Models read their descriptions, so review it. Then start or reload the gate.",
            lock_file.display()
        );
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
