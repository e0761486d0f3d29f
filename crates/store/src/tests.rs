use std::sync::Arc;

use futures_util::future::join_all;
use keyturn_core::action::Action;
use keyturn_core::books::{self, Books};
use keyturn_core::document::Document;
use keyturn_core::state::State;

use super::*;

async fn new_store() -> (tempfile::TempDir, Store) {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(&folder.path().join("test.db"), Access::Serve).await.unwrap();
    (folder, store)
}

fn action(agent: &str, key: usize) -> Action {
    let document = format!(
        r#"{{"type": "keyturn.action.v1", "deployment": "d", "tenant": "t", "agent": "{agent}", "task": "x", "key": "{key}", "tool": "y"}}"#
    );
    Action::proposed(&Document::from_bytes(document.into()).unwrap(), Vec::new())
}

/// Stores the action's next version, and counts that in the books. Gives the count that it found.
async fn store_counted(store: &Store, action: Action, version: i64) -> Result<u64> {
    let basis = Basis { action: Some((action.id.clone(), version)), entries: vec![books::pending(&action).key] };
    let action = Arc::new(action);
    let step = move |mut books: Books| {
        let count = books.get(&books::pending(&action)).unwrap().unwrap_or(0);
        books.set(books::pending(&action), &(count + 1));
        let row = ActionRow { version: version + 1, document: action.id.clone().into(), ..ActionRow::default() };
        (Changes { actions: vec![(action.clone(), row)], books, wake: None }, count)
    };
    store.commit(basis, step).await
}

#[tokio::test]
async fn steps_see_each_others_changes_within_a_batch_and_across_batches() {
    let (_folder, store) = new_store().await;
    let counts = join_all((0..200).map(|key| store_counted(&store, action("a", key), 0))).await;
    let mut counts: Vec<_> = counts.into_iter().map(Result::unwrap).collect();
    counts.sort_unstable();
    assert_eq!(counts, (0..200).collect::<Vec<_>>());
}

#[tokio::test]
async fn only_one_step_follows_a_version() {
    let (_folder, store) = new_store().await;
    for version in [0, 1] {
        let results = join_all((0..5).map(|_| store_counted(&store, action("a", 1), version))).await;
        assert_eq!(results.iter().filter(|result| result.is_ok()).count(), 1);
        assert_eq!(results.iter().filter(|result| matches!(result, Err(StoreError::Conflict))).count(), 4);
    }
    let row = store.action(&action("a", 1).id).await.unwrap().unwrap();
    assert_eq!((row.version, row.document), (2, action("a", 1).id.into()));
}

#[tokio::test]
async fn a_bad_item_fails_alone_and_leaves_nothing_behind() {
    let (_folder, store) = new_store().await;
    store
        .database
        .write(Statement::new("CREATE UNIQUE INDEX one_each ON actions (tool) WHERE tool = 'bad'"))
        .await
        .unwrap();
    let with_tool = |key: usize| Action { tool: if key % 2 == 1 { "bad" } else { "good" }.into(), ..action("a", key) };
    let results = join_all((0..5).map(|key| store_counted(&store, with_tool(key), 0))).await;
    assert_eq!(
        results.iter().map(|result| result.as_ref().ok().copied()).collect::<Vec<_>>(),
        [Some(0), Some(1), Some(2), None, Some(3)]
    );
}

#[tokio::test]
async fn a_list_pages_through_exactly_what_matches_newest_first() {
    let (_folder, store) = new_store().await;
    for key in 0..10 {
        let state = if key == 4 { State::Succeeded } else { State::Ready };
        store_counted(&store, Action { state, ..action(if key % 2 == 0 { "a" } else { "b" }, key) }, 0).await.unwrap();
    }
    let mut filter = Filter { state: Some(State::Ready), limit: 2, ..Filter::default() };
    let mut pages = Vec::new();
    loop {
        let page = store.list("t", &Sight::Agent("a"), &filter).await.unwrap();
        pages.push(page.items.into_iter().map(|row| row.document).collect::<Vec<_>>());
        let Some(next) = page.next else { break };
        filter.cursor = Some(next);
    }
    assert_eq!(pages, [[8, 6], [2, 0]].map(|keys| keys.map(|key| action("a", key).id)));
    assert!(
        store.list("other", &Sight::All, &Filter { limit: 9, ..Filter::default() }).await.unwrap().items.is_empty()
    );
}

#[tokio::test]
async fn commits_are_fsynced_to_a_write_ahead_log() {
    let (_folder, store) = new_store().await;
    let mut connection = store.database.writer().await;
    let mut transaction = connection.begin().await.unwrap();
    const FULL: i64 = 2;
    assert_eq!(transaction.read(Statement::new("PRAGMA synchronous")).await.unwrap()[0].integer(0).unwrap(), FULL);
    assert_eq!(transaction.read(Statement::new("PRAGMA journal_mode")).await.unwrap()[0].text(0).unwrap(), "wal");
}

#[tokio::test]
async fn a_second_server_is_refused_even_through_a_link() {
    let (folder, _store) = new_store().await;
    let link = folder.path().join("link.db");
    std::os::unix::fs::symlink(folder.path().join("test.db"), &link).unwrap();
    assert!(matches!(Store::open(&link, Access::Serve).await, Err(StoreError::InUse)));
    assert!(Store::open(&link, Access::Administer).await.is_ok());
}
