//! Signs requests to Amazon's services, with Signature Version 4.

use std::sync::Arc;

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use http::header::AUTHORIZATION;
use http::{HeaderName, HeaderValue};
use schemars::JsonSchema;
use serde::Deserialize;

use super::request::Request;
use super::token::Token;

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with a `region` and a `service`")]
pub struct AwsSpec {
    /// Such as `eu-central-1`.
    pub region: String,
    /// The name that it signs under, such as `verifiedpermissions`.
    pub service: String,
}

pub struct AwsSigner {
    spec: AwsSpec,
    keys: Credentials,
}

impl AwsSigner {
    pub fn new(spec: AwsSpec, key_id: &str, secret: &str, session_token: Option<String>) -> Self {
        Self { spec, keys: Credentials::new(key_id, secret, session_token, None, "keyturn") }
    }

    /// Gives the header with the signature. Amazon's errors quote the session's token, so that is what it hides.
    #[expect(clippy::disallowed_methods, reason = "Amazon holds it against its own clock, and not the store's")]
    pub(super) fn sign(&self, request: &mut Request) -> Option<Arc<Token>> {
        let identity = self.keys.clone().into();
        let parameters = SigningParams::builder()
            .identity(&identity)
            .region(&self.spec.region)
            .name(&self.spec.service)
            .time(std::time::SystemTime::now())
            .settings(SigningSettings::default());
        let headers = request.headers.iter().filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)));
        let body = SignableBody::Bytes(&request.body);
        let signable = SignableRequest::new(request.method.as_str(), request.url.as_str(), headers, body).ok()?;
        let (signed, _) = sign(signable, &parameters.build().ok()?.into()).ok()?.into_parts();
        for (name, value) in signed.headers() {
            request.headers.insert(name.parse::<HeaderName>().ok()?, HeaderValue::from_str(value).ok()?);
        }
        let value = request.headers.remove(AUTHORIZATION)?;
        Some(Token::hiding(AUTHORIZATION, value, self.keys.session_token().unwrap_or_default()))
    }
}
