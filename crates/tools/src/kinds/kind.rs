//! What a kind of tool is.

use std::any::Any;
use std::time::Duration;

use futures_util::future::BoxFuture;
use keyturn_core::model::{Answer, Reply};

use super::shown::Shown;
use crate::call::{Call, Permit};
use crate::template::{RenderError, Values};

/// It is not exported, so nothing outside this crate can send without a fence.
pub trait Kind: Any + Send + Sync {
    /// For the action's document.
    fn operation(&self) -> &str;

    /// Where these arguments would go, if they make a whole request.
    fn target(&self, tool: &str, values: Values<'_>) -> Result<String, RenderError>;

    /// Only a readback or the lookup of a fact, by a tool that reads, goes without a permit.
    fn send<'a>(&'a self, permit: Permit<'a>, call: Call<'a>, timeout: Duration) -> BoxFuture<'a, Answer>;

    /// What its answer is worth to a readback that has asked it.
    fn shown(&self, answer: &Answer, reply: &Reply, call: Call<'_>) -> Shown;
}
