//! The bodies that the API and the pages both take.

use axum::body::Body;
use keyturn_base::canonical;
use keyturn_core::model::{Reason, Refusal, Signed, Vote};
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
    body::typed(body).await.map_err(as_malformed)
}

/// A standing approval or an amendment.
pub async fn read_signed(body: Body) -> Result<Signed, Refusal> {
    let mut fields = body::json(body).await.map_err(as_malformed)?;
    let statement = fields.as_object_mut().and_then(|fields| fields.remove("statement"));
    let statement =
        statement.ok_or_else(|| Reason::VoteMalformed.because("The body has no `statement`. See /openapi.json."))?;
    Ok(Signed {
        statement: canonical::to_string(&statement),
        proof: body::fit(fields).map_err(as_malformed)?,
        enrolment: None,
    })
}

fn as_malformed(refusal: Refusal) -> Refusal {
    match refusal.reason {
        Reason::RequestInvalid => Reason::VoteMalformed.because(refusal.detail),
        _ => refusal,
    }
}
