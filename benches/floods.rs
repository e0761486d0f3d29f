//! Loads that would take a gate's memory or starve its other callers.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep};

use crate::Options;
use crate::figures::Figures;
use crate::gate::{Gate, Project};
use crate::load::{Client, drive, expect, json_of, median, times};
use crate::pages::Browser;

/// A megabyte, in as many values as a request may have.
pub fn wide() -> String {
    format!(r#","list":{}"#, json!(vec![123_456_789; 99_000]))
}

pub async fn park_wide(gate: &Gate) -> Result<Value> {
    let answer = gate.client.try_submit("gated", &wide(), "").await?;
    expect(&answer, "awaiting_approval").and_then(|()| json_of(&answer))
}

async fn unread(gate: &Gate, count: usize, path: &str) -> Result<Vec<TcpStream>> {
    send_on_each(gate, count, &format!("GET {path} HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer driver\r\n\r\n")).await
}

/// Opens many connections, and reads no answer.
async fn send_on_each(gate: &Gate, count: usize, request: &str) -> Result<Vec<TcpStream>> {
    let mut open = Vec::new();
    for _ in 0..count {
        let mut stream = TcpStream::connect(gate.client.url.trim_start_matches("http://")).await?;
        stream.write_all(request.as_bytes()).await?;
        open.push(stream);
    }
    Ok(open)
}

pub async fn memory(options: &Options, figures: &mut Figures) -> Result<()> {
    for _ in 0..options.runs {
        let project = Project::new().await?;
        let (gate, list) = (project.serve().await?, wide());
        let answers = try_join_all((0..40).map(|_| gate.client.try_submit("gated", &list, ""))).await?;
        ensure!(answers.iter().all(|it| [201, 503].contains(&it.status().as_u16())));
        figures.add("40 wide requests at once, peak MiB", gate.mebibytes("VmHWM")?);
        drive(1, times(15), async |_| park_wide(&gate).await).await?;
        let action = park_wide(&gate).await?;
        let path = format!("/v1/actions/{}?wait=60", action["id"].as_str().context("no id")?);
        let page = Browser::sign_in(&gate.client).await?.open(&path.replace("/v1", "/inbox")).await?;
        figures.add("the page of one, kB", page as f64 / 1e3);
        gate.kill().await?;

        let gate = project.serve().await?;
        gate.client.get("/v1/actions?limit=16").await?;
        figures.add("a list of 16, peak MiB", gate.mebibytes("VmHWM")?);
        let lists = unread(&gate, 250, "/v1/actions").await?;
        sleep(Duration::from_secs(2)).await;
        figures.add("250 lists that nobody reads, peak MiB", gate.mebibytes("VmHWM")?);
        figures.add("beside them /readyz, median ms", median(20, async |_| gate.client.get("/readyz").await).await?);
        drop(lists);
        gate.kill().await?;

        let gate = project.serve().await?;
        let polls = unread(&gate, 4000 / options.shrink, &path).await?;
        // Its own read waits behind theirs.
        gate.client.get(&path.replace("=60", "=5")).await?;
        gate.client.approve(&action).await?;
        sleep(Duration::from_secs(2)).await;
        figures.add("4,000 long polls on one, woken and not read, peak MiB", gate.mebibytes("VmHWM")?);
        drop(polls);
        figures.add("1,000 MCP waits whose clients hang up, freed after ms", hang_up_on_waits(&gate).await?);
    }
    Ok(())
}

/// Until the gate has closed their connections.
async fn hang_up_on_waits(gate: &Gate) -> Result<f64> {
    let action = json_of(&gate.client.park("gated", "").await?)?;
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "keyturn_wait", "arguments": {"id": action["id"]}}}).to_string();
    let head = "POST /mcp HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer driver\r\nContent-Type: application/json\r\n\
        Accept: application/json, text/event-stream\r\nMcp-Protocol-Version: 2025-11-25";
    sleep(Duration::from_secs(1)).await;
    let before = gate.descriptors()?;
    let waits = send_on_each(gate, 1000, &format!("{head}\r\nContent-Length: {}\r\n\r\n{call}", call.len())).await?;
    sleep(Duration::from_secs(1)).await;
    ensure!(gate.descriptors()? >= before + waits.len() / 2, "they do not wait");
    let began = Instant::now();
    drop(waits);
    while gate.descriptors()? > before {
        sleep(Duration::from_millis(5)).await;
    }
    Ok(began.elapsed().as_secs_f64() * 1e3)
}

/// An agent opens more long polls than the gate has descriptors.
pub async fn kill_switch_behind_polls() -> Result<f64> {
    let mut project = Project::new().await?;
    project.descriptors = Some(1024);
    let gate = project.serve().await?;
    let action = json_of(&gate.client.park("gated", "").await?)?;
    let _polls =
        unread(&gate, 1500, &format!("/v1/actions/{}?wait=60", action["id"].as_str().context("no id")?)).await?;
    let (operator, began) = (Client::new(gate.client.url.clone()), Instant::now());
    operator.set_brake(&json!({"outcome": "BLOCK", "reason": "Stop"})).await?;
    Ok(began.elapsed().as_secs_f64() * 1e3)
}
