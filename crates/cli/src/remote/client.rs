use std::time::Duration;

use anyhow::{Context, bail};
use keyturn_base::canonical;
use keyturn_tools::template::encode;
use reqwest::{Method, RequestBuilder, Url};
use serde_json::Value;

/// Longer than the longest `wait`.
const TIMEOUT: Duration = Duration::from_secs(90);

const ID_CHARS: usize = 32;

pub struct Client {
    http: reqwest::Client,
    base: String,
    token: String,
}

pub struct Answer(pub Vec<u8>);

/// The gate's own answer, as opposed to a failure to reach it.
#[derive(Debug, thiserror::Error)]
#[error("{text}")]
pub struct Refused {
    pub status: u16,
    text: String,
}

impl Answer {
    pub fn text(&self) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(&self.0)
    }

    /// Read as strictly as what is signed, unless a tool's answer in it is too odd for that.
    pub fn json(&self) -> anyhow::Result<Value> {
        canonical::parse_stored(&self.0)
            .or_else(|_| serde_json::from_slice(&self.0))
            .context("the answer is not JSON; check --url")
    }
}

impl Client {
    pub fn new(url: &str, token: &str) -> anyhow::Result<Self> {
        let parsed = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let parsed = parsed.context("--url must be like http://localhost:8470")?;
        let mut builder = reqwest::Client::builder().timeout(TIMEOUT).redirect(reqwest::redirect::Policy::none());
        if parsed.scheme() == "http" {
            // In the clear the token must not pass through a proxy, and no certificates are needed.
            builder = builder.no_proxy().tls_certs_only([]);
        }
        Ok(Self { http: builder.build()?, base: url.trim_end_matches('/').to_owned(), token: token.trim().to_owned() })
    }

    pub fn action_path(id: &str, rest: &str) -> String {
        format!("/v1/actions/{}{rest}", encode(id))
    }

    /// The same, for an id that may be cut short.
    pub async fn find_action(&self, id: &str, rest: &str) -> anyhow::Result<String> {
        let is_cut = (1..ID_CHARS).contains(&id.len()) && id.bytes().all(|it| it.is_ascii_hexdigit());
        let whole = if is_cut {
            self.whole_id(&id.to_lowercase(), &format!("/v1/actions?limit=5&id={id}")).await?
        } else {
            id.to_owned()
        };
        Ok(Self::action_path(&whole, rest))
    }

    /// Among the `items` of a list. Where none begins so, the gate is left to refuse it.
    pub async fn whole_id(&self, start: &str, list: &str) -> anyhow::Result<String> {
        let listed = self.get(list).await?.json()?;
        let ids = listed["items"].as_array().into_iter().flatten().filter_map(|it| Some(it["id"].as_str()?.to_owned()));
        Ok(crate::prefix::one_of(start, ids)?.unwrap_or_else(|| start.to_owned()))
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.base)).bearer_auth(&self.token)
    }

    pub async fn get(&self, path: &str) -> anyhow::Result<Answer> {
        self.send(self.request(Method::GET, path)).await
    }

    pub async fn post(&self, path: &str, body: &impl serde::Serialize) -> anyhow::Result<Answer> {
        self.send(self.request(Method::POST, path).json(body)).await
    }

    pub async fn send(&self, request: RequestBuilder) -> anyhow::Result<Answer> {
        let unreachable = || format!("the gate at {} cannot be reached; check --url, and that it runs", self.base);
        let response = request.send().await.map_err(reqwest::Error::without_url).with_context(unreachable)?;
        let status = response.status();
        let answer = Answer(response.bytes().await.with_context(unreachable)?.into());
        if status.is_success() {
            return Ok(answer);
        }
        let problem = answer.json().unwrap_or_default();
        match (problem["detail"].as_str(), problem["code"].as_str()) {
            (Some(detail), Some(code)) => {
                Err(Refused { status: status.as_u16(), text: format!("{detail} ({code})") }.into())
            }
            _ => bail!("{} answered {status}; check --url", self.base),
        }
    }
}
