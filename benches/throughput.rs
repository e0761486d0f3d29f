//! Allowed actions on SQLite: plain, with a fact, and as the input grows.

use std::time::Duration;

use anyhow::Result;

use crate::Options;
use crate::figures::Figures;
use crate::gate::Project;
use crate::load::{median, rate, rates_by_turns};

const ONE_FACT: &str = r#"[tools.order]
effect = "read"
schema = { type = "object" }
http = { method = "GET", url = "TOOL/orders/{args.id}" }
[facts.order]
tools = ["allowed"]
tool = "order"
arguments = { id = "{args.ref}" }
fields = { left = { integer = "$.left" } }
"#;
const FACTS_RULE: &str = r#"forbid (principal, action == Action::"allowed", resource)
when { context.args has amount && context.args.amount > context.facts.order.left };"#;

pub async fn allow(options: &Options, figures: &mut Figures) -> Result<()> {
    for _ in 0..options.runs {
        let project = Project::new().await?;
        let gate = project.serve().await?;
        let cpu = gate.cpu_milliseconds()?;
        tokio::time::sleep(Duration::from_secs(3)).await;
        figures.add("idle, MiB", gate.mebibytes("VmRSS")?);
        figures.add("idle, CPU ms in 3 s", gate.cpu_milliseconds()? - cpu);
        figures.add("32 clients, actions/s", rate(&gate.client).await?);
        figures
            .add("the gate's CPU, µs an action", (gate.cpu_milliseconds()? - cpu) * 1e3 / project.tool.posts() as f64);
        figures.add("1 client, median ms", median(1000, async |_| gate.client.allow().await).await?);
        gate.client.get("/v1/ledger").await?;
        project.run(&["backup", "--out", "copy.db"]).await?;
        figures.add(
            "stored, bytes an action",
            project.path("copy.db").metadata()?.len() as f64 / project.tool.posts() as f64,
        );
    }
    Ok(())
}

pub async fn beside_the_last_release(options: &Options, figures: &mut Figures) -> Result<()> {
    for _ in 0..options.runs {
        let (Some(earlier), project) = (Project::of_the_last_release().await?, Project::new().await?) else {
            return Ok(());
        };
        let gates = [earlier.serve().await?, project.serve().await?];
        let [before, now] = rates_by_turns([&gates[0].client, &gates[1].client]).await?;
        figures.add("the last release, actions/s", before);
        figures.add("this one, actions/s", now);
        figures.add("this one, % of it", 100.0 * now / before);
        figures.add("this one's CPU, % of it", 100.0 * gates[1].cpu_milliseconds()? / gates[0].cpu_milliseconds()?);
    }
    Ok(())
}

pub async fn facts(options: &Options, figures: &mut Figures) -> Result<()> {
    for _ in 0..options.runs {
        let (plain, looking) = (Project::new().await?, Project::new().await?);
        looking.append("keyturn.toml", &ONE_FACT.replace("TOOL", &looking.tool.url))?;
        looking.append("policy.cedar", FACTS_RULE)?;
        let (other, gate) = (plain.serve().await?, looking.serve().await?);
        let [without, with] = rates_by_turns([&other.client, &gate.client]).await?;
        figures.add("no fact, actions/s", without);
        figures.add("one fact, actions/s", with);
        figures.add("kept, %", 100.0 * with / without);
        figures.add("the gate's CPU, µs an action", gate.cpu_milliseconds()? * 1e3 / looking.tool.posts() as f64);
        figures.add("1 client, median ms", median(1000, async |_| gate.client.allow().await).await?);
    }
    Ok(())
}

pub async fn growth(options: &Options, figures: &mut Figures) -> Result<()> {
    for size in [10, 100, 1000].repeat(options.runs) {
        let [plain, rules, tools, both] =
            [Project::new().await?, Project::new().await?, Project::new().await?, Project::new().await?];
        for n in 0..size {
            rules.append("policy.cedar", &format!("forbid (principal, action == Action::\"allowed\", resource) when {{ context.args.ref like \"*frozen-{n}*\" }};\n"))?;
            tools.add_tool(&format!("tool{n}"))?;
            both.add_tool(&format!("tool{n}"))?;
            both.append(
                "policy.cedar",
                &format!("forbid (principal, action, resource) when {{ context.args.ref like \"*frozen-{n}*\" }};\n"),
            )?;
        }
        let text = format!(r#","text":"{}""#, "Move it. ".repeat(size * 110));
        for (name, project, more) in [
            ("kB of arguments", plain, text.as_str()),
            ("rules", rules, ""),
            ("tools", tools, ""),
            ("tools and unscoped rules", both, ""),
        ] {
            let began = tokio::time::Instant::now();
            let gate = project.serve().await?;
            if more.is_empty() {
                figures.add(format!("{size} {name}, start, ms"), began.elapsed().as_secs_f64() * 1e3);
                figures.add(format!("{size} {name}, peak MiB"), gate.mebibytes("VmHWM")?);
            }
            figures.add(
                format!("{size} {name}, median ms"),
                median(50, async |_| gate.client.allow_with(more).await).await?,
            );
        }
    }
    Ok(())
}
