//! A tool that the agent runs, under a claim.

use std::time::Duration;

use futures_util::future::BoxFuture;
use keyturn_base::canonical;
use keyturn_base::keys::Signer;
use keyturn_core::model::{Answer, Document, Fence, Reply};

use super::kind::Kind;
use super::shown::Shown;
use crate::call::{Call, Permit};
use crate::template::{RenderError, Values};

pub struct AgentTool;

impl AgentTool {
    pub const OPERATION: &str = "claim";

    /// What an agent gets for its claim.
    pub fn sign_claim(fence: Fence, document: &Document, gate_key: &dyn Signer) -> String {
        let (target, body) =
            (document.target.as_deref().unwrap_or_default(), canonical::to_string(&document.arguments));
        fence.sign(gate_key, Self::OPERATION, target, body.as_bytes())
    }
}

impl Kind for AgentTool {
    fn operation(&self) -> &str {
        Self::OPERATION
    }

    fn target(&self, tool: &str, _: Values<'_>) -> Result<String, RenderError> {
        Ok(format!("agent:{tool}"))
    }

    fn send<'a>(&'a self, _: Permit<'a>, _: Call<'a>, _: Duration) -> BoxFuture<'a, Answer> {
        Box::pin(async { Answer::not_taken("its agent runs it") })
    }

    fn shown(&self, _: &Answer, _: &Reply, _: Call<'_>) -> Shown {
        Shown::Unusable
    }
}
