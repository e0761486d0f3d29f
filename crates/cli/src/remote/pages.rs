//! One page of the list, however many requests a search takes to fill it.

use anyhow::Context;
use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::client::Client;

/// The gate's own bounds on a page.
const DEFAULT_LIMIT: usize = 100;
const MAX_LIMIT: usize = 500;

#[derive(Clone, clap::Args, Serialize)]
pub struct Paging {
    /// How many, up to 500
    #[arg(long)]
    limit: Option<usize>,
    /// Where the page before ended
    #[arg(long)]
    cursor: Option<String>,
}

/// Its actions stay as the gate wrote them, so that no long number in a result is rounded.
#[derive(Deserialize, Serialize)]
pub struct Page {
    items: Vec<Box<RawValue>>,
    pub next: Option<String>,
    #[serde(skip_serializing)]
    looked_back_to: Option<String>,
}

impl Page {
    pub async fn fetch(client: &Client, path: &str, filter: &impl Serialize, paging: &Paging) -> anyhow::Result<Self> {
        let wanted = paging.limit.unwrap_or(DEFAULT_LIMIT).min(MAX_LIMIT);
        let (mut items, mut paging) = (Vec::new(), paging.clone());
        loop {
            let answer = client.send(client.request(Method::GET, path).query(filter).query(&paging)).await?;
            let mut page: Self = serde_json::from_slice(&answer.0).context("the answer is no list; check --url")?;
            items.append(&mut page.items);
            if page.looked_back_to.is_none() || page.next.is_none() || items.len() >= wanted {
                return Ok(Self { items, ..page });
            }
            paging = Paging { limit: Some(wanted - items.len()), cursor: page.next };
        }
    }

    pub fn actions(&self) -> anyhow::Result<Vec<serde_json::Value>> {
        self.items.iter().map(|item| super::client::Answer(item.get().into()).json()).collect()
    }
}
