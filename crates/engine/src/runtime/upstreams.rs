//! Keeps the MCP servers behind the gate ready.

use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::future::join_all;
use keyturn_config::ConfigSnapshot;
use keyturn_tools::mcp::McpTool;

const RECHECK_TIME: Duration = Duration::from_secs(10);

/// So that a tenant's first call does not pay for a server's start.
pub(crate) fn start_upstreams(snapshot: &ConfigSnapshot) {
    for upstream in &snapshot.config.upstreams {
        let tools: Vec<_> = upstream.pins.keys().map(|tool| format!("{}.{tool}", upstream.name)).collect();
        let users = snapshot.config.directory.agents.values().filter(|it| tools.iter().any(|tool| it.is_granted(tool)));
        for tenant in users.map(|agent| agent.tenant.clone()).collect::<BTreeSet<_>>() {
            let (upstream, credential) = (upstream.clone(), snapshot.credential(upstream.credential.as_ref()).cloned());
            tokio::spawn(async move {
                if let Err(setback) = upstream.check(&tenant, credential).await {
                    tracing::warn!(
                        upstream = upstream.name,
                        why = setback.why,
                        "an MCP server is not ready; `keyturn pin --check` shows its errors"
                    );
                }
            });
        }
    }
}

pub(crate) async fn stop_upstreams(snapshot: &ConfigSnapshot) {
    join_all(snapshot.config.upstreams.iter().map(|it| it.stop(snapshot.credential(it.credential.as_ref())))).await;
}

/// A tool that differs from its pin is never called, so nothing else would notice that it has been put right.
pub(crate) async fn recheck_pin(snapshot: &ConfigSnapshot, agent: &str, tool: &str) {
    if let Some(tool) = snapshot.config.tools.get(tool).and_then(|tool| tool.executor.of_kind::<McpTool>())
        && let Some(agent) = snapshot.config.directory.agents.get(agent)
        && tool.differs_from_pin(&agent.tenant)
    {
        let credential = snapshot.credential(tool.upstream.credential.as_ref()).cloned();
        let _ = tokio::time::timeout(RECHECK_TIME, tool.upstream.check(&agent.tenant, credential)).await;
    }
}
