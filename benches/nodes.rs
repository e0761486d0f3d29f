//! Allowed actions on PostgreSQL: one node and three, in short turns on the same server.

use std::time::Duration;

use anyhow::Result;
use futures_util::future::try_join_all;
use keyturn_testing::ScratchPostgres;
use sqlx::{Connection, PgConnection};

use crate::Options;
use crate::figures::Figures;
use crate::gate::{Gate, Project, UNLIMITED};
use crate::load::{CLIENTS, Client, drive, median, times};

/// Every transaction that writes takes the next id.
const PROGRESS: &str = "SELECT txid_current(), CAST(pg_current_wal_lsn() - '0/0' AS BIGINT)";
const TURNS: usize = 4;
const ACTIONS_A_TURN: usize = 2000;

struct Cluster {
    gates: Vec<Gate>,
    clients: Vec<Client>,
    server: PgConnection,
    elapsed: Duration,
    commits: i64,
    log_bytes: i64,
    _home: (Project, ScratchPostgres),
}

impl Cluster {
    async fn start(database: ScratchPostgres, nodes: usize, agents: usize) -> Result<Self> {
        let mut project = Project::new().await?;
        project.database = Some(database.url.clone());
        let names: Vec<_> = (0..agents).map(|n| format!("agent{n}")).collect();
        names.iter().try_for_each(|name| project.add_agent(name, "default", UNLIMITED))?;
        let gates = try_join_all((0..nodes).map(|_| project.serve())).await?;
        let clients = names.iter().flat_map(|name| gates.iter().map(|gate| gate.client.with_token(name))).collect();
        let (server, (elapsed, commits, log_bytes)) = (PgConnection::connect(&database.url).await?, Default::default());
        let cluster = Self { gates, clients, server, elapsed, commits, log_bytes, _home: (project, database) };
        drive(CLIENTS, times(ACTIONS_A_TURN), async |n| cluster.allow(n).await).await.map(|_| cluster)
    }

    async fn allow(&self, n: usize) -> Result<()> {
        self.clients[n % self.clients.len()].allow().await
    }

    async fn progress(&mut self) -> Result<(i64, i64)> {
        Ok(sqlx::query_as(PROGRESS).fetch_one(&mut self.server).await?)
    }

    async fn take_a_turn(&mut self) -> Result<()> {
        let before = self.progress().await?;
        let sample = drive(CLIENTS, times(ACTIONS_A_TURN), async |n| self.allow(n).await).await?;
        let after = self.progress().await?;
        self.elapsed += sample.elapsed;
        self.commits += after.0 - before.0;
        self.log_bytes += after.1 - before.1;
        Ok(())
    }
}

pub async fn measure(options: &Options, figures: &mut Figures) -> Result<()> {
    for agents in [1, 50].repeat(options.runs) {
        let Some((first, second)) = ScratchPostgres::if_configured().zip(ScratchPostgres::if_configured()) else {
            println!("  skipped: run it under .ci/with-postgres");
            return Ok(());
        };
        let (mut one, mut three) = (Cluster::start(first, 1, agents).await?, Cluster::start(second, 3, agents).await?);
        for _ in 0..TURNS {
            one.take_a_turn().await?;
            three.take_a_turn().await?;
        }
        for cluster in [&one, &three] {
            let (name, actions) =
                (format!("{} nodes, {agents} agents", cluster.gates.len()), (TURNS * ACTIONS_A_TURN) as f64);
            figures.add(format!("{name}, actions/s"), actions / cluster.elapsed.as_secs_f64());
            figures.add(format!("{name}, commits an action"), cluster.commits as f64 / actions);
            figures.add(format!("{name}, bytes of log an action"), cluster.log_bytes as f64 / actions);
            figures.add(format!("{name}, 1 client, median ms"), median(300, async |n| cluster.allow(n).await).await?);
        }
        figures.add(format!("3 nodes, {agents} agents, % of one"), 100.0 * one.elapsed.div_duration_f64(three.elapsed));
    }
    Ok(())
}
