//! One HTTP exchange: no redirect is followed, and nothing that was written is written again.

use std::error::Error;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use http::HeaderMap;
use http::header::RETRY_AFTER;
use http_body_util::{BodyExt, Full};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::{HttpConnector, capture_connection};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use keyturn_core::call::{Answer, Reply};
use keyturn_core::time::Time;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::Verifier;
use tokio::time::{Instant, timeout_at};

use crate::credential::{Credential, Token};
use crate::request::Request;
use crate::spec::SpecError;

pub const MAX_BODY_BYTES: usize = 1 << 20;
/// Below every common server's keep-alive. A connection that closes as it is reused leaves its call in doubt.
pub const IDLE_CONNECTION_LIFE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Transport(Client<HttpsConnector<HttpConnector>, Full<Bytes>>);

pub struct Response {
    pub reply: Reply,
    pub headers: HeaderMap,
}

impl Transport {
    /// `authority` is a private certificate authority, in PEM.
    pub fn new(needs_tls: bool, authority: Option<&[u8]>) -> Result<Self, String> {
        static SYSTEM_TRUST: OnceLock<Result<ClientConfig, String>> = OnceLock::new();
        let tls = match authority {
            Some(pem) => {
                let roots: Vec<_> = CertificateDer::pem_slice_iter(pem).flatten().collect();
                if roots.is_empty() { Err("it holds no PEM certificate".to_owned()) } else { trusting(Some(roots)) }
            }
            None if needs_tls => SYSTEM_TRUST.get_or_init(|| trusting(Some(Vec::new()))).clone(),
            None => trusting(None),
        }?;
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        let connector =
            HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http().enable_http1().wrap_connector(tcp);
        let mut builder = Client::builder(TokioExecutor::new());
        Ok(Self(builder.pool_timer(TokioTimer::new()).pool_idle_timeout(IDLE_CONNECTION_LIFE).build(connector)))
    }

    pub fn for_tool(needs_tls: bool, authority: Option<&[u8]>) -> Result<Self, SpecError> {
        let help = "check `ca_file`, or install the system's certificates";
        Self::new(needs_tls, authority).map_err(|cause| SpecError::new(format!("TLS cannot be set up: {cause}"), help))
    }

    /// The error says whether the request may have been sent.
    pub async fn send(
        &self,
        request: Request,
        credential: Option<&Credential>,
        timeout: Duration,
    ) -> Result<Response, Answer> {
        let deadline = Instant::now() + timeout;
        let Some(credential) = credential else { return self.exchange(request, None, deadline).await };
        let token = timeout_at(deadline, credential.token())
            .await
            .unwrap_or_else(|_| Err("its token came too late".to_owned()));
        let token = token.map_err(Answer::not_taken)?;
        let response = self.exchange(request, Some(&token), deadline).await?;
        if response.reply.status == 401 && credential.renew(&token).await {
            return Err(Answer::not_taken("it turned its token down"));
        }
        Ok(response)
    }

    pub async fn exchange(
        &self,
        request: Request,
        credential: Option<&Token>,
        deadline: Instant,
    ) -> Result<Response, Answer> {
        let mut outgoing = http::Request::new(Full::new(request.body));
        *outgoing.method_mut() = request.method;
        *outgoing.uri_mut() = request.url.parse().map_err(|_| Answer::not_taken("its URL is not valid"))?;
        *outgoing.headers_mut() = request.headers;
        outgoing.headers_mut().extend(credential.map(|it| (it.header.clone(), it.value.clone())));
        let connection = capture_connection(&mut outgoing);

        let (head, mut incoming) = match timeout_at(deadline, self.0.request(outgoing)).await {
            Ok(Ok(response)) => response.into_parts(),
            Ok(Err(error)) if error.is_connect() => return Err(Answer::not_taken(root_cause(&error))),
            Ok(Err(error)) => return Err(Answer::unanswered(root_cause(&error))),
            Err(_) if connection.connection_metadata().is_none() => {
                return Err(Answer::not_taken("connecting timed out"));
            }
            Err(_) => return Err(Answer::unanswered("it timed out")),
        };
        let mut body = Vec::new();
        let is_whole = loop {
            match timeout_at(deadline, incoming.frame()).await {
                Ok(None) => break true,
                Ok(Some(Ok(frame))) => body.extend_from_slice(frame.data_ref().map_or(&[], |data| data)),
                Ok(Some(Err(_))) | Err(_) => break false,
            }
            if body.len() > MAX_BODY_BYTES {
                break false;
            }
        };
        let mut body = credential.into_iter().fold(Bytes::from(body), |body, credential| credential.redact(body));
        let truncated = !is_whole || body.len() > MAX_BODY_BYTES;
        body.truncate(MAX_BODY_BYTES);
        Ok(Response { reply: Reply::new(head.status.as_u16(), body, truncated), headers: head.headers })
    }
}

impl Response {
    /// In seconds, or as a date.
    pub fn retry_after(&self, now: Time) -> Option<Duration> {
        let text = self.headers.get(RETRY_AFTER)?.to_str().ok()?;
        let date =
            || chrono::DateTime::parse_from_rfc2822(text).ok().map(|date| Time(date.timestamp_millis()).since(now));
        text.parse().ok().map(Duration::from_secs).or_else(date)
    }
}

#[expect(deprecated, reason = "ring lacks only post-quantum key exchange, and builds quickly with any C compiler")]
pub fn tls_provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// `None` trusts nothing, which spares a plain-HTTP tool the loading of the system's certificates.
fn trusting(extra_roots: Option<Vec<CertificateDer<'static>>>) -> Result<ClientConfig, String> {
    let provider = Arc::new(tls_provider());
    let builder = ClientConfig::builder_with_provider(provider.clone());
    let builder = builder.with_safe_default_protocol_versions().map_err(|error| error.to_string())?;
    let builder = match extra_roots {
        None => builder.with_root_certificates(RootCertStore::empty()),
        Some(roots) => {
            let verifier = Verifier::new_with_extra_roots(roots, provider).map_err(|error| error.to_string())?;
            builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier))
        }
    };
    Ok(builder.with_no_client_auth())
}

pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error).to_string()
}
