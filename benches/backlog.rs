//! A gate that holds very many paused actions, and one on which very many fall due at once.

use std::cell::Cell;
use std::time::Duration;

use anyhow::{Result, ensure};
use tokio::time::{Instant, sleep, sleep_until};

use crate::Options;
use crate::figures::Figures;
use crate::gate::{CLOSED_WINDOW, Project};
use crate::load::{CLIENTS, drive, median, rate, times};
use crate::pages::Browser;

const BURST: usize = 100_000;

pub async fn paused(options: &Options, figures: &mut Figures) -> Result<()> {
    for _ in 0..options.runs {
        fill_with_paused(options, figures).await?;
    }
    Ok(())
}

async fn fill_with_paused(options: &Options, figures: &mut Figures) -> Result<()> {
    let (project, mut held) = (Project::new().await?, 0);
    for count in [0, 100_000, 1_000_000].map(|count| count / options.shrink) {
        let size = || project.path("keyturn.db").metadata().map_or(0, |file| file.len());
        let (mut gate, before) = (project.serve().await?, size());
        drive(4 * CLIENTS, times(count - held), async |_| gate.client.park("gated", "").await).await?;
        if count > held {
            figures.add(
                format!("{count}: stored, bytes a paused action"),
                (size() - before) as f64 / (count - held) as f64,
            );
        }
        held = count;
        sleep(Duration::from_secs(1)).await;
        let cpu = gate.cpu_milliseconds()?;
        sleep(Duration::from_secs(5)).await;
        figures.add(format!("{count}: idle after pausing them, MiB"), gate.mebibytes("VmRSS")?);
        figures.add(format!("{count}: idle, CPU ms in 5 s"), gate.cpu_milliseconds()? - cpu);
        gate.kill().await?;
        let began = Instant::now();
        gate = project.serve().await?;
        gate.client.allow().await?;
        figures.add(format!("{count}: from start to a finished action, ms"), began.elapsed().as_secs_f64() * 1e3);
        let browser = Browser::sign_in(&gate.client).await?;
        figures
            .add(format!("{count}: the inbox, median ms"), median(20, async |_| browser.open("/inbox").await).await?);
        figures.add(
            format!("{count}: a list of 100, median ms"),
            median(20, async |_| gate.client.get("/v1/actions?state=awaiting_approval").await).await?,
        );
        figures.add(format!("{count}: allowed, actions/s"), rate(&gate.client).await?);
        gate.kill().await?;
    }
    Ok(())
}

pub async fn expiry(options: &Options, figures: &mut Figures) -> Result<()> {
    let (project, count) = (Project::new().await?, BURST / options.shrink);
    let gate = project.serve().await?;
    let pace = drive(CLIENTS, times(count / 20), async |_| gate.client.park("deferred", "").await).await?.elapsed;
    let due = Instant::now() + pace * 28 + Duration::from_secs(2);
    let park = async |_| {
        gate.client.park("gated", &format!(r#","expires_in":{}"#, (due - Instant::now()).as_secs_f64())).await
    };
    drive(4 * CLIENTS, times(count), park).await?;
    gate.kill().await?;
    sleep_until(due + Duration::from_secs(1)).await;
    work_off(&project, "awaiting_approval", options, figures).await
}

pub async fn window(options: &Options, figures: &mut Figures) -> Result<()> {
    let (project, count) = (Project::new().await?, BURST / options.shrink);
    let gate = project.serve().await?;
    drive(4 * CLIENTS, times(count), async |_| gate.client.park("deferred", "").await).await?;
    gate.kill().await?;
    let config = project.path("keyturn.toml");
    std::fs::write(&config, std::fs::read_to_string(&config)?.replace(CLOSED_WINDOW, "* * * * *"))?;
    work_off(&project, "deferred", options, figures).await
}

/// Each run starts on a copy in which all are due, and one client submits until none is left in the state.
async fn work_off(project: &Project, state: &str, options: &Options, figures: &mut Figures) -> Result<()> {
    project.keep_database()?;
    for _ in 0..options.runs {
        project.put_database_back()?;
        let (gate, query, is_left) = (project.serve().await?, format!("state={state}"), Cell::new(true));
        ensure!(gate.client.has(&query).await?);
        let watch = async {
            while gate.client.has(&query).await? {
                sleep(Duration::from_millis(200)).await;
            }
            is_left.set(false);
            anyhow::Ok(())
        };
        let (mut sample, ()) =
            tokio::try_join!(drive(1, |_| is_left.get(), async |_| gate.client.allow().await), watch)?;
        figures.add("until all have moved on, s", sample.elapsed.as_secs_f64());
        for percent in [50, 99, 100] {
            figures.add(format!("a new action meanwhile, p{percent} ms"), sample.percentile(percent));
        }
        figures.add("peak MiB", gate.mebibytes("VmHWM")?);
        gate.kill().await?;
    }
    Ok(())
}
