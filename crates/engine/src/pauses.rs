//! Makes paused actions due again when the config that set their due times has changed.

use std::collections::BTreeMap;

use keyturn_core::state::Code;
use keyturn_store::{Basis, Changes, StoreError, Wake};
use serde_json::json;

use crate::{Engine, clock};

impl Engine {
    /// The store remembers what they were paused under, since the config may change while the gate is down.
    pub(crate) async fn reconsider_pauses(&self) -> Result<(), StoreError> {
        let (config, store) = (self.config(), self.store());
        let timing = config.pauses_sha256.to_string();
        let groups: BTreeMap<_, _> =
            config.directory.approvals.iter().map(|(name, terms)| (name.clone(), terms.rule.group.clone())).collect();
        let known_groups = store
            .gate_fact("groups")
            .await?
            .and_then(|text| serde_json::from_str::<BTreeMap<String, String>>(&text).ok());

        let mut codes = Vec::new();
        if store.gate_fact("timing").await?.is_some_and(|known| known != timing) {
            codes.extend([Code::PolicyDeferred, Code::RouteClosed, Code::SignalMissing]);
        }
        // Nobody of a rule's new group could see the actions that wait on its old one.
        if known_groups.iter().flatten().any(|(name, group)| groups.get(name).is_some_and(|current| current != group)) {
            codes.push(Code::ApprovalRequired);
        }
        if !codes.is_empty() {
            let wake = Wake { tenant: None, codes, at: clock::now() };
            let step = move |_| (Changes { wake: Some(wake.clone()), ..Changes::default() }, ());
            store.commit(Basis { action: None, entries: Vec::new() }, step).await?;
            self.alarm.ring_by(clock::now());
        }
        store.set_gate_fact("timing", &timing).await?;
        store.set_gate_fact("groups", &json!(groups).to_string()).await
    }
}
