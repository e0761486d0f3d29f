use std::sync::Arc;

use futures_util::future::join_all;
use keyturn_base::keys::PrivateKey;
use keyturn_base::time::Time;
use keyturn_core::model::{Action, Document, Phase, State};
use keyturn_core::shared::{SharedState, entries};
use keyturn_testing::ScratchPostgres;

use crate::db::{Access, Database, Location, Locks, News, SCRIPTS, Statement};
use crate::error::{Result, StoreError};
use crate::signed::GateKeys;
use crate::store::Store;
use crate::tables::{ActionRow, ActionWrite, AppendBatch, Filter, Outgoing, QueuedEntry, Visibility};
use crate::writer::{Changes, ReadSet};

struct Scratch {
    _folder: tempfile::TempDir,
    file: std::path::PathBuf,
    postgres: Option<ScratchPostgres>,
}

impl Scratch {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { file: folder.path().join("test.db"), _folder: folder, postgres: ScratchPostgres::if_configured() }
    }

    async fn open(&self) -> Result<Store> {
        unlocked(self.location()).await
    }

    fn location(&self) -> Location<'_> {
        self.postgres.as_ref().map_or(Location::Sqlite(&self.file), |it| Location::Postgres(&it.url))
    }
}

async fn unlocked(location: Location<'_>) -> Result<Store> {
    let (store, key) = (Store::open(location, Access::Administer).await?, PrivateKey::from_seed([1; 32]));
    store.settle_gate_fact("signing_key", &key.public().to_string()).await?;
    GateKeys::new(store.clone(), key).unlock(Access::Administer).await.map(|()| store)
}

async fn new_store() -> (Scratch, Store) {
    let scratch = Scratch::new();
    let store = scratch.open().await.unwrap();
    (scratch, store)
}

fn action(agent: &str, key: usize) -> Action {
    let document = format!(
        r#"{{"type": "keyturn.action.v1", "deployment": "d", "tenant": "t", "agent": "{agent}", "task": "x", "key": "{key}", "tool": "y"}}"#
    );
    Action::proposed(&Document::from_bytes(document.into()).unwrap(), Vec::new())
}

/// Stores the action's next version, and counts that in the shared state. Gives the count that it found.
async fn store_counted(store: &Store, action: Action, version: i64) -> Result<u64> {
    let reads = ReadSet::of_action(&action.id, version, vec![entries::pending(&action).key]);
    let action = Arc::new(action);
    let step = move |mut shared: SharedState| {
        let count = shared.get(&entries::pending(&action)).unwrap().unwrap_or(0);
        shared.set(entries::pending(&action), &(count + 1));
        let row = ActionRow {
            version: version + 1,
            due_at: action.due_at,
            document: action.id.clone().into(),
            ..ActionRow::default()
        };
        (
            Changes {
                actions: vec![ActionWrite::new(None, action.clone(), &row).unwrap()],
                shared,
                ..Changes::default()
            },
            count,
        )
    };
    store.commit(reads, step).await
}

#[tokio::test(flavor = "multi_thread")]
async fn steps_see_each_others_changes_within_a_batch_and_across_batches() {
    let (_scratch, store) = new_store().await;
    let counts = join_all((0..200).map(|key| store_counted(&store, action("a", key), 0))).await;
    let mut counts: Vec<_> = counts.into_iter().map(Result::unwrap).collect();
    counts.sort_unstable();
    assert_eq!(counts, (0..200).collect::<Vec<_>>());
}

#[tokio::test(flavor = "multi_thread")]
async fn only_one_step_follows_a_version() {
    let (_scratch, store) = new_store().await;
    for version in [0, 1] {
        let results = join_all((0..5).map(|_| store_counted(&store, action("a", 1), version))).await;
        assert_eq!(results.iter().filter(|result| result.is_ok()).count(), 1);
        assert_eq!(results.iter().filter(|result| matches!(result, Err(StoreError::Conflict))).count(), 4);
    }
    let row = store.action(&action("a", 1).id).await.unwrap().unwrap();
    assert_eq!((row.version, row.document), (2, action("a", 1).id.clone().into()));
}

#[tokio::test(flavor = "multi_thread")]
async fn only_an_action_that_is_still_due_is_postponed() {
    let (_scratch, store) = new_store().await;
    for (key, due_at) in [(0, 10), (1, 9000)] {
        let action = Action { due_at: Some(Time(due_at)), ..action("a", key) };
        store_counted(&store, action.clone(), 0).await.unwrap();
        store.postpone(&action.id, Time(20), std::time::Duration::from_secs(1)).await.unwrap();
    }
    assert_eq!(store.next_due(Time(20)).await.unwrap(), [(Time(1020), "t".to_owned())]);
    for (now, due) in [(1019, 0), (8999, 1)] {
        assert_eq!(store.take_due("t", Time(now), 9).await.unwrap().len(), due);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_bad_item_fails_alone_and_leaves_nothing_behind() {
    let (_scratch, store) = new_store().await;
    store
        .database
        .write(Statement::new("CREATE UNIQUE INDEX one_each ON actions (tool) WHERE tool = 'bad'"))
        .await
        .unwrap();
    let with_tool = |key: usize| {
        let mut action = action("a", key);
        Arc::make_mut(&mut action.header).tool = if key % 2 == 1 { "bad" } else { "good" }.into();
        action
    };
    let results = join_all((0..5).map(|key| store_counted(&store, with_tool(key), 0))).await;
    assert_eq!(
        results.iter().map(|result| result.as_ref().ok().copied()).collect::<Vec<_>>(),
        [Some(0), Some(1), Some(2), None, Some(3)]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_list_pages_through_exactly_what_matches_newest_first() {
    let (_scratch, store) = new_store().await;
    for key in 0..10 {
        let phase = if key == 4 { Phase::Failed } else { Phase::Ready };
        store_counted(&store, Action { phase, ..action(if key % 2 == 0 { "a" } else { "b" }, key) }, 0).await.unwrap();
    }
    let mut filter = Filter { state: Some(State::Ready), limit: 2, ..Filter::default() };
    let mut pages = Vec::new();
    loop {
        let page = store.list("t", &Visibility::Agent { name: "a", user: None, task: None }, &filter).await.unwrap();
        pages.push(page.items.into_iter().map(|row| row.document).collect::<Vec<_>>());
        let Some(next) = page.next else { break };
        filter.cursor = Some(next);
    }
    assert_eq!(pages, [[8, 6], [2, 0]].map(|keys| keys.map(|key| action("a", key).id.clone())));
    assert!(
        store
            .list("other", &Visibility::All, &Filter { limit: 9, ..Filter::default() })
            .await
            .unwrap()
            .items
            .is_empty()
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_list_by_tenant_tool_or_time_pages_in_the_order_of_time_along_an_index() {
    let (scratch, store) = new_store().await;
    // The last are an agent's that has more than a few.
    let times = [20, 10, 30, 30, 30, 40].into_iter().chain([50; 1001]);
    let stored = times.enumerate().map(|(key, time)| {
        let mut action = action(if time == 50 { "busy" } else { "a" }, key);
        let header = Arc::make_mut(&mut action.header);
        (header.created_at, header.tool) = (Time(time), if key % 2 == 0 { "even" } else { "odd" }.into());
        store_counted(&store, action, 0)
    });
    assert!(join_all(stored).await.iter().all(Result::is_ok));
    let early = Filter { until: Some(Time(50)), limit: 2, ..Filter::default() };
    let busy = Visibility::Agent { name: "busy", user: None, task: None };
    for (visibility, mut filter, index, keys) in [
        (&Visibility::All, early.clone(), "actions_by_time", &[5, 4, 3, 2, 0, 1][..]),
        (
            &Visibility::All,
            Filter { oldest_first: true, since: Some(Time(20)), ..early.clone() },
            "actions_by_time",
            &[0, 2, 3, 4, 5],
        ),
        (&Visibility::All, Filter { tool: Some("even".into()), ..early.clone() }, "actions_by_tool", &[4, 2, 0]),
        (&busy, early.clone(), "actions_by_time", &[]),
        (&busy, Filter { tool: Some("none".into()), until: None, ..early.clone() }, "actions_by_tool", &[]),
    ] {
        let mut found = Vec::new();
        loop {
            if scratch.postgres.is_none() {
                let mut select = store.select_page("t", visibility, &filter).await.unwrap();
                select.text.insert_str(0, "EXPLAIN QUERY PLAN ");
                let plan: String =
                    store.database.read(select).await.unwrap().iter().map(|row| row.text(3).unwrap()).collect();
                assert!(plan.contains(index) && !plan.contains("TEMP B-TREE"), "{plan}");
            }
            let page = store.list("t", visibility, &filter).await.unwrap();
            found.extend(page.items.into_iter().map(|row| row.document));
            let Some(next) = page.next else { break };
            filter.cursor = Some(next);
        }
        assert_eq!(found, keys.iter().map(|key| action("a", *key).id.clone()).collect::<Vec<_>>());
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn steps_of_several_processes_take_turns_on_what_they_share() {
    let (scratch, first) = new_store().await;
    let stores = [first, scratch.open().await.unwrap(), scratch.open().await.unwrap()];
    let race = async |store: &Store| {
        let mut counts = Vec::new();
        for key in 0..60 {
            counts.extend(store_counted(store, action("a", key), 0).await.ok());
        }
        counts
    };
    let mut counts = join_all(stores.iter().map(race)).await.concat();
    counts.sort_unstable();
    assert_eq!(counts, (0..60).collect::<Vec<_>>());
}

#[tokio::test(flavor = "multi_thread")]
async fn entries_are_listed_in_the_order_of_their_bytes() {
    let (_scratch, store) = new_store().await;
    let tasks = ["B", "Z", "a", "a b", "a/b", "é"];
    let step = move |mut shared: SharedState| {
        tasks.iter().for_each(|task| shared.set(entries::lineage("t", "x", task), &Vec::new()));
        shared.set(entries::lineage("t-2", "x", "other"), &Vec::new());
        (Changes { shared, ..Changes::default() }, ())
    };
    store.commit(ReadSet::alone(Vec::new()), step).await.unwrap();
    let entries = store.entries_under(&entries::lineage_prefix("t"), "", 9).await.unwrap();
    assert_eq!(entries.iter().map(|(key, _)| &key["task/t/x/".len()..]).collect::<Vec<_>>(), tasks);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL: see KEYTURN_TEST_POSTGRES"]
async fn postgres_gives_each_due_action_to_one_node_until_its_claim_ends() {
    let (scratch, first) = new_store().await;
    let second = scratch.open().await.unwrap();
    for key in 0..20 {
        store_counted(&first, Action { due_at: Some(Time(key as i64)), ..action("a", key) }, 0).await.unwrap();
    }
    let mut claimed = join_all([&first, &second, &first].map(|store| store.take_due("t", Time(14), 6)))
        .await
        .into_iter()
        .flat_map(Result::unwrap)
        .collect::<Vec<_>>();
    let mut due: Vec<_> = (0..15).map(|key| action("a", key).id.clone()).collect();
    claimed.sort();
    due.sort();
    assert_eq!(claimed, due);
    assert_eq!(first.next_due(Time(14)).await.unwrap()[0].0, Time(15));
    assert_eq!(second.take_due("t", Time(60_000), 99).await.unwrap().len(), 20);
}

#[tokio::test(flavor = "multi_thread")]
async fn commits_are_answered_only_once_they_are_on_disk() {
    let (scratch, store) = new_store().await;
    let (select, expected) = if store.is_shared() {
        let weaken =
            "DO $$ BEGIN EXECUTE 'ALTER DATABASE ' || current_database() || ' SET synchronous_commit = off'; END $$";
        store.database.write(Statement::new(weaken)).await.unwrap();
        ("SELECT current_setting('synchronous_commit')", "on")
    } else {
        ("SELECT journal_mode || ' ' || synchronous FROM pragma_journal_mode, pragma_synchronous", "wal 2")
    };
    let store = scratch.open().await.unwrap();
    let mut connection = store.database.writer().await;
    let mut transaction = connection.begin(Locks::Everything).await.unwrap();
    assert_eq!(transaction.read(Statement::new(select)).await.unwrap()[0].text(0).unwrap(), expected);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_append_that_is_outrun_takes_nothing_and_keeps_its_connection() {
    let (_scratch, store) = new_store().await;
    store.leave(Outgoing::of(QueuedEntry { entry: "one".into(), proof: None })).await.unwrap();
    let run = async |sql| {
        let mut connection = store.database.writer().await;
        let mut transaction = connection.begin(Locks::Everything).await.unwrap();
        transaction.write(Statement::new(sql)).await.unwrap();
        transaction.commit().await.unwrap();
    };
    // Only the connection that made it can see it.
    run("CREATE TEMPORARY TABLE mark (n INTEGER)").await;
    let last = store.last_queued().await.unwrap().unwrap();
    let built_on = |head: Option<&'static str>, taken: &[(i64, &str)]| AppendBatch {
        heads: head.map(|head| ("t".to_owned(), head.into())).into_iter().collect(),
        taken: taken.iter().map(|(seq, entry)| (*seq, (*entry).to_owned())).collect(),
        checkpoints: vec![("t".to_owned(), "older".into())],
        ..AppendBatch::default()
    };
    let lacks_a_row = built_on(None, &[(last, "one"), (last + 1, "two")]);
    let meets_a_reused_number = built_on(None, &[(last, "listed since")]);
    let has_an_old_head = built_on(Some("old"), &[(last, "one")]);
    for outrun in [lacks_a_row, meets_a_reused_number, has_an_old_head] {
        assert_eq!(store.append(&outrun).await.unwrap(), crate::tables::Appended::Outrun);
    }
    assert!(store.ledger_heads().await.unwrap().is_empty());
    assert_eq!(store.last_queued().await.unwrap(), Some(last));
    run("DROP TABLE mark").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_further_migration_keeps_every_action_and_shuts_the_older_release_out() {
    let (scratch, store) = new_store().await;
    store_counted(&store, action("a", 1), 0).await.unwrap();
    let before = store.action(&action("a", 1).id).await.unwrap().unwrap();
    let sql = include_str!("../../../tests/data/further_migration.sql");
    let mut further = SCRIPTS[0];
    (further.name, further.sqlite, further.postgres) = ("further", sql, sql);
    let scripts = [SCRIPTS, &[further]].concat();
    let nodes =
        (0..if store.is_shared() { 3 } else { 1 }).map(|_| Database::open(scratch.location(), Access::Serve, &scripts));
    for upgraded in join_all(nodes).await {
        let rows = upgraded.unwrap().read(Statement::new("SELECT count(*) FROM actions WHERE priority = 1")).await;
        assert_eq!(rows.unwrap()[0].integer(0).unwrap(), 1);
    }
    assert_eq!(store.action(&action("a", 1).id).await.unwrap(), Some(before));
    assert!(matches!(scratch.open().await, Err(StoreError::TooNew)));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_second_server_on_a_file_is_refused_even_through_a_link() {
    let folder = tempfile::tempdir().unwrap();
    let (file, link) = (folder.path().join("test.db"), folder.path().join("link.db"));
    let _first = Store::open(Location::Sqlite(&file), Access::Serve).await.unwrap();
    std::os::unix::fs::symlink(&file, &link).unwrap();
    assert!(matches!(Store::open(Location::Sqlite(&link), Access::Serve).await, Err(StoreError::InUse)));
    assert!(Store::open(Location::Sqlite(&link), Access::Administer).await.is_ok());
}

#[tokio::test(flavor = "multi_thread")]
async fn the_log_shrinks_again_after_a_long_reader() {
    let scratch = Scratch::new();
    let store = unlocked(Location::Sqlite(&scratch.file)).await.unwrap();
    let log_mib = || std::fs::metadata(scratch.file.with_extension("db-wal")).unwrap().len() >> 20;
    let write = async |bytes| store.leave(Outgoing::of(QueuedEntry { entry: "x".repeat(bytes), proof: None })).await;
    let reader = rusqlite::Connection::open(&scratch.file).unwrap();
    reader.execute_batch("BEGIN; SELECT count(*) FROM ledger_queue").unwrap();
    write(30 << 20).await.unwrap();
    assert!(log_mib() >= 30);
    drop(reader);
    // The first commit checkpoints the log, and the second starts it anew.
    write(1).await.unwrap();
    write(1).await.unwrap();
    assert!(log_mib() <= 16);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL: see KEYTURN_TEST_POSTGRES"]
async fn another_node_hears_of_every_action_whether_commits_are_small_or_large() {
    let (scratch, store) = new_store().await;
    let (peer, (heard, mut hearing)) = (scratch.open().await.unwrap(), tokio::sync::mpsc::unbounded_channel());
    let pass_on = move |news: News<'_>| {
        let _ = heard.send(if let News::Action { version, .. } = news { Some(version) } else { None });
    };
    tokio::spawn(async move { peer.listen(pass_on).await });
    assert_eq!(hearing.recv().await, Some(None));

    let mut versions = 0..;
    for sizes in [[150, 150, 1, 150], [5, 1, 2, 5]] {
        let mut untold = std::collections::HashSet::new();
        for size in sizes {
            let mut connection = store.database.writer().await;
            let mut transaction = connection.begin(Locks::Names(Vec::new())).await.unwrap();
            for version in versions.by_ref().take(size) {
                transaction.announce(&"a".repeat(32), version);
                untold.insert(version);
            }
            transaction.commit().await.unwrap();
        }
        while !untold.is_empty() {
            let next = tokio::time::timeout(std::time::Duration::from_secs(30), hearing.recv()).await;
            assert!(untold.remove(&next.unwrap().flatten().unwrap()));
        }
    }
}
