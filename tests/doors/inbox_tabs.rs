//! The inbox's tabs, at a size that no test could reach through the API, against the rules of access themselves.

use std::sync::Arc;

use keyturn_base::time::Time;
use keyturn_config::Config;
use keyturn_core::asked::Reader;
use keyturn_core::model::{Action, Approval, Document, Need, Phase};
use keyturn_core::rules::{ApprovalRule, Caller};
use keyturn_store::{ActionRow, ActionWrite, Changes, Filter, ReadSet, Store, Tab};

use crate::support::*;

const PEOPLE: [&str; 8] = ["ana", "ben", "cleo", "dana", "olga", "audrey", "nobody", "otto"];

fn waiting(n: usize, config: &Config, random: &mut fastrand::Rng) -> Action {
    let fields = json!({"type": "keyturn.action.v1", "deployment": "test", "tenant": "default",
        "agent": format!("a{}", n % 1000), "task": "t", "key": n.to_string(), "tool": "refund"});
    let mut action = Action::proposed(&Document::from_bytes(fields.to_string().into()).unwrap(), Vec::new());
    action.phase = Phase::AwaitingApproval;
    Arc::make_mut(&mut action.header).owner =
        random.choice([None, None, Some("dana"), Some("otto")]).unwrap().map(str::to_owned);
    let rule = |name: &str| config.directory.approvals[name].rule.clone();
    let mut needs = vec![Need::new(ApprovalRule { allow_requester: random.u8(..4) == 0, ..rule("finance") })];
    needs[0].escalated_to = random.choice([None, None, Some("legal"), Some("former")]).unwrap().map(str::to_owned);
    needs.extend(random.bool().then(|| Need::new(rule("legal"))));
    let voter = PEOPLE[random.usize(..PEOPLE.len())];
    action.voters.insert(voter.to_owned());
    for need in needs.iter_mut().filter(|need| config.directory.may_approve(voter, need, &action)) {
        need.approved_by.push(voter.to_owned());
    }
    let approval = json!({"decision": action.digest, "expires_at": Time(random.i64(0..5000)), "messages": [], "needs": needs,
        "ballots": [], "asked_at": Time(0)});
    Action { approval: Some(serde_json::from_value::<Approval>(approval).unwrap()), ..action }
}

async fn store_all(store: &Store, steps: Vec<(Option<Action>, Action)>) {
    for steps in steps.chunks(64).map(<[_]>::to_vec) {
        let write = |(before, action): &(Option<Action>, Action)| {
            let row = ActionRow {
                version: 1 + i64::from(before.is_some()),
                document: action.id.clone().into(),
                ..ActionRow::default()
            };
            ActionWrite::new(before.as_ref(), Arc::new(action.clone()), &row).unwrap()
        };
        let step = move |_| (Changes { actions: steps.iter().map(write).collect(), ..Changes::default() }, ());
        store.commit(ReadSet::of_entries(Vec::new()), step).await.unwrap();
    }
}

async fn listed(store: &Store, reader: &Reader, tab: Tab) -> Vec<String> {
    let (mut filter, mut ids) = (Filter { limit: 900, ..Filter::default() }, Vec::new());
    loop {
        let page = store.waiting(reader, tab, &filter).await.unwrap();
        ids.extend(page.items.iter().map(|row| String::from_utf8(row.document.to_vec()).unwrap()));
        let Some(next) = page.next else { return ids };
        filter.cursor = Some(next);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn each_of_eleven_thousand_half_approved_actions_is_in_the_right_tab_of_everyone() {
    let project = Project::new().serve().await.stop().await;
    project.set("approvals.finance", "escalate = { after = \"1h\", group = \"legal\" }");
    project.add_to_config("[people.otto]\ngroups = [\"legal\", \"former\"]\nroles = [\"operator\"]");
    let agents = (0..1000).map(|n| format!("[agents.a{n}]\ngrant = []\nowner = \"{}\"\n", PEOPLE[n % PEOPLE.len()]));
    project.add_to_config(&agents.collect::<String>());
    let (config, store) = (Config::load(&project.path("keyturn.toml")).unwrap(), project.store().await);
    let (directory, mut random) = (&config.directory, fastrand::Rng::with_seed(1));
    let mut actions: Vec<_> = (0..11_000).map(|n| waiting(n, &config, &mut random)).collect();
    store_all(&store, actions.iter().map(|action| (None, action.clone())).collect()).await;
    actions.sort_by_key(Action::deadline);

    // With few left, an overseer's tab is found another way.
    for left in [11_000, 1000] {
        let ended = actions.drain(left..).map(|it| (Some(it.clone()), Action { phase: Phase::Expired, ..it }));
        store_all(&store, ended.collect()).await;
        for person in PEOPLE {
            let reader = Reader::of(person, directory).unwrap();
            for tab in [Tab::Mine, Tab::Others, Tab::Both] {
                let seen = actions.iter().filter(|it| directory.may_see(&Caller::Person(person.to_owned()), it));
                let fits = |it: &&Action| tab == Tab::Both || directory.waits_for(person, it) == (tab == Tab::Mine);
                let expected: Vec<_> = seen.filter(fits).map(|it| it.id.clone()).collect();
                assert!(listed(&store, &reader, tab).await == expected, "{person}'s {tab:?} of {left}");
                assert_eq!(store.count_waiting(&reader, tab, 20_000).await.unwrap(), expected.len() as i64);
            }
        }
    }
}
