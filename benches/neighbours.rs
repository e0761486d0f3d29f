//! One tenant's lone actions, beside each kind of flood from another.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use tokio::time::{Instant, sleep, sleep_until};

use crate::Options;
use crate::figures::Figures;
use crate::floods::{kill_switch_behind_polls, park_wide, wide};
use crate::gate::{Project, UNLIMITED};
use crate::load::{CLIENTS, Client, drive, expect, seconds, times};

#[derive(Clone, Copy, Debug)]
enum Flood {
    Submissions,
    WideSubmissions,
    OverItsRate,
    Lists,
    Searches,
    LongPolls,
}

pub async fn measure(options: &Options, figures: &mut Figures) -> Result<()> {
    for _ in 0..options.runs {
        let project = Project::new().await?;
        project.add_agent("neighbour", "next-door", UNLIMITED)?;
        project.add_agent("hasty", "default", 60)?;
        project.append(
            "keyturn.toml",
            &format!("[tools.busy]\nschema.type = \"object\"\nhttp.url = \"{}/busy-once\"\n", project.tool.url),
        )?;
        let gate = project.serve().await?;
        let neighbour = gate.client.with_token("neighbour");
        let lone = async || anyhow::Ok(drive(1, seconds(2), async |_| neighbour.allow().await).await?.percentile(50));
        let (quiet, action) = (lone().await?, park_wide(&gate).await?);
        figures.add("quiet, median ms", quiet);
        let poll = format!("/v1/actions/{}?wait=1", action["id"].as_str().context("no id")?);
        for flood in [
            Flood::Submissions,
            Flood::OverItsRate,
            Flood::LongPolls,
            Flood::Lists,
            Flood::Searches,
            Flood::WideSubmissions,
        ] {
            let (goes_on, url, poll) = (Arc::new(AtomicBool::new(true)), gate.client.url.clone(), poll.clone());
            let flag = goes_on.clone();
            // On a thread of its own, or the neighbour's client would wait for the flood's.
            let flooding = tokio::task::spawn_blocking(move || {
                tokio::runtime::Builder::new_current_thread()
                    .enable_all()
                    .build()?
                    .block_on(flood.run(url, &poll, &flag))
            });
            sleep(Duration::from_millis(500)).await;
            let beside = lone().await;
            goes_on.store(false, Ordering::Relaxed);
            flooding.await.map_err(|error| anyhow!(error))??;
            figures.add(format!("beside {flood:?}, times that"), beside? / quiet);
        }
        figures.add(
            "a call and its retry after 100 ms, behind 10,000 expiries, ms",
            retry_behind_expiries(&gate.client, &neighbour, options).await?,
        );
        figures.add("the kill switch behind 1,500 long polls, ms", kill_switch_behind_polls().await?);
    }
    Ok(())
}

impl Flood {
    /// Its clients take no notice of a refusal, and ask again at once.
    async fn run(self, url: String, poll: &str, goes_on: &AtomicBool) -> Result<()> {
        let (client, wide) = (Client::new(url), wide());
        let (hasty, clients) =
            (client.with_token("hasty"), if matches!(self, Self::LongPolls) { 500 } else { 2 * CLIENTS });
        let get = async |path| client.send(client.request("GET", path, "driver"), String::new()).await;
        let ask = async |_| {
            let answer = match self {
                Self::Submissions => client.try_submit("allowed", "", "").await,
                Self::WideSubmissions => client.try_submit("allowed", &wide, "").await,
                Self::OverItsRate => hasty.try_submit("allowed", "", "").await,
                Self::Lists => get("/v1/actions").await,
                Self::Searches => get("/v1/actions?q=nothing").await,
                Self::LongPolls => get(poll).await,
            };
            // The gate hangs up on a large body that it refuses.
            ensure!(answer.iter().all(|it| [200, 201, 429, 503].contains(&it.status().as_u16())), "{answer:?}");
            Ok(())
        };
        drive(clients, |_| goes_on.load(Ordering::Relaxed), ask).await.map(drop)
    }
}

async fn retry_behind_expiries(client: &Client, neighbour: &Client, options: &Options) -> Result<f64> {
    let count = 10_000 / options.shrink;
    let pace = drive(CLIENTS, times(count / 10), async |_| client.park("gated", "").await).await?.elapsed;
    let due = Instant::now() + pace * 20 + Duration::from_secs(1);
    let until = |due: Instant| format!(r#","expires_in":{}"#, (due - Instant::now()).as_secs_f64());
    drive(CLIENTS, times(count), async |_| client.park("deferred", &until(due)).await).await?;
    sleep_until(due).await;
    expect(&neighbour.try_submit("busy", "", "").await?, r#""state":"succeeded""#)?;
    let took = due.elapsed();
    ensure!(client.has("state=deferred").await?, "the backlog was gone");
    Ok(took.as_secs_f64() * 1e3)
}
