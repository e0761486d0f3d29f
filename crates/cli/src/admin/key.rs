use keyturn_core::refusal::Reason;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use keyturn_core::keys::KeyId;
use keyturn_core::time::Time;
use keyturn_engine::identity::KeyStanding;
use keyturn_engine::key_file;
use serde_json::json;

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
    /// Revoke a key, or all of a person's. Its sessions end, and its votes on unsent actions lapse
    Revoke {
        /// A public key, or a person's name
        #[arg(allow_hyphen_values = true)]
        key: String,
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
            Self::List { person, json } => list(path, &person, json).await,
            Self::Revoke { key } => revoke(path, &key).await,
            Self::Rotate { out } => rotate(path, &out).await,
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

async fn list(path: &Path, person: &str, json: bool) -> anyhow::Result<()> {
    let (config, authority) = super::open(path).await?;
    super::require_person(&config, person)?;
    let mut keys = Vec::new();
    for standing in authority.keys_of(&config.directory, person).await? {
        let added_from = standing.enrolment.as_ref().and_then(|enrolment| enrolment.sponsor);
        keys.push((authority.label_of(&standing).await?, added_from, standing));
    }
    if json {
        let describe = |(name, added_from, it): &(String, Option<KeyId>, KeyStanding)| json!({"key": it.key, "name": name, "added_from": added_from, "enrolled_at": it.enrolled_at(), "revoked_at": it.revoked_at});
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

async fn revoke(path: &Path, key_or_person: &str) -> anyhow::Result<()> {
    let (config, authority) = super::open(path).await?;
    let directory = &config.directory;
    let keys = match key_or_person.parse::<KeyId>() {
        Ok(key) if !directory.people.contains_key(key_or_person) => {
            ensure!(
                authority.holder(directory, key).await?.is_some(),
                "nobody has this key; `keyturn key list PERSON` shows them"
            );
            vec![key]
        }
        _ => {
            super::require_person(&config, key_or_person)?;
            authority.keys_of(directory, key_or_person).await?.iter().map(|standing| standing.key).collect()
        }
    };
    ensure!(!keys.is_empty(), "{key_or_person} has no key to revoke");
    for key in keys {
        authority.revoke_key(directory, key, None).await?;
        say!("Revoked {key}.");
    }
    Ok(())
}

async fn rotate(path: &Path, out: &Path) -> anyhow::Result<()> {
    let (config, authority) = super::open_existing(path).await?;
    let key = key_file::create(out)
        .with_context(|| format!("{} cannot be created; choose another with --out", out.display()))?;
    // After any other failure the handover may have been stored, and the key is then needed.
    let handed = authority.hand_over(&config.directory, &key).await;
    if handed.as_ref().is_err_and(|refusal| refusal.reason == Reason::KeyTaken) {
        std::fs::remove_file(out)?;
    }
    handed?;
    say!("{}", key.kid());
    note!("The gate now trusts this key. Set `signing_key` to {}, and restart one node at a time.", out.display());
    Ok(())
}
