//! Many waiters, and more load than the gate can carry.

use std::cell::RefCell;
use std::time::Duration;

use anyhow::{Result, ensure};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use crate::Options;
use crate::figures::{Figures, Sample};
use crate::gate::Project;
use crate::load::{CLIENTS, drive, json_of, rate, times};

const OVERLOAD_FOR: Duration = Duration::from_secs(10);

pub async fn waiters(options: &Options, figures: &mut Figures) -> Result<()> {
    for _ in 0..options.runs {
        let project = Project::new().await?;
        let (gate, parked, count) = (project.serve().await?, RefCell::new(Vec::new()), 5000 / options.shrink);
        drive(CLIENTS, times(count), async |_| {
            let action = json_of(&gate.client.park("gated", "").await?)?;
            parked.borrow_mut().push(action);
            Ok(())
        })
        .await?;
        let (actions, mut waits) = (parked.take(), Vec::new());
        for action in &actions {
            let (client, path) =
                (gate.client.clone(), format!("/v1/actions/{}?wait=60", action["id"].as_str().unwrap_or_default()));
            waits.push(RefCell::new(Some(tokio::spawn(async move { client.get(&path).await }))));
            tokio::task::yield_now().await;
        }
        sleep(Duration::from_secs(3)).await;
        figures.add("memory while they wait, MiB", gate.mebibytes("VmRSS")?);
        let wake = async |n: usize| {
            gate.client.approve(&actions[n]).await?;
            let waiting = waits[n].take();
            ensure!(match waiting {
                Some(wait) => wait.await??["state"] == "succeeded",
                None => false,
            });
            Ok(())
        };
        let mut sample = drive(8, times(count), wake).await?;
        for percent in [50, 99, 100] {
            figures.add(format!("from the vote to the waiter's answer, p{percent} ms"), sample.percentile(percent));
        }
    }
    Ok(())
}

/// Requests arrive on a schedule, whether or not the earlier ones have been answered.
pub async fn overload(options: &Options, figures: &mut Figures) -> Result<()> {
    for _ in 0..options.runs {
        let project = Project::new().await?;
        let gate = project.serve().await?;
        let offered = 3.0 * rate(&gate.client).await?;
        let (before, began, mut requests, mut sent) = (project.tool.posts(), Instant::now(), JoinSet::new(), 0);
        while began.elapsed() < OVERLOAD_FOR {
            let due = (began.elapsed().as_secs_f64() * offered) as usize;
            for _ in (sent..due).take(64) {
                let (client, start) = (gate.client.clone(), Instant::now());
                requests.spawn(async move {
                    let answer = client.try_submit("allowed", "", "").await?;
                    let is_shed = answer.status() == 503 && answer.headers().contains_key("retry-after");
                    if !is_shed {
                        crate::load::expect(&answer, r#""verified":true"#)?;
                    }
                    anyhow::Ok((!is_shed).then(|| start.elapsed()))
                });
                sent += 1;
            }
            if sent >= due { sleep(Duration::from_millis(1)).await } else { tokio::task::yield_now().await }
        }
        let answers = requests.join_all().await.into_iter().collect::<Result<Vec<_>>>()?;
        let mut served = Sample { times: answers.into_iter().flatten().collect(), elapsed: began.elapsed() };
        ensure!(
            project.tool.posts() - before == served.times.len() && !gate.client.has("final=false").await?,
            "an action was lost"
        );
        figures.add("offered, times the capacity", sent as f64 / OVERLOAD_FOR.as_secs_f64() / (offered / 3.0));
        figures.add("served, actions/s", served.per_second());
        figures.add("shed with 503 and Retry-After, %", 100.0 * (1.0 - served.times.len() as f64 / sent as f64));
        figures.add("served, p99 ms", served.percentile(99));
        figures.add("peak MiB", gate.mebibytes("VmHWM")?);
    }
    Ok(())
}
