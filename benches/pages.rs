//! The inbox's pages and an auditor's bundle, with 100,000 finished actions and 10,000 waiting.

use std::time::Duration;

use anyhow::{Context, Result, ensure};

use tokio::time::Instant;

use crate::Options;
use crate::figures::Figures;
use crate::gate::{Project, memory};
use crate::load::{CLIENTS, Client, drive, expect, median, signed, times};

pub struct Browser<'a> {
    client: &'a Client,
    cookie: String,
}

impl<'a> Browser<'a> {
    pub async fn sign_in(client: &'a Client) -> Result<Self> {
        let mut statement = client.sign_in_statement().await?;
        let mut proof = signed(&statement);
        proof["challenge"] = statement["challenge"].take();
        let answer = client.post_as_a_page("/inbox/sign-in", &proof).await?;
        let cookie = answer
            .headers()
            .get("set-cookie")
            .and_then(|it| it.to_str().ok()?.split(';').next())
            .context("not signed in")?;
        Ok(Self { client, cookie: cookie.to_owned() })
    }

    /// Gives the page's size.
    pub async fn open(&self, path: &str) -> Result<usize> {
        let page = self
            .client
            .send(self.client.request("GET", path, "").header("cookie", &self.cookie), String::new())
            .await?;
        expect(&page, "data-csrf").map(|()| page.body().len())
    }
}

pub async fn measure(options: &Options, figures: &mut Figures) -> Result<()> {
    let project = Project::new().await?;
    let gate = project.serve().await?;
    let client = &gate.client;
    drive(CLIENTS, times(110_000 / options.shrink), async |n| {
        if n % 11 == 0 { client.park("gated", "").await.map(drop) } else { client.allow().await }
    })
    .await?;
    let listed = client.get("/v1/actions?state=awaiting_approval&limit=20").await?;
    let ids: Vec<_> =
        listed["items"].as_array().into_iter().flatten().filter_map(|action| action["id"].as_str()).collect();
    let (one, several) = (format!("/actions/{}", ids[0]), format!("/review?ids={}", ids.join(",")));
    let plain = [
        "",
        "?tab=others",
        "?tab=done",
        "?q=ref-55",
        "/keys",
        "/overview",
        "/runs",
        "/runs?state=blocked",
        "/runs?q=nothing",
        "/attention",
        "/brakes",
    ];
    let browser = Browser::sign_in(client).await?;
    let assets: u64 = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../web"))?
        .map(|file| Ok(file?.metadata()?.len()))
        .sum::<Result<_>>()?;
    figures.add("the inbox with every asset, kB", (browser.open("/inbox").await? as u64 + assets) as f64 / 1e3);
    std::fs::write(project.path("jwks.json"), client.get("/.well-known/jwks.json").await?.to_string())?;
    project.run(&["export", "--out", "all.bundle"]).await?;
    for _ in 0..options.runs {
        for (name, path) in plain
            .map(|path| (path, path))
            .into_iter()
            .chain([("/actions/ID", one.as_str()), ("/review, 20 actions", &several)])
        {
            figures.add(
                format!("/inbox{name}, median ms"),
                median(15, async |_| browser.open(&format!("/inbox{path}")).await).await?,
            );
        }
        for (token, query) in [
            ("ana", "tool=deferred"),
            ("ana", "until=2020-01-01T00:00:00Z"),
            ("ana", "since=2999-01-01T00:00:00Z"),
            ("driver", "tool=deferred"),
        ] {
            let path = format!("/v1/actions?{query}");
            let list = async |_| {
                expect(&client.send(client.request("GET", &path, token), String::new()).await?, r#""items":[]"#)
            };
            figures.add(format!("{token}: a list with {query}, median ms"), median(15, list).await?);
        }
        let (began, mut peak) = (Instant::now(), 0.0);
        let mut verifier = project
            .command(&["verify", "--kind", "bundle", "--quiet", "--jwks", "jwks.json", "all.bundle"])
            .stdout(std::process::Stdio::null())
            .spawn()?;
        while tokio::time::timeout(Duration::from_millis(100), verifier.wait()).await.is_err() {
            peak = memory(verifier.id(), "VmHWM").unwrap_or(peak);
        }
        ensure!(verifier.wait().await?.success());
        figures.add("verify a bundle, records/s", project.tool.posts() as f64 / began.elapsed().as_secs_f64());
        figures.add("verify a bundle, peak MiB", peak);
    }
    gate.kill().await?;
    project.prepend("prune_after = \"1s\"\n")?;
    project.keep_database()?;
    for _ in 0..options.runs {
        project.put_database_back()?;
        prune(&project, figures).await?;
    }
    Ok(())
}

async fn prune(project: &Project, figures: &mut Figures) -> Result<()> {
    let (gate, began) = (project.serve().await?, Instant::now());
    while gate.client.has("state=succeeded").await? {
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    let pruned = project.tool.posts() as f64;
    figures.add("pruned, actions/s", pruned / began.elapsed().as_secs_f64());
    let database = rusqlite::Connection::open(project.path("keyturn.db"))?;
    for table in ["tombstones", "ledger"] {
        let bytes: f64 =
            database.query_one("SELECT sum(pgsize) FROM dbstat WHERE name = ?", [table], |row| row.get(0))?;
        figures.add(format!("left in `{table}`, bytes an action"), bytes / pruned);
    }
    Ok(gate.kill().await?)
}
