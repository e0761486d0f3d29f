//! The time of a whole decision over the airline calls in `../shared/data`, and how the scanner's grows with its input.

use std::error::Error;
use std::fmt::Write;
use std::hint::black_box;
use std::path::Path;
use std::time::{Duration, Instant};

use keyturn_config::Config;
use keyturn_engine::evaluate::{DryRun, Proposal};
use keyturn_policy::scanner;

use serde_json::{Value, json};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const RULES: usize = 50;
const ROUNDS: usize = 20;

fn main() -> Result<()> {
    let data = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data/airline");
    let tools: Vec<Value> = serde_json::from_slice(&std::fs::read(data.join("tools.json"))?)?;
    let lines = std::fs::read_to_string(data.join("calls.jsonl"))?;
    let calls = lines.lines().map(serde_json::from_str).collect::<serde_json::Result<Vec<Value>>>()?;
    for (label, for_every_tool) in [("10 for every tool, 40 for one each", 10), ("all 50 for every tool", RULES)] {
        let times = decide_all(&DryRun::new(config(&tools, for_every_tool)?), &calls)?;
        println!(
            "decision, {label}: median {:.1?}, 99th percentile {:.1?}",
            times[times.len() / 2],
            times[times.len() * 99 / 100]
        );
    }
    for unit in [
        "Please move my flight to Tuesday. ",
        "drop ",
        "DELETE FROM t WHERE a = 1; ",
        "$(",
        "http://",
        "4111 ",
        "'",
        "../a/",
    ] {
        let [small, large] = [100_000, 1_000_000].map(|bytes| scan(&unit.repeat(bytes / unit.len())));
        println!(
            "scanner, {unit:?} repeated: {small:.2?} at 100 kB, {large:.2?} at 1 MB ({:.1} times)",
            large.div_duration_f64(small)
        );
    }
    Ok(())
}

fn config(tools: &[Value], for_every_tool: usize) -> Result<Config> {
    let folder = tempfile::tempdir()?;
    let mut config = "deployment = \"bench\"\nagents.support.grant = [\"*\"]\n".to_owned();
    let mut texts = Vec::new();
    for tool in tools {
        let name = tool["name"].as_str().ok_or("a tool has no name")?;
        writeln!(config, "tools.{name} = {{ schema = \"{name}.json\", http.url = \"http://127.0.0.1:1/{name}\" }}")?;
        std::fs::write(folder.path().join(format!("{name}.json")), tool["parameters"].to_string())?;
        let mut properties = tool["parameters"]["properties"].as_object().into_iter().flatten();
        texts.extend(properties.find(|(_, schema)| schema["type"] == "string").map(|(argument, _)| (name, argument)));
    }
    let mut policy = "permit (principal == Agent::\"support\", action, resource);\n".to_owned();
    for (rule, (tool, argument)) in (1..RULES).zip(texts.iter().cycle()) {
        let (scope, condition) = match rule {
            _ if rule >= for_every_tool => {
                (format!("action == Action::{tool:?}"), format!("context.args.{argument} like \"*frozen-{rule}*\""))
            }
            _ if rule % 2 == 0 => ("action".to_owned(), format!("context.cost.greaterThan(decimal(\"{rule}00.0\"))")),
            _ => (
                "action".to_owned(),
                format!("context.findings.contains({:?})", scanner::FINDINGS[rule % scanner::FINDINGS.len()].0),
            ),
        };
        writeln!(policy, "forbid (principal, {scope}, resource) when {{ {condition} }};")?;
    }
    std::fs::write(folder.path().join("policy.cedar"), policy)?;
    std::fs::write(folder.path().join("keyturn.toml"), config)?;
    Ok(Config::load(&folder.path().join("keyturn.toml"))?)
}

/// From a parsed proposal to the machine's first step: schema, document, digest, scanner, policy and events. Sorted.
fn decide_all(dry_run: &DryRun, calls: &[Value]) -> Result<Vec<Duration>> {
    let mut times = Vec::new();
    for call in calls.iter().cycle().take(calls.len() * ROUNDS) {
        let proposal =
            Proposal::from_json(json!({"tool": call["tool"], "task": call["task"], "arguments": call["arguments"]}))?;
        let start = Instant::now();
        let outcome = dry_run.decide("support", proposal, &Default::default())?;
        times.push(start.elapsed());
        outcome.action.ruled.as_ref().ok_or("a call did not reach policy")?;
    }
    times.sort_unstable();
    Ok(times)
}

/// The quickest of several runs, which other work on the machine disturbs least.
fn scan(text: &str) -> Duration {
    let arguments = json!({"text": text});
    let times = [(); 15].map(|()| {
        let start = Instant::now();
        black_box(scanner::scan(black_box(&arguments)));
        start.elapsed()
    });
    times.into_iter().min().unwrap_or_default()
}
