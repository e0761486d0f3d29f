use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use keyturn_base::keys::KeyId;
use keyturn_base::time::Time;
use keyturn_config::Roster;
use keyturn_engine::Storage;
use keyturn_identity::{Ended, KeyStanding, key_file};
use serde_json::json;

use super::report::report;
use super::storage::with_store;
use crate::output;

#[derive(clap::Subcommand)]
pub enum Key {
    /// Write a new private key to a file, and print its public key for a person's `keys`
    Generate {
        /// The file, which must not exist yet
        #[arg(long, value_name = "FILE", default_value = "key.pem")]
        out: PathBuf,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// List a person's keys
    List {
        /// Their name in the config
        person: String,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Revoke a key and those added from it, or all of a person's. Sessions end, and votes on unsent actions lapse
    Revoke {
        /// A public key, or a person's name
        #[arg(allow_hyphen_values = true)]
        key: String,
        /// Keep this key, though it was added from that one
        #[arg(long, value_name = "KEY", allow_hyphen_values = true)]
        keep: Vec<KeyId>,
    },
    /// End one of the gate's earlier keys. What it signed stays good, and what is in use is signed again
    Retire {
        /// Its id, as in /.well-known/jwks.json
        #[arg(allow_hyphen_values = true)]
        kid: String,
    },
    /// Make the gate a new signing key. All that the old ones signed still verifies
    Rotate {
        /// The new key's file, which must not exist yet
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
    },
}

impl Key {
    pub async fn run(self, path: &Path) -> anyhow::Result<()> {
        match self {
            Self::Generate { out, json } => generate(&out, json),
            Self::List { person, json } => {
                let (settings, file) = Roster::salvage(path)?;
                with_store(&settings, async |storage| list(storage, &file, &person, json).await).await
            }
            Self::Revoke { key, keep } => revoke(path, &key, &keep).await,
            Self::Retire { kid } => super::gate_key::retire(path, &kid).await,
            Self::Rotate { out } => super::gate_key::rotate(path, &out).await,
        }
    }
}

fn generate(out: &Path, json: bool) -> anyhow::Result<()> {
    let key = key_file::create(out)
        .with_context(|| format!("{} cannot be created; choose another with --out", out.display()))?;
    if json {
        output::json(json!({"file": out, "key": key.public()}));
    } else {
        say!("{}", key.public());
        note!(
            "The private key is in {}. Keep it to yourself, and have the line above added to your `keys`.",
            out.display()
        );
    }
    Ok(())
}

async fn list(storage: &Storage, file: &Roster, person: &str, json: bool) -> anyhow::Result<()> {
    storage.identity.leavers.require_known(file, person).await?;
    let mut keys = Vec::new();
    for standing in storage.identity.personal_keys.all_keys_of(file, person).await? {
        let added_from = standing.enrolment.as_ref().and_then(|enrolment| enrolment.sponsor);
        keys.push((storage.identity.personal_keys.label_of(&standing).await?, added_from, standing));
    }
    if json {
        let describe = |(name, added_from, it): &(String, Option<KeyId>, KeyStanding)| {
            let (enrolled_at, revoked_at) = (it.enrolled_at(), it.revoked_at);
            json!({"key": it.key, "name": name, "added_from": added_from, "enrolled_at": enrolled_at, "revoked_at": revoked_at})
        };
        output::json(json!({"items": keys.iter().map(describe).collect::<Vec<_>>()}));
    } else {
        let or = |time: Option<Time>, otherwise: &str| time.map_or(otherwise.to_owned(), |time| time.to_string());
        let describe = |(name, added_from, it): &(String, Option<KeyId>, KeyStanding)| {
            let parent = keys.iter().find(|(_, _, other)| Some(other.key) == *added_from);
            let from = match (parent, added_from) {
                (Some((name, _, parent)), _) => format!("{:.8} ({name})", parent.key),
                (None, Some(key)) => format!("{key:.8}"),
                (None, None) => String::new(),
            };
            [it.key.to_string(), or(it.enrolled_at(), "in the config"), or(it.revoked_at, ""), name.clone(), from]
        };
        output::table(["KEY", "ENROLLED", "REVOKED", "NAME", "ADDED FROM"], keys.iter().map(describe));
    }
    Ok(())
}

/// As many characters as the pages show are too many for a mistyped name to pass for a key.
async fn whole_key(text: &str, file: &Roster, storage: &Storage) -> anyhow::Result<String> {
    let mut keys = Vec::new();
    let is_cut = text.len() >= 8 && text.parse::<KeyId>().is_err() && !file.people.contains_key(text);
    for person in file.people.keys().filter(|_| is_cut) {
        keys.extend(
            storage.identity.personal_keys.all_keys_of(file, person).await?.iter().map(|it| it.key.to_string()),
        );
    }
    Ok(crate::prefix::one_of(text, keys)?.unwrap_or_else(|| text.to_owned()))
}

async fn revoke(path: &Path, key_or_person: &str, keep: &[KeyId]) -> anyhow::Result<()> {
    let (settings, file) = Roster::salvage(path)?;
    with_store(&settings, async |storage| {
        let ended = match whole_key(key_or_person, &file, storage).await?.parse::<KeyId>() {
            Ok(key) if !file.people.contains_key(key_or_person) => {
                let person = storage.identity.personal_keys.person_with(&file, key).await?;
                let person = person.context("nobody has this key; `keyturn key list PERSON` shows them")?;
                Ended {
                    keys: storage.identity.personal_keys.revoke_key(&file, &person, key, keep, None).await?,
                    ..Ended::default()
                }
            }
            _ => {
                ensure!(keep.is_empty(), "--keep goes with a key to revoke, and not with a person");
                storage.identity.leavers.require_known(&file, key_or_person).await?;
                let had_keys = !storage.identity.personal_keys.all_keys_of(&file, key_or_person).await?.is_empty();
                let ended = storage.identity.leavers.revoke_all_keys(&file, key_or_person).await?;
                ensure!(had_keys || !ended.is_empty(), "{key_or_person} has no key to revoke");
                ended
            }
        };
        report(&ended);
        if ended.is_empty() {
            say!("Revoked already.");
        }
        Ok(())
    })
    .await
}
