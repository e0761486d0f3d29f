//! What the commands on people and tokens say.

use anyhow::ensure;
use keyturn_base::digest::Digest;
use keyturn_base::text::suggest;
use keyturn_config::Config;
use keyturn_identity::{Ended, SecretKind};

pub(super) fn report(ended: &Ended) {
    for key in &ended.keys {
        say!("Revoked {}.", key.key);
    }
    for issued in &ended.secrets {
        match issued.kind {
            SecretKind::Token => say!("Revoked the token {} of {}.", id(issued.sha256), issued.holder),
            SecretKind::Invite => say!("Cancelled the invite of {}.", issued.issued_at),
            SecretKind::Session => say!("Ended the session of {}.", issued.issued_at),
        }
    }
    for sha256 in &ended.listed_tokens {
        say!("Revoked the token {} that the config lists.", id(*sha256));
    }
}

pub(super) fn require_person(config: &Config, name: &str) -> anyhow::Result<()> {
    let people = &config.directory.people;
    ensure!(
        people.contains_key(name),
        "the config has no person `{name}`; {}",
        suggest(name, people.keys().map(String::as_str))
    );
    Ok(())
}

pub fn id(sha256: Digest) -> String {
    format!("{sha256:.12}")
}
