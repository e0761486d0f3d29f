//! The gate's own signing keys.

use std::path::Path;

use anyhow::Context;
use keyturn_config::Config;
use keyturn_core::model::Reason;
use keyturn_identity::{SignedAgain, key_file};

use super::report::id;
use super::storage::with_existing_store;

const ACTIONS_NAMED: usize = 50;

pub async fn rotate(path: &Path, out: &Path) -> anyhow::Result<()> {
    let config = Config::load_with_vacancies(path)?;
    with_existing_store(&config.settings, async |storage| {
        let key = key_file::create(out)
            .with_context(|| format!("{} cannot be created; choose another with --out", out.display()))?;
        // After any other failure the handover may have been stored, and the key is then needed.
        let handed = storage.identity.rotation.hand_over(&config.directory, &key).await;
        if handed.as_ref().is_err_and(|refusal| refusal.reason == Reason::KeyTaken) {
            std::fs::remove_file(out)?;
        }
        handed?;
        say!("{}", key.kid());
        note!("The gate now trusts this key. Set `signing_key` to {}, and restart one node at a time.", out.display());
        note!("The old one works until you then run `keyturn key retire {}`.", storage.gate_keys.kid());
        Ok(())
    })
    .await
}

pub async fn retire(path: &Path, kid: &str) -> anyhow::Result<()> {
    let config = Config::load_with_vacancies(path)?;
    with_existing_store(&config.settings, async |storage| {
        let SignedAgain { secrets, enrolments, open_actions, left } =
            storage.identity.rotation.retire_key(&config.directory, kid).await?;
        say!("{kid} is retired. What it signed before still verifies.");
        for issued in &secrets {
            say!(
                "Signed again: the {} {} of {}, made at {}.",
                issued.kind,
                id(issued.sha256),
                issued.holder,
                issued.issued_at
            );
        }
        for enrolment in &enrolments {
            say!("Signed again: the key {} of {}.", enrolment.key, enrolment.person);
        }
        open_actions.iter().take(ACTIONS_NAMED).for_each(|id| say!("Signed again: the open action {id}."));
        if open_actions.len() > ACTIONS_NAMED {
            say!("Signed again: {} more open actions.", open_actions.len() - ACTIONS_NAMED);
        }
        left.iter().for_each(|why| say!("Not signed again: {why}"));
        if !secrets.is_empty() || !enrolments.is_empty() {
            note!("If the key has leaked, revoke whatever you do not know among these.");
        }
        Ok(())
    })
    .await
}
