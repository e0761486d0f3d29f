use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};

pub const CONFIG: &str = include_str!("../starter/keyturn.toml");
pub const POLICY: (&str, &str) = ("policy.cedar", include_str!("../starter/policy.cedar"));
pub const SCHEMA: (&str, &str) = ("refund.schema.json", include_str!("../starter/refund.schema.json"));
const TESTS: (&str, &str) = ("policy.tests.jsonl", include_str!("../starter/policy.tests.jsonl"));
const NEVER_COMMITTED: &str = "*.pem\n*.mark\nkeyturn.db*\nsecrets.env\n";

#[derive(clap::Args)]
pub struct Init {
    /// The folder to write to, in place of the config's
    folder: Option<PathBuf>,
}

impl Init {
    pub fn run(self, config: &Path) -> anyhow::Result<()> {
        let config = self.folder.map_or_else(|| config.to_owned(), |folder| folder.join("keyturn.toml"));
        let beside = |(name, content)| (config.with_file_name(name), content);
        let files = [(config.clone(), CONFIG), beside(POLICY), beside(SCHEMA), beside(TESTS)];
        if let Some((path, _)) = files.iter().find(|(path, _)| path.exists()) {
            bail!("{} is already there, and nothing was written; choose another folder", path.display());
        }
        let ignore = Some(beside((".gitignore", NEVER_COMMITTED))).filter(|(path, _)| !path.exists());
        for (path, content) in files.into_iter().chain(ignore) {
            let write = || {
                fs::create_dir_all(path.with_file_name(""))?;
                fs::File::create_new(&path)?.write_all(content.as_bytes())
            };
            write().with_context(|| format!("{} cannot be written", path.display()))?;
            say!("Wrote {}", path.display());
        }
        say!(
            "\nPoint the tools at your own API. Then, in that folder:\n  \
             keyturn token create support   # the agent's bearer token\n  \
             keyturn invite ana             # an approver's link\n  \
             keyturn serve"
        );
        Ok(())
    }
}
