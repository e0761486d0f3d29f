//! What the inbox asks beyond the API's lists.

use std::sync::Arc;
use std::time::Duration;

use keyturn_core::action::Action;
use keyturn_core::canonical::text_of;
use keyturn_core::directory::Caller;
use keyturn_core::document::Document;
use keyturn_core::queue::{Queue, Stance};
use keyturn_core::refusal::Refusal;
use keyturn_core::time::Time;
use keyturn_store::{Filter, Page, Sight};
use serde_json::Value;

use crate::stored::Stored;
use crate::{Engine, clock, unavailable};

/// A count stops here, so that it costs the same however long the queue is.
pub const MAX_COUNT: i64 = 10_000;
const MAX_WORDS_BYTES: usize = 1000;
const EARLIER_ACTIONS: usize = 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Tab {
    Mine,
    Others,
    /// Both of those.
    Waiting,
    Done,
}

pub struct Inbox {
    pub page: Page<Stored>,
    pub mine: i64,
    pub others: i64,
}

struct Queues {
    tenant: String,
    mine: Vec<String>,
    others: Vec<String>,
}

/// What led up to an action.
pub struct Background {
    pub parent: Option<Arc<Stored>>,
    /// Of the same task, newest first.
    pub earlier: Page<Stored>,
}

impl Engine {
    pub async fn inbox(&self, person: &Caller, tab: Tab, filter: &Filter) -> Result<Inbox, Refusal> {
        let queues = self.queues(person).await?;
        let count =
            async |names| self.store().count_waiting(&queues.tenant, names, MAX_COUNT).await.map_err(unavailable);
        Ok(Inbox {
            page: self.tab(person, &queues, tab, filter).await?,
            mine: count(&queues.mine).await?,
            others: count(&queues.others).await?,
        })
    }

    /// One tab, without the counts.
    pub async fn waiting(&self, person: &Caller, tab: Tab, filter: &Filter) -> Result<Page<Stored>, Refusal> {
        self.tab(person, &self.queues(person).await?, tab, filter).await
    }

    /// Waiting actions come soonest expiry first, and for them the filter's `until` bounds the expiry.
    async fn tab(&self, person: &Caller, queues: &Queues, tab: Tab, filter: &Filter) -> Result<Page<Stored>, Refusal> {
        let names = match tab {
            Tab::Mine => queues.mine.clone(),
            Tab::Others => queues.others.clone(),
            Tab::Waiting => [&queues.mine[..], &queues.others].concat(),
            Tab::Done => return self.list(person, &Filter { decided: true, ..filter.clone() }).await,
        };
        Ok(self.as_seen_by(person, self.store().waiting(&queues.tenant, &names, filter).await.map_err(unavailable)?))
    }

    async fn queues(&self, person: &Caller) -> Result<Queues, Refusal> {
        let directory = &self.config().directory;
        let tenant = directory.tenant_of(person).ok_or_else(Refusal::unknown_action)?;
        let mut queues = Queues { tenant: tenant.to_owned(), mine: Vec::new(), others: Vec::new() };
        for name in self.store().queues(tenant).await.map_err(unavailable)? {
            match serde_json::from_str::<Queue>(&name).map(|queue| queue.stance(person.name(), tenant, directory)) {
                Ok(Stance::Mine) => queues.mine.push(name),
                Ok(Stance::Others) => queues.others.push(name),
                Ok(Stance::Unseen) | Err(_) => {}
            }
        }
        Ok(queues)
    }

    /// For those who may see the action, whether or not they may see these.
    pub async fn background(&self, action: &Action) -> Result<Background, Refusal> {
        let parent = match &action.predecessor {
            Some(id) => self.find(id).await.ok().flatten(),
            None => None,
        };
        let filter = Filter {
            task: Some(action.task.clone()),
            before: Some(action.id.clone()),
            limit: EARLIER_ACTIONS,
            ..Filter::default()
        };
        let page =
            self.store().list(&action.tenant, &Sight::Agent(&action.agent), &filter).await.map_err(unavailable)?;
        let keys = self.authority.keys();
        let items = page.items.into_iter().filter_map(|row| Stored::decode(row, &keys).ok());
        let items = items.filter(|it| {
            (&it.action.tenant, &it.action.agent, &it.action.task) == (&action.tenant, &action.agent, &action.task)
        });
        Ok(Background { parent, earlier: Page { items: items.collect(), next: page.next } })
    }

    /// Returns once an action or a brake has changed at or after `since`, or the time is up.
    pub async fn await_change(&self, since: Time, at_most: Duration) {
        let mut changes = self.changed_at.subscribe();
        let changed = self.stopping.run_until_cancelled(changes.wait_for(|at| *at >= since));
        let _ = tokio::time::timeout(at_most, changed).await;
    }

    pub(crate) fn mark_change(&self) {
        self.changed_at.send_replace(clock::now());
    }
}

/// What a search looks in: the names, and then as much of the arguments' values as fits.
pub(crate) fn words(document: &Document) -> String {
    let mut words = format!("{} {} {}", document.tool, document.agent, document.task);
    add_words(&document.arguments, &mut words);
    words.to_lowercase().replace(char::is_control, " ")
}

fn add_words(value: &Value, words: &mut String) {
    match value {
        _ if words.len() >= MAX_WORDS_BYTES => {}
        Value::Array(items) => items.iter().for_each(|item| add_words(item, words)),
        Value::Object(object) => object.values().for_each(|item| add_words(item, words)),
        _ => {
            let text = text_of(value);
            words.push(' ');
            words.push_str(&text[..text.floor_char_boundary(MAX_WORDS_BYTES / 4)]);
        }
    }
}
