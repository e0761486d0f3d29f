//! The real gate, a small payments service and a scripted agent, in a scratch folder.

mod payments;
mod stage;
mod story;

use std::io::IsTerminal;
use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};

use self::stage::Stage;

/// With nobody at a terminal to stop the demo, the browser gets this long to show the outcome.
const LAST_LOOK: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Demo {
    /// Cast the votes too, and exit
    #[arg(long)]
    auto: bool,
}

impl Demo {
    pub async fn run(self) -> anyhow::Result<()> {
        // Handled, so that the scratch folder is removed however the demo ends.
        let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        keyturn_tools::ignore_proxies();
        let stage = Stage::set_up().await?;
        tokio::select! {
            played = self.play(&stage) => played,
            _ = interrupt.recv() => Ok(()),
            _ = terminate.recv() => Ok(()),
        }
    }

    async fn play(&self, stage: &Stage) -> anyhow::Result<()> {
        story::tell(stage, self.auto).await?;
        say!("\nNext: `keyturn init` starts a project of your own.");
        if !self.auto && std::io::stdout().is_terminal() {
            say!("The inbox stays open until you press Ctrl-C.");
            std::future::pending::<()>().await;
        } else if !self.auto {
            tokio::time::sleep(LAST_LOOK).await;
        }
        Ok(())
    }
}
