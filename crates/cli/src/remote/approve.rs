//! Approving an action, and with `--standing` also ones like it.

use std::time::Duration;

use anyhow::{Context, bail, ensure};
use keyturn_base::canonical;
use keyturn_core::model::{Document, StandingTerms, Verdict, can_be_answered};
use serde_json::{Number, json};

use super::vote::{Ballot, Reading};
use crate::output;

#[derive(clap::Args)]
pub struct Approve {
    #[command(flatten)]
    ballot: Ballot,
    /// Also approve calls like it: of this agent, task and tool, for which the same rules ask
    #[arg(long)]
    standing: bool,
    #[command(flatten)]
    limits: Limits,
}

#[derive(clap::Args)]
#[group(requires = "standing", multiple = true)]
struct Limits {
    /// With --standing: for how long [default: 1h, or as long as the rule allows]
    #[arg(long = "for", value_name = "DURATION", value_parser = humantime::parse_duration)]
    life: Option<Duration>,
    /// With --standing: how many more calls [default: 5]
    #[arg(long, value_name = "COUNT")]
    uses: Option<u32>,
    /// With --standing: the most that they may cost together
    #[arg(long, value_name = "AMOUNT")]
    max_cost: Option<Number>,
    /// With --standing: only calls with this action's value in that argument. It can be repeated
    #[arg(long, value_name = "ARGUMENT")]
    same: Vec<String>,
    /// With --standing: in any task of the agent
    #[arg(long)]
    any_task: bool,
    /// With --standing: the approval rule, where the action waits on several
    #[arg(long, value_name = "NAME")]
    approval: Option<String>,
}

const LIFE: Duration = Duration::from_secs(3600);
const USES: u32 = 5;
/// By how much this clock may be ahead of the gate's, which would refuse the longest life.
const CLOCK_LEAD: Duration = Duration::from_secs(30);

impl Approve {
    pub async fn run(self) -> anyhow::Result<()> {
        if !self.standing {
            return self.ballot.cast(Verdict::Approve).await;
        }
        let reading = self.ballot.read().await?;
        let terms = self.limits.terms(&reading)?;
        // The vote goes first, so that this action takes none of the uses.
        let voted = reading.vote(Verdict::Approve, &self.ballot.note).await?;
        let granted = reading.client.post("/v1/standing", &reading.signed(&terms)).await;
        let id = granted.context("the action is approved, but no standing approval was made")?.json()?["id"].take();
        if self.ballot.connection.json {
            output::json(format!(r#"{{"id":{id},"statement":{},"action":{}}}"#, json!(terms), voted.text()));
            return Ok(());
        }
        self.ballot.connection.print_action(&voted)?;
        say!("standing   {}: {} more uses, until {}", canonical::text_of(&id), terms.max_uses, terms.expires_at);
        Ok(())
    }
}

impl Limits {
    fn terms(self, Reading { action, person, .. }: &Reading) -> anyhow::Result<StandingTerms> {
        let needs = action["approval"]["needs"].as_array().into_iter().flatten();
        let is_open = |need: &&serde_json::Value| {
            need["has_turn"] != false
                && need["approved_by"].as_array().map(|it| it.len() as u64) < need["quorum"].as_u64()
        };
        let takes_one =
            needs.filter(is_open).filter_map(|need| need["name"].as_str().zip(need["standing_for"].as_u64()));
        let asked: Vec<_> = takes_one.filter(|(name, _)| self.approval.as_ref().is_none_or(|it| it == name)).collect();
        let (approval, longest) = match asked[..] {
            [(approval, seconds)] => (approval, Duration::from_secs(seconds)),
            [] => bail!("the action waits on no such rule that allows standing approvals (standing.refused)"),
            [(one, _), (other, _), ..] => bail!("it waits on both {one} and {other}; choose one with --approval"),
        };
        let life = self.life.unwrap_or(LIFE.min(longest));
        ensure!(
            life <= longest,
            "the rule {approval} allows at most --for {} (standing.refused)",
            humantime::format_duration(longest)
        );
        let rules: Vec<String> = serde_json::from_value(action["decision"]["rules"].clone())?;
        ensure!(
            rules.iter().all(|rule| can_be_answered(rule)),
            "a brake or a budget asks for this approval, so each call needs a vote"
        );
        let document = Document::from_bytes(canonical::to_string(&action["document"]).into())
            .context("the action has no document")?;
        if let Some(stray) = self.same.iter().find(|name| document.arguments.get(name).is_none()) {
            bail!("the action has no argument `{stray}`; `keyturn show` prints them");
        }
        let expires_at = keyturn_store::now() + life.min(longest - CLOCK_LEAD.min(longest / 10));
        let like_it = StandingTerms::like(&document, (person, approval), rules, &self.same, expires_at)
            .context("its tool is not known")?;
        ensure!(self.uses != Some(0), "--uses must be 1 or more");
        Ok(StandingTerms {
            task: like_it.task.clone().filter(|_| !self.any_task),
            max_uses: self.uses.unwrap_or(USES),
            max_cost: self.max_cost,
            ..like_it
        })
    }
}
