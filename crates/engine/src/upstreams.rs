//! Keeps the MCP servers behind the gate ready.

use std::time::Duration;

use keyturn_tools::Executor;

use crate::Active;

const RECHECK_TIME: Duration = Duration::from_secs(10);

impl Active {
    /// So that the first call does not pay for a server's start.
    pub(crate) fn start_upstreams(&self) {
        for upstream in self.config.upstreams.iter().cloned() {
            let credential = self.credential(upstream.credential.as_ref()).cloned();
            tokio::spawn(async move {
                if let Err(why) = upstream.check(credential).await {
                    tracing::warn!(
                        upstream = upstream.name,
                        why,
                        "an MCP server is not ready; `keyturn pin --check` shows its errors"
                    );
                }
            });
        }
    }

    /// A tool that differs from its pin is never called, so nothing else would notice that it has been put right.
    pub(crate) async fn recheck_pin(&self, tool: &str) {
        if let Some(Executor::Mcp(tool)) = self.config.tools.get(tool).map(|tool| &tool.executor)
            && tool.differs_from_pin()
        {
            let credential = self.credential(tool.upstream.credential.as_ref()).cloned();
            let _ = tokio::time::timeout(RECHECK_TIME, tool.upstream.check(credential)).await;
        }
    }
}
