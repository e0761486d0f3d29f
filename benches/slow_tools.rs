//! Tools that cannot take all that they are sent.

use std::time::Duration;

use anyhow::Result;
use serde_json::json;
use tokio::time::{Instant, sleep};

use crate::Options;
use crate::figures::Figures;
use crate::gate::Project;
use crate::load::{CLIENTS, drive, expect, times};

/// The tool takes connections and never answers.
pub async fn hung_tool(options: &Options, figures: &mut Figures) -> Result<()> {
    for limit in ["", "concurrency = 8"].repeat(options.runs) {
        let (project, hung) = (Project::new().await?, tokio::net::TcpListener::bind("127.0.0.1:0").await?);
        let tool = format!("[tools.hung]\nschema.type = \"object\"\ntimeout = \"5m\"\n{limit}\nhttp.url");
        project.append("keyturn.toml", &format!("{tool} = \"http://{}\"\n", hung.local_addr()?))?;
        let gate = project.serve().await?;
        let submit = async |n: usize| {
            let request = gate
                .client
                .request("POST", "/v1/actions?wait=0", "driver")
                .header("idempotency-key", format!("hung-{n}"));
            expect(
                &gate.client.send(request, json!({"tool": "hung", "arguments": {"n": n}}).to_string()).await?,
                r#""final":false"#,
            )
        };
        drive(CLIENTS, times(3000 / options.shrink), submit).await?;
        let (cpu, written) = (gate.cpu_milliseconds()?, gate.written_bytes()?);
        sleep(Duration::from_secs(5)).await;
        figures.add(format!("3,000 behind it, CPU ms in 5 s {limit}"), gate.cpu_milliseconds()? - cpu);
        figures.add(format!("written in 5 s, kB {limit}"), (gate.written_bytes()? - written) / 1e3);

        drive(CLIENTS, times(7000 / options.shrink), async |_| gate.client.park("gated", "").await).await?;
        let (began, brake) = (Instant::now(), json!({"outcome": "BLOCK", "reason": "Stop", "cancel_pending": true}));
        gate.client.set_brake(&brake).await?;
        figures.add(format!("the answer to a brake that cancels 10,000, s {limit}"), began.elapsed().as_secs_f64());
    }
    Ok(())
}

/// Thirty calls at once. The server fails any that comes while it has another.
pub async fn one_at_a_time(options: &Options, figures: &mut Figures) -> Result<()> {
    for _ in 0..options.runs {
        let project = Project::new().await?;
        project.append(
            "keyturn.toml",
            &format!("[mcp.single]\nurl = \"{}/single\"\nconcurrency = 1\n", project.tool.url),
        )?;
        project.run(&["pin"]).await?;
        let (gate, began) = (project.serve().await?, Instant::now());
        drive(30, times(30), async |_| expect(&gate.client.try_submit("single.write", "", "").await?, "")).await?;
        while gate.client.has("state=ready").await? || gate.client.has("state=executing").await? {
            sleep(Duration::from_millis(5)).await;
        }
        figures.add("30 calls of 50 ms, one at a time, s", began.elapsed().as_secs_f64());
        let succeeded = gate.client.get("/v1/actions?state=succeeded").await?;
        figures.add("of those, succeeded", succeeded["items"].as_array().map_or(0, Vec::len) as f64);
    }
    Ok(())
}
