//! What the MCP door and the Claude Code hook add to a call.

use anyhow::{Result, ensure};
use serde_json::json;

use crate::Options;
use crate::figures::Figures;
use crate::gate::Project;
use crate::load::{Client, expect, median, unique};

pub async fn measure(options: &Options, figures: &mut Figures) -> Result<()> {
    let project = Project::new().await?;
    project.append(
        "keyturn.toml",
        &format!(
            "[tools.Bash]\nrun = \"agent\"\nschema.type = \"object\"\n[mcp.files]\nurl = \"{}/mcp\"\n",
            project.tool.url
        ),
    )?;
    project.run(&["pin"]).await?;
    let (gate, upstream) = (project.serve().await?, Client::new(project.tool.url.clone()));
    let hook = async |name: &str, call: u64| {
        let event = json!({"hook_event_name": name, "session_id": "s", "tool_use_id": call.to_string(), "tool_name": "Bash", "tool_input": {"command": format!("ls {call}")}});
        std::fs::write(project.path("event"), event.to_string())?;
        let mut hook = project.command(&["hook", "claude-code", "--url", &gate.client.url, "--token", "driver"]);
        ensure!(hook.stdin(std::fs::File::open(project.path("event"))?).status().await?.success());
        Ok(())
    };
    for run in 0..options.runs as u64 {
        let direct = median(1000, async |_| call(&upstream, "write").await).await?;
        let gated = median(1000, async |_| call(&gate.client, "files_write").await).await?;
        figures.add("MCP call, direct, median ms", direct);
        figures.add("MCP call, added by the gate, ms", gated - direct);
        for name in ["PreToolUse", "PostToolUse"] {
            figures.add(
                format!("hook process, {name}, median ms"),
                median(50, async |n| hook(name, run * 100 + n as u64).await).await?,
            );
        }
    }
    Ok(())
}

async fn call(client: &Client, name: &str) -> Result<()> {
    let message = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": {"n": unique()}}});
    let request = client
        .request("POST", "/mcp", "driver")
        .header("accept", "application/json, text/event-stream")
        .header("mcp-protocol-version", "2025-11-25");
    expect(&client.send(request, message.to_string()).await?, r#""text":"done""#)
}
