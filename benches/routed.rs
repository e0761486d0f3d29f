//! The inbox, with 100,000 waiting actions that each have their own approver.

use anyhow::Result;
use tokio::time::Instant;

use crate::Options;
use crate::figures::Figures;
use crate::gate::Project;
use crate::load::{CLIENTS, drive, expect, median, times};
use crate::pages::Browser;

/// The tool's answer to this lookup names the owner that it was asked about.
const BY_OWNER: &str = r#"[tools.owner]
effect = "read"
schema = { type = "object" }
http = { method = "GET", url = "TOOL/orders/{args.id}" }
[facts.account]
tools = ["routed"]
tool = "owner"
arguments = { id = "{args.owner}" }
fields = { owner = { string = "$.id" } }
[approvals.owner]
people = "{facts.account.owner}"
"#;
const RULE: &str =
    r#"@outcome("require_approval") @approval("owner") forbid (principal, action == Action::"routed", resource);"#;

pub async fn measure(options: &Options, figures: &mut Figures) -> Result<()> {
    for count in [1000, 100_000 / options.shrink] {
        let project = Project::new().await?;
        project.add_tool("routed")?;
        project.append("keyturn.toml", &BY_OWNER.replace("TOOL", &project.tool.url))?;
        project.append("keyturn.toml", &(0..count).map(|n| format!("[people.p{n}]\n")).collect::<String>())?;
        project.append("policy.cedar", RULE)?;
        let began = Instant::now();
        let gate = project.serve().await?;
        figures.add(format!("{count}: start, s"), began.elapsed().as_secs_f64());
        let route = async |owner: String| {
            let answer = gate.client.try_submit("routed", &format!(r#","owner":"{owner}""#), "").await?;
            expect(&answer, "awaiting_approval")
        };
        let sample = drive(CLIENTS, times(count), async |n| route(format!("p{n}")).await).await?;
        figures.add(format!("{count}: paused, actions/s"), sample.per_second());
        route("ana".to_owned()).await?;
        gate.kill().await?;
        for (role, roles) in [("an operator", r#"roles = ["operator"]"#), ("an approver", "roles = []")] {
            let config = std::fs::read_to_string(project.path("keyturn.toml"))?;
            std::fs::write(project.path("keyturn.toml"), config.replace(r#"roles = ["operator"]"#, roles))?;
            let gate = project.serve().await?;
            let browser = Browser::sign_in(&gate.client).await?;
            for tab in ["mine", "others", "done"].repeat(options.runs) {
                let time = median(15, async |_| browser.open(&format!("/inbox?tab={tab}")).await).await?;
                figures.add(format!("{count}: {role}'s tab {tab}, median ms"), time);
            }
        }
    }
    Ok(())
}
