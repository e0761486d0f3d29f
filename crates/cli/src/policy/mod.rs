//! Tools for policy authors.

pub mod explain;
mod replay;
mod test;

use std::path::Path;

#[derive(clap::Subcommand)]
pub enum Policy {
    /// Run a file of calls with expected outcomes, and exit 1 if any differs
    Test(test::Test),
    /// List the stored actions whose outcome the policy, as it is now, would change
    Replay(replay::Replay),
}

impl Policy {
    pub async fn run(self, config: &Path) -> anyhow::Result<()> {
        let config = keyturn_config::Config::load(config)?;
        match self {
            Self::Test(test) => test.run(config),
            Self::Replay(replay) => replay.run(config).await,
        }
    }
}
