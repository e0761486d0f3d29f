//! The inbox itself.

use askama::Template;
use axum::extract::State;
use axum::response::Response;
use keyturn_base::passkey::MAX_SIGNED_TOGETHER;
use keyturn_engine::actions::Tab;

use super::tally::{Tally, ids_in};
use crate::app::App;
use crate::http::Parameters;
use crate::web::common::{Choices, Chrome, Rows, Verbatim, Visit, render, row};
use crate::wording;

const FILTERS: [&str; 3] = ["q", "tool", "agent"];
const TABS: [(&str, Tab); 3] = [("mine", Tab::Mine), ("others", Tab::Others), ("done", Tab::Done)];

#[derive(Template)]
#[template(path = "pages/inbox.html")]
struct InboxPage<'a> {
    chrome: &'a Chrome,
    query: &'a Parameters,
    choices: Choices,
    tab: Tab,
    rows: Rows,
    mine: i64,
    others: i64,
    /// The batch that the reader has just signed.
    tally: Tally,
    has_standing: bool,
}

impl InboxPage<'_> {
    fn count(&self, count: &i64) -> String {
        format!("{}{}", wording::grouped(count), if *count == keyturn_engine::actions::MAX_COUNT { "+" } else { "" })
    }

    /// The same search, in another tab.
    fn tab_query(&self, tab: &str) -> String {
        let filters = FILTERS.into_iter().map(|name| (name, self.query.raw(name))).filter(|(_, it)| !it.is_empty());
        url::form_urlencoded::Serializer::new(String::new()).extend_pairs(filters).append_pair("tab", tab).finish()
    }

    fn is_filtered(&self) -> bool {
        FILTERS.iter().any(|name| !self.query.raw(name).is_empty())
    }
}

pub async fn show(State(app): State<App>, Visit { person, chrome }: Visit, query: Parameters) -> Response {
    let page = async {
        let named = |text: &str| TABS.iter().find(|(name, _)| *name == text).map(|(_, tab)| *tab);
        let tab = query.get("tab", "mine, others or done", named)?.unwrap_or(Tab::Mine);
        let inbox = app.gate.inboxes.inbox(&person, tab, &row::filter(&query, MAX_SIGNED_TOGETHER)?).await?;
        let tally = Tally::load(&app, &person, &ids_in(query.raw("signed")), chrome.zone).await?;
        let config = app.gate.live.config();
        let (choices, rows) = (Choices::new(&config, &person), Rows::new(&inbox.page, &config));
        Ok(render(&InboxPage {
            chrome: &chrome,
            query: &query,
            choices,
            tab,
            rows,
            mine: inbox.mine,
            others: inbox.others,
            tally,
            has_standing: config.directory.allows_standing(),
        }))
    };
    chrome.or_error(page.await)
}
