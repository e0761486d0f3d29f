//! The bodies that the API and the pages both take.

use axum::body::Body;
use keyturn_core::model::{Reason, Refusal, Vote};
use serde::Deserialize;
use utoipa::ToSchema;

use super::body;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Justification {
    /// It goes into the signed record.
    #[schema(min_length = 1, max_length = 2000)]
    pub reason: String,
}

pub async fn read_vote(body: Body) -> Result<Vote, Refusal> {
    body::typed(body).await.map_err(|refusal| match refusal.reason {
        Reason::RequestInvalid => Reason::VoteMalformed.because(refusal.detail),
        _ => refusal,
    })
}
