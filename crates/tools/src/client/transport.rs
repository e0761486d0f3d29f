//! One HTTP exchange: no redirect is followed, and nothing that was written is written again.

use std::error::Error;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use keyturn_core::model::Answer;
use keyturn_tls::Trust;
use reqwest::Client;
use rustls::ClientConfig;
use tokio::time::Instant;

use super::request::Request;
use super::response::{MAX_BODY_BYTES, Response};
use super::token::Token;
use crate::patience;
use crate::spec::SpecError;

/// Below every common server's keep-alive. A connection that closes as it is reused leaves its call in doubt.
const IDLE_CONNECTION_LIFE: Duration = Duration::from_secs(1);
const LONGEST_CONNECTING: Duration = Duration::from_secs(10);

static IGNORES_PROXIES: AtomicBool = AtomicBool::new(false);

/// For a process that is its own tool, as the demo is.
pub fn ignore_proxies() {
    IGNORES_PROXIES.store(true, Ordering::Relaxed);
}

/// It heeds `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY`, and undoes a `Content-Encoding`.
#[derive(Clone)]
pub struct Transport(Client);

impl Transport {
    /// `authority` is a private certificate authority, in PEM. `timeout` is that of a whole exchange.
    pub fn new(needs_tls: bool, authority: Option<&[u8]>, timeout: Duration) -> Result<Self, String> {
        static SYSTEM_TRUST: OnceLock<Result<ClientConfig, String>> = OnceLock::new();
        let trusting = |trust| Ok(keyturn_tls::client(trust).map_err(|it| it.to_string())?.with_no_client_auth());
        let tls = match authority {
            Some(pem) => trusting(Trust::SystemAnd(keyturn_tls::certificates(pem)?)),
            None if needs_tls => SYSTEM_TRUST.get_or_init(|| trusting(Trust::SystemAnd(Vec::new()))).clone(),
            None => trusting(Trust::Nobody),
        }?;
        let builder = Client::builder()
            .tls_backend_preconfigured(tls)
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .pool_idle_timeout(IDLE_CONNECTION_LIFE)
            // It ends before the exchange does, since only its own error shows that nothing was sent.
            .connect_timeout((timeout * 3 / 4).min(LONGEST_CONNECTING));
        let builder = if IGNORES_PROXIES.load(Ordering::Relaxed) { builder.no_proxy() } else { builder };
        builder.build().map(Self).map_err(|error| root_cause(&error))
    }

    pub fn for_tool(needs_tls: bool, authority: Option<&[u8]>, timeout: Duration) -> Result<Self, SpecError> {
        let help = "check `ca_file`, or install the system's certificates";
        Self::new(needs_tls, authority, timeout)
            .map_err(|cause| SpecError::new(format!("TLS cannot be set up: {cause}"), help))
    }

    pub async fn exchange(
        &self,
        request: Request,
        credential: Option<&Token>,
        deadline: Instant,
    ) -> Result<Response, Answer> {
        let (mut head, mut body) = (None, Vec::new());
        let read = async {
            let mut response = self.start(request, credential).await?;
            head = Some((response.status().as_u16(), std::mem::take(response.headers_mut())));
            Ok::<_, Answer>(read_body(&mut response, &mut body, MAX_BODY_BYTES).await)
        };
        let is_whole = patience::by(deadline, read).await.transpose()?;
        let (status, headers) = head.ok_or_else(|| Answer::unanswered("it timed out"))?;
        Ok(Response::new(status, headers, body, is_whole == Some(true), credential))
    }

    /// Sends the request, and gives the answer before its body is read.
    pub async fn start(&self, request: Request, credential: Option<&Token>) -> Result<reqwest::Response, Answer> {
        let mut outgoing = reqwest::Request::new(request.method, request.url);
        *outgoing.headers_mut() = request.headers;
        outgoing.headers_mut().extend(credential.map(|it| (it.header.clone(), it.value.clone())));
        *outgoing.body_mut() = Some(request.body.into());
        self.0.execute(outgoing).await.map_err(|error| match error {
            _ if !error.is_connect() => Answer::unanswered(root_cause(&error)),
            _ if error.is_timeout() => Answer::not_taken("connecting timed out"),
            _ => Answer::not_taken(root_cause(&error)),
        })
    }
}

/// Whether it came whole. It stops soon after the limit.
pub async fn read_body(response: &mut reqwest::Response, body: &mut Vec<u8>, limit: usize) -> bool {
    while body.len() <= limit {
        match response.chunk().await {
            Ok(Some(chunk)) => body.extend_from_slice(&chunk),
            ended => return ended.is_ok(),
        }
    }
    false
}

fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(error.source(), |error| (*error).source())
        .last()
        .map_or("it failed".into(), |it| it.to_string())
}
