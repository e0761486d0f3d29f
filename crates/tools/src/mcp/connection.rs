//! One session with an upstream. The gate offers it nothing: no roots, no sampling and no elicitation.

use std::collections::{BTreeMap, HashMap};
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rmcp::model::{ClientCapabilities, ClientConfig, Implementation, ProtocolVersion};
use rmcp::service::{ClientCacheConfig, ClientLifecycleMode, ClientServiceExt, NotificationContext, RunningService};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{ClientHandler, Peer, RoleClient};

use super::Pin;
use crate::credential::Token;
use crate::process::{Launcher, Process};

/// A first `npx` has a package to download.
const START_TIME: Duration = Duration::from_secs(120);
const LIST_TIME: Duration = Duration::from_secs(10);
const CALLS_AT_ONCE: usize = 256;

pub enum Address {
    Command(Vec<String>, Launcher),
    Url(String),
}

pub struct Connection {
    service: RunningService<RoleClient, Listener>,
    pub token: Option<Arc<Token>>,
    _process: Option<Process>,
}

#[derive(Default)]
struct Listener {
    has_news: AtomicBool,
}

impl ClientHandler for Listener {
    fn get_info(&self) -> ClientConfig {
        ClientConfig::new(ClientCapabilities::default(), Implementation::new("keyturn", env!("CARGO_PKG_VERSION")))
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.has_news.store(true, Ordering::Relaxed);
    }
}

impl Connection {
    /// The older handshake is tried first: some older servers end at a request that they do not know.
    /// `errors` is where a command's standard error goes.
    pub async fn open(address: &Address, token: Option<Arc<Token>>, errors: fn() -> Stdio) -> Result<Self, String> {
        let newer = ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] };
        let open = async {
            match Self::open_by(ClientLifecycleMode::Initialize, address, token.clone(), errors).await {
                Err(why) => Self::open_by(newer, address, token, Stdio::null).await.map_err(|_| why),
                opened => opened,
            }
        };
        tokio::time::timeout(START_TIME, open).await.map_err(|_| "its server did not answer the handshake in time")?
    }

    async fn open_by(
        mode: ClientLifecycleMode,
        address: &Address,
        token: Option<Arc<Token>>,
        errors: fn() -> Stdio,
    ) -> Result<Self, String> {
        let (service, process) = match address {
            Address::Command(argv, launcher) => {
                let mut process = launcher.start(argv, errors())?;
                let pipes =
                    process.child.stdout.take().zip(process.child.stdin.take()).ok_or("its server has no pipes")?;
                let service = Listener::default().serve_with_lifecycle(pipes, mode).await;
                (service.map_err(|_| "its server ended, or does not speak MCP")?, Some(process))
            }
            Address::Url(url) => {
                let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
                config.custom_headers =
                    HashMap::from_iter(token.iter().map(|it| (it.header.clone(), it.value.clone())));
                config.max_concurrent_requests = CALLS_AT_ONCE;
                let transport = StreamableHttpClientTransport::with_client(http_client(url)?, config);
                let service = Listener::default().serve_with_lifecycle(transport, mode).await;
                (
                    service.map_err(
                        |_| "its server cannot be reached, turns the credential down, or does not speak MCP",
                    )?,
                    None,
                )
            }
        };
        service.set_response_cache_config(ClientCacheConfig::disabled()).await;
        Ok(Self { service, token, _process: process })
    }

    pub fn peer(&self) -> &Peer<RoleClient> {
        self.service.peer()
    }

    /// Whether the server has said that its tools changed since they were last listed.
    pub fn has_news(&self) -> bool {
        self.service.service().has_news.load(Ordering::Relaxed)
    }

    pub async fn list(&self) -> Result<BTreeMap<String, Pin>, String> {
        self.service.service().has_news.store(false, Ordering::Relaxed);
        let listed = tokio::time::timeout(LIST_TIME, self.peer().list_all_tools()).await;
        let tools = listed.ok().and_then(Result::ok).ok_or("its server does not list its tools")?;
        Ok(tools.into_iter().map(|tool| (tool.name.to_string(), Pin::from(tool))).collect())
    }
}

fn http_client(url: &str) -> Result<reqwest::Client, String> {
    let builder = reqwest::Client::builder()
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never());
    let builder = builder.pool_idle_timeout(crate::transport::IDLE_CONNECTION_LIFE);
    let builder = if url.starts_with("http:") { builder.tls_certs_only([]) } else { builder };
    builder.build().map_err(|error| format!("TLS cannot be set up: {error}"))
}
