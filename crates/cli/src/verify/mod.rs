//! Checks evidence offline.

mod report;

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use keyturn_base::keys::{Keyring, PublicKey};
use keyturn_base::text::without_bom;
use keyturn_record::{Checkpoint, Failure, bundle, decode_stream, proofs};
use serde_json::{Value, json};

use self::report::Report;
pub use self::report::summary;
use crate::output;

/// Far above any record that the gate writes.
const MAX_RECORD_BYTES: u64 = 16 << 20;

#[derive(clap::Args)]
pub struct Verify {
    /// The files. With --kind events each is one event, in order
    #[arg(value_name = "FILE")]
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
    /// A checkpoint saved earlier, which a bundle or a consistency proof must extend
    #[arg(long = "checkpoint", value_name = "FILE")]
    checkpoints: Vec<PathBuf>,
    /// Print only the verdict, without each event or action
    #[arg(long)]
    quiet: bool,
    /// Print a line of JSON for each file, and before it one for each entry of a bundle
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Kind {
    Record,
    Bundle,
    Checkpoint,
    EventProof,
    Consistency,
    Events,
}

fn parse_key(text: &str) -> Result<(Option<String>, PublicKey), &'static str> {
    let (kid, hex) = text.rsplit_once('=').map_or((None, text), |(kid, hex)| (Some(kid.to_owned()), hex));
    Ok((kid, hex::FromHex::from_hex(hex).map(PublicKey).map_err(|_| "a key is 64 hex digits")?))
}

impl Verify {
    pub fn run(self) -> anyhow::Result<()> {
        let keys = self.keyring()?;
        let takes_checkpoints = matches!(self.kind, Kind::Bundle | Kind::Consistency);
        ensure!(
            self.checkpoints.is_empty() || takes_checkpoints,
            "--checkpoint goes with --kind bundle or consistency"
        );
        if self.kind == Kind::Events {
            let events = self.files.iter().map(|path| read(path, "enc.decode")).collect::<Result<Vec<_>, _>>();
            let report = events.and_then(|events| decode_stream(&events)).map(|events| Report::of_events(&events));
            ensure!(self.print(Path::new("events"), report), "they did not verify");
            return Ok(());
        }
        ensure!(!self.files.is_empty(), "name a file to verify");
        let saved = read_checkpoints(&self.checkpoints, &keys);
        let saved = saved
            .inspect_err(|error| error.downcast_ref::<Failure>().into_iter().for_each(|it| say!("{}", it.code)))?;
        let failures = self.files.iter().filter(|path| !self.print(path, self.check(path, &keys, &saved))).count();
        let advice = if self.keys.is_empty() && self.jwks.is_none() {
            "; give the gate's keys with --jwks or --key"
        } else {
            ""
        };
        ensure!(failures == 0, "{failures} of {} did not verify{advice}", self.files.len());
        Ok(())
    }

    fn check(&self, path: &Path, keys: &Keyring, saved: &[Checkpoint]) -> Result<Report, Failure> {
        let whole = || read(path, "record.decode");
        match self.kind {
            Kind::Record | Kind::Events => {
                let bytes = whole()?;
                let hinted = |failure: Failure| {
                    if bundle::is_one(&bytes[..]) {
                        Failure { detail: "it is a bundle; add --kind bundle".to_owned(), ..failure }
                    } else {
                        failure
                    }
                };
                keyturn_record::verify(&bytes, keys).map(|record| Report::of_record(&record)).map_err(hinted)
            }
            Kind::Checkpoint => {
                Checkpoint::verify(&whole()?, keys).map(|(head, kid)| Report::of_checkpoint(&head, &kid))
            }
            Kind::EventProof => {
                proofs::verify_event_proof(&whole()?, keys).map(|(event, head)| Report::of_inclusion(&event, &head))
            }
            Kind::Consistency => {
                let [before, after] = proofs::verify_consistency(&whole()?, keys)?;
                if saved.iter().any(|saved| *saved != before) {
                    let detail = "the proof does not start from the saved checkpoint".to_owned();
                    return Err(Failure { code: "keyturn.history_rewritten", detail });
                }
                Ok(Report::of_consistency(&before, &after))
            }
            Kind::Bundle => {
                let show = |opened: &bundle::Opened| match (self.quiet, self.json) {
                    (true, _) => {}
                    (_, true) => output::json(report::entry_as_json(opened)),
                    (_, false) => say!("{}", report::entry_as_line(opened)),
                };
                let file = BufReader::with_capacity(1 << 18, File::open(path).map_err(unreadable)?);
                bundle::verify(file, keys, saved, show).map(|summary| Report::of_bundle(&summary))
            }
        }
    }

    /// Whether it verified.
    fn print(&self, path: &Path, outcome: Result<Report, Failure>) -> bool {
        match (&outcome, self.json) {
            (Ok(report), true) => {
                let mut line = json!({"file": path.to_string_lossy(), "ok": true});
                report.fields.as_object().into_iter().flatten().for_each(|(name, value)| line[name] = value.clone());
                output::json(line);
            }
            (Ok(report), false) => {
                say!("{}: verified. {}", path.display(), report.verdict);
                report.story.iter().filter(|_| !self.quiet).for_each(|line| say!("  {}", line.replace('\n', " ")));
            }
            (Err(Failure { code, detail }), true) => {
                output::json(json!({"file": path.to_string_lossy(), "ok": false, "code": code, "detail": detail}))
            }
            (Err(Failure { code, detail }), false) => say!("{code} {}: {detail}", path.display()),
        }
        outcome.is_ok()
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

pub fn read_checkpoints(paths: &[PathBuf], keys: &Keyring) -> anyhow::Result<Vec<Checkpoint>> {
    let open = |path: &Path| Checkpoint::verify(&read(path, "record.decode")?, keys).map(|(checkpoint, _)| checkpoint);
    paths
        .iter()
        .map(|path| open(path).with_context(|| format!("the checkpoint {} does not verify", path.display())))
        .collect()
}

fn read(path: &Path, code_if_huge: &'static str) -> Result<Vec<u8>, Failure> {
    let mut bytes = Vec::new();
    File::open(path).and_then(|file| file.take(MAX_RECORD_BYTES + 1).read_to_end(&mut bytes)).map_err(unreadable)?;
    let huge = || Failure {
        code: code_if_huge,
        detail: "it is larger than 16 MiB; if it is a bundle, add --kind bundle".to_owned(),
    };
    (bytes.len() as u64 <= MAX_RECORD_BYTES).then_some(bytes).ok_or_else(huge)
}

fn unreadable(error: std::io::Error) -> Failure {
    Failure { code: "keyturn.unreadable", detail: error.to_string() }
}
