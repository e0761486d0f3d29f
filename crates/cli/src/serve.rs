use std::path::Path;
use std::sync::Arc;

use anyhow::Context;
use keyturn_config::{Config, LogFormat};
use keyturn_engine::Gate;
use tokio::net::{TcpListener, TcpSocket};
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// Thousands of agents may reconnect at once after a restart.
const BACKLOG: u32 = 4096;

pub async fn run(path: &Path, braked: bool) -> anyhow::Result<()> {
    // Before anything is served, since the default for each of these is to end the process.
    let (mut hangup, mut terminate, mut interrupt) =
        (signal(SignalKind::hangup())?, signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);

    // Every waiting agent and every call in flight holds a descriptor, and the usual soft limit is 1,024.
    let _ = rlimit::increase_nofile_limit(u64::MAX);
    let config = Config::load_with_vacancies(path)?;
    start_logging(config.telemetry.log);
    let (settings, metrics_listen) = (config.settings.clone(), config.telemetry.metrics_listen);
    let gate = Gate::open(config).await?;
    let listener = listen(settings.listen)
        .with_context(|| format!("{} cannot be listened on; change `listen`", settings.listen))?;
    if let Some(address) = metrics_listen {
        let listener =
            listen(address).with_context(|| format!("{address} cannot be listened on; change `metrics_listen`"))?;
        tokio::spawn(keyturn_server::serve_metrics(gate.clone(), listener));
    }
    gate.start(braked).await?;
    let address = listener.local_addr()?;
    say!("Keyturn is listening on {address}. The inbox is at {}", settings.public_url(address.port()).join("/inbox"));

    let mut server = tokio::spawn(keyturn_server::serve(gate.clone(), listener));
    loop {
        tokio::select! {
            _ = hangup.recv() => reload(&gate, path).await,
            _ = terminate.recv() => break,
            _ = interrupt.recv() => break,
            ended = &mut server => return Ok(ended??),
        }
    }
    tracing::info!("stopping once the calls in flight have ended; a second signal stops at once");
    gate.stop();
    tokio::select! {
        ended = server => ended??,
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    Ok(())
}

/// Only the gate's own lines: a library's may quote a request.
fn start_logging(format: LogFormat) {
    let lines =
        tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false).log_internal_errors(false);
    let lines = match format {
        LogFormat::Text => lines.boxed(),
        LogFormat::Json => lines.json().flatten_event(true).boxed(),
    };
    tracing_subscriber::registry().with(lines).with(Targets::new().with_target("keyturn", tracing::Level::INFO)).init();
}

fn listen(address: std::net::SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

async fn reload(gate: &Arc<Gate>, path: &Path) {
    let reloaded =
        async { gate.reloader.reload(tokio::task::block_in_place(|| Config::load_with_vacancies(path))?).await };
    match reloaded.await {
        Ok(()) => tracing::info!(policy = %gate.live.config().directory.policy, "reloaded the config"),
        Err(error) => tracing::error!("the config was not reloaded, and the old one stays in force: {error}"),
    }
}
