//! Looks a submission's facts up before its first commit, which saves it a commit.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use keyturn_base::keys::Keyring;
use keyturn_core::machine::{Submission, World, reads_of_submission, wants_facts};
use keyturn_store::clock;

use super::submit::Submissions;
use crate::evaluate::StepContext;

/// After this the action is stored, and waits for the same lookups.
const PROMPT: Duration = Duration::from_millis(250);

impl Submissions {
    pub(super) async fn look_ahead(&self, context: &mut StepContext, submission: &mut Submission) {
        if self.would_look_up(context, submission).await != Some(true) {
            return;
        }
        let (lookups, own) = (Arc::clone(&self.lookups), context.clone());
        let observing = async move { lookups.observe(&own).await }.boxed().shared();
        match tokio::time::timeout(PROMPT, observing.clone()).await {
            Ok(facts) => submission.facts = facts,
            Err(_) => context.observing = Some(observing),
        }
    }

    /// The machine itself says so, on the shared state as it is now. The commit checks all of that again.
    async fn would_look_up(&self, context: &StepContext, submission: &Submission) -> Option<bool> {
        let (action, evaluation) = (&context.verified.stored.action, &*context.evaluation);
        let directory = &evaluation.config.directory;
        directory.knowledge_of(&action.tool).facts.as_ref()?;
        let reads = reads_of_submission(action, submission, evaluation, directory);
        let (shared, now) = (self.store.shared_unless_stored(&action.id, &reads).await.ok()??, clock::now());
        let gate_keys = &Keyring::default();
        let world = World {
            now,
            steady: clock::steady(),
            booted_at: now,
            nonce: [0; 16],
            directory,
            gate_keys,
            evaluation,
            shared,
        };
        Some(wants_facts(action, submission, world))
    }
}
