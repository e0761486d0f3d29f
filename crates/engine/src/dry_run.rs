use std::sync::Arc;

use keyturn_config::Config;
use keyturn_core::action::Action;
use keyturn_core::books::Books;
use keyturn_core::keys::Keyring;
use keyturn_core::machine::{self, World};
use keyturn_core::refusal::Refusal;

use crate::case::Examined;
use crate::clock;
use crate::proposal::Proposal;

/// How the real machine would decide a proposal, on empty books. Nothing is stored, and no effect is released.
pub fn dry_run(config: Arc<Config>, agent: &str, proposal: Proposal) -> Result<Action, Refusal> {
    let expires_in = proposal.expires_in;
    let case = Examined::propose(config, agent, "keyturn:dry-run".to_owned(), proposal, None)?;
    let proposed = Action::proposed(&case.document);
    let now = clock::now();
    let world = World {
        now,
        booted_at: now,
        nonce: [0; 16],
        directory: &case.config.directory,
        gate_keys: &Keyring::default(),
        case: &case,
        books: Books::new(machine::entries(&proposed, None).into_iter().map(|key| (key, None))),
    };
    Ok(machine::submit(&proposed, None, expires_in, world)?.action)
}
