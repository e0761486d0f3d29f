use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use keyturn_core::keys::{Keyring, PublicKey};
use keyturn_core::text::without_bom;
use keyturn_record::{Failure, Verified};
use serde_json::{Value, json};

use crate::output;

/// Far above any record that the gate writes.
const MAX_RECORD_BYTES: u64 = 16 << 20;

#[derive(clap::Args)]
pub struct Verify {
    /// Records, from GET /v1/actions/{id}/record
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// A trusted Ed25519 public key, for that key id or for any
    #[arg(long = "key", value_name = "[KID=]HEX", value_parser = parse_key)]
    keys: Vec<(Option<String>, PublicKey)>,
    /// The trusted keys, from the gate's /.well-known/jwks.json
    #[arg(long, value_name = "FILE")]
    jwks: Option<PathBuf>,
    /// What the files are
    #[arg(long, value_enum, default_value = "record")]
    kind: Kind,
    /// Print a line of JSON for each file
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Kind {
    Record,
}

fn parse_key(text: &str) -> Result<(Option<String>, PublicKey), &'static str> {
    let (kid, hex) = text.rsplit_once('=').map_or((None, text), |(kid, hex)| (Some(kid.to_owned()), hex));
    Ok((kid, hex::FromHex::from_hex(hex).map(PublicKey).map_err(|_| "a key is 64 hex digits")?))
}

impl Verify {
    pub fn run(self) -> anyhow::Result<()> {
        let keys = self.keyring()?;
        let mut failures = 0;
        for path in &self.files {
            let verified = match self.kind {
                Kind::Record => read(path).and_then(|record| keyturn_record::verify(&record, &keys)),
            };
            failures += usize::from(verified.is_err());
            match (verified, self.json) {
                (Ok(record), false) => say!("{}: verified. {}", path.display(), summary(&record)),
                (Err(Failure { code, detail }), false) => say!("{code} {}: {detail}", path.display()),
                (Ok(Verified { origin, root, kid, events }), true) => {
                    output::json(
                        json!({"file": path, "ok": true, "origin": origin, "root": root, "kid": kid, "events": events}),
                    );
                }
                (Err(Failure { code, detail }), true) => {
                    output::json(json!({"file": path, "ok": false, "code": code, "detail": detail}))
                }
            }
        }
        let advice = if self.keys.is_empty() && self.jwks.is_none() {
            "; give the gate's keys with --jwks or --key"
        } else {
            ""
        };
        ensure!(failures == 0, "{failures} of {} did not verify{advice}", self.files.len());
        Ok(())
    }

    fn keyring(&self) -> anyhow::Result<Keyring> {
        let read = |path: &PathBuf| {
            let jwks = || anyhow::Ok(serde_json::from_str::<Value>(without_bom(&std::fs::read_to_string(path)?))?);
            let keys =
                Keyring::from_jwks(&jwks().with_context(|| format!("{} cannot be read as JSON", path.display()))?);
            keys.with_context(|| {
                format!("{} holds no Ed25519 key; save the gate's /.well-known/jwks.json", path.display())
            })
        };
        let mut keys = self.jwks.as_ref().map(read).transpose()?.unwrap_or_default();
        self.keys.iter().for_each(|(kid, key)| keys.insert(kid.clone(), *key));
        Ok(keys)
    }
}

fn read(path: &Path) -> Result<Vec<u8>, Failure> {
    let mut record = Vec::new();
    match File::open(path).and_then(|file| file.take(MAX_RECORD_BYTES + 1).read_to_end(&mut record)) {
        Ok(size) if size as u64 <= MAX_RECORD_BYTES => Ok(record),
        Ok(_) => {
            Err(Failure { code: "record.decode", detail: "it is larger than 16 MiB, which no record is".to_owned() })
        }
        Err(error) => Err(Failure { code: "keyturn.unreadable", detail: error.to_string() }),
    }
}

pub fn summary(record: &Verified) -> String {
    let last = |kind: &str| record.events.iter().rfind(|event| event.kind == kind).map(|event| &event.payload);
    let ending = last("dispatch.end").or(last("dispatch.rejected"));
    let text =
        |payload: Option<&Value>, key: &str| payload.and_then(|payload| payload[key].as_str()).map(str::to_owned);
    let standing = match (text(ending, "state"), text(last("containment.recorded"), "outcome")) {
        (Some(state), Some(containment)) => format!("; the action ended as {state}, containment {containment}"),
        _ if last("action.proposed").is_some() => "; the record is not sealed yet".to_owned(),
        _ => String::new(),
    };
    format!("{} events, signed by {}{standing}.", record.events.len(), record.kid)
}
