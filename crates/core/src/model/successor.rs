//! How a deferred action names the one that takes its place.

use keyturn_base::salt::Salt;

use super::action::Action;
use super::document::{Document, Fields, Parent, action_id};

/// No agent can take this key first, since its prefix is the gate's own.
fn successor_key(deferred: &Action) -> String {
    format!("keyturn:after:{}", deferred.id)
}

pub(crate) fn successor_id(deployment: &str, deferred: &Action) -> String {
    action_id(deployment, &deferred.tenant, &deferred.agent, &successor_key(deferred))
}

impl Document {
    /// The same call, as it goes on from the route that this document's action was deferred to.
    pub fn successor(&self, deferred: &Action, salt: Salt) -> Self {
        let parent = Parent { digest: self.digest, route: deferred.awaited_route.clone() };
        Self::new(Fields {
            key: successor_key(deferred),
            parent: Some(parent),
            salt: Some(salt),
            ..self.fields.clone()
        })
    }
}
