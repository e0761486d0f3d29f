//! How much room actions take in SQLite's file.

use futures_util::{StreamExt, stream};

use crate::support::*;

const ACTIONS: u64 = 300;

async fn size_once_stopped(gate: Gate) -> (u64, Project) {
    gate.by("audrey").get("/v1/ledger/checkpoint").await;
    let project = gate.stop().await;
    (project.path("keyturn.db").metadata().unwrap().len(), project)
}

#[tokio::test]
async fn an_allowed_action_takes_under_three_kilobytes_and_erasing_takes_no_more() {
    let (empty, project) = size_once_stopped(Project::new().on_sqlite().serve().await).await;
    let gate = project.serve().await;
    let refund = async |n: u64| gate.agent().refund(&format!("order-{n}"), 5).await;
    let actions: Vec<_> = stream::iter(0..ACTIONS).map(refund).buffered(16).collect().await;
    let (full, project) = size_once_stopped(gate).await;
    assert!((full - empty) / ACTIONS <= 3000, "{empty} to {full}");

    let gate = project.serve().await;
    for action in &actions[..100] {
        gate.by("olga").command(action, "erase").await.with(200);
    }
    let (singly, project) = size_once_stopped(gate).await;
    assert_eq!(project.run(&["erase", "--older-than", "0s"]).await.ok(), "Actions erased: 200.");
    let (by_age, _) = size_once_stopped(project.serve().await).await;
    // A document frees its page only with its neighbours, so the ledger may need a page or two before that.
    assert!(singly <= full + 4096 && by_age == singly, "{full}, {singly}, {by_age}");
}

#[tokio::test]
async fn erasing_many_by_a_text_or_by_their_ids_takes_no_more_room() {
    for is_by_text in [true, false] {
        let gate = Project::new().on_sqlite().serve().await;
        let refund = async |n: u64| gate.agent().refund(&format!("{n}@example.com"), 5).await;
        let actions: Vec<_> = stream::iter(0..ACTIONS / 2).map(refund).buffered(16).collect().await;
        let (full, project) = size_once_stopped(gate).await;
        let which = if is_by_text { vec!["--matching", "@example.com"] } else { actions.iter().map(id).collect() };
        project.run(&[vec!["erase"], which].concat()).await.ok();
        let (erased, _) = size_once_stopped(project.serve().await).await;
        assert!(erased <= full, "{full} to {erased}");
    }
}
