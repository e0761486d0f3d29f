//! Errors as RFC 9457 problem documents.

use axum::Json;
use axum::http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use keyturn_core::model::{Reason, Refusal};
use serde::Serialize;
use utoipa::ToSchema;

pub struct Problem(pub Refusal);

#[derive(Serialize, ToSchema)]
#[schema(as = Problem)]
pub struct ProblemDocument {
    #[serde(rename = "type")]
    kind: &'static str,
    title: &'static str,
    status: u16,
    /// Stable, for programs.
    #[schema(example = "idempotency.reused")]
    code: &'static str,
    /// The cause and the fix, for people and models.
    detail: String,
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        Self(refusal)
    }
}

impl From<Refusal> for ProblemDocument {
    fn from(Refusal { reason, detail, .. }: Refusal) -> Self {
        let status = status_of(reason);
        let title = status.canonical_reason().unwrap_or_default();
        Self { kind: "about:blank", title, status: status.as_u16(), code: reason.as_str(), detail }
    }
}

pub fn status_of(reason: Reason) -> StatusCode {
    StatusCode::from_u16(reason.status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let Refusal { reason, retry_after, .. } = self.0;
        let (status, document) = (status_of(reason), ProblemDocument::from(self.0));
        let mut response = (status, [(CONTENT_TYPE, "application/problem+json")], Json(document)).into_response();
        if let Some(wait) = retry_after {
            response.headers_mut().insert(RETRY_AFTER, (wait.as_secs_f64().ceil().max(1.0) as u64).into());
        }
        if reason == Reason::Unauthenticated {
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}
