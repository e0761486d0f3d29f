use std::sync::Arc;
use std::time::Duration;

use http::header::CONTENT_TYPE;
use http::{HeaderName, HeaderValue, Method};
use keyturn_core::model::Answer;
use tokio::time::{Instant, timeout_at};

use super::aws::AwsSigner;
use super::endpoint::Endpoint;
use super::oauth::OAuthClient;
use super::request::Request;
use super::response::Response;
use super::setback::Setback;
use super::token::Token;
use super::transport::Transport;

/// Has no `Debug`, so that it cannot reach a log.
pub enum Credential {
    Fixed(Arc<Token>),
    OAuth(Box<OAuthClient>),
    Aws(AwsSigner),
}

impl Credential {
    pub fn is_header_name(name: &str) -> bool {
        name.parse::<HeaderName>().is_ok() && !super::request::is_reserved(name)
    }

    /// `None` if it cannot go into a header.
    pub fn new(header: &str, prefix: &str, secret: &str) -> Option<Self> {
        Token::new(header, prefix, secret).map(Self::Fixed)
    }

    /// The error is why there is none.
    pub async fn token(&self) -> Result<Arc<Token>, Setback> {
        match self {
            Self::Fixed(token) => Ok(token.clone()),
            Self::OAuth(client) => client.token().await,
            Self::Aws(_) => Err(Setback::new("an `aws` credential only signs the requests of an HTTP tool")),
        }
    }

    /// Whether it can be used, as far as that can be known without calling a tool.
    pub async fn check(&self) -> Result<(), Setback> {
        if matches!(self, Self::Aws(_)) { Ok(()) } else { self.token().await.map(drop) }
    }

    /// A tool has answered 401 to this token. Whether another is worth trying.
    pub(crate) async fn renew(&self, token: &Arc<Token>) -> bool {
        match self {
            Self::Fixed(_) | Self::Aws(_) => false,
            Self::OAuth(client) => client.discard(token).await,
        }
    }
}

impl Transport {
    /// The error says whether the request may have been sent.
    pub async fn send(
        &self,
        mut request: Request,
        credential: Option<&Credential>,
        timeout: Duration,
    ) -> Result<Response, Answer> {
        let deadline = Instant::now() + timeout;
        let Some(credential) = credential else { return self.exchange(request, None, deadline).await };
        if let Credential::Aws(signer) = credential {
            let signature =
                signer.sign(&mut request).ok_or_else(|| Answer::not_taken("its request could not be signed"))?;
            return self.exchange(request, Some(&signature), deadline).await;
        }
        let token = timeout_at(deadline, credential.token()).await.ok().filter(|_| Instant::now() < deadline);
        let token = token.ok_or_else(|| Answer::not_taken("its token came too late"))??;
        let response = self.exchange(request, Some(&token), deadline).await?;
        if response.status == 401 && credential.renew(&token).await {
            return Err(Answer::not_taken("it turned its token down"));
        }
        Ok(response)
    }
}

impl Endpoint {
    pub async fn post_protobuf(
        &self,
        body: Vec<u8>,
        credential: Option<&Credential>,
        timeout: Duration,
    ) -> Result<Response, Setback> {
        let mut request = self.request(Method::POST, body.into());
        request.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/x-protobuf"));
        Ok(self.transport.send(request, credential, timeout).await?)
    }
}
