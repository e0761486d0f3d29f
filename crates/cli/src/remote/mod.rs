//! The API, from a terminal.

mod amend;
mod approve;
mod brake;
mod bridge;
mod client;
mod describe;
mod hook;
mod intervene;
mod pages;
mod read;
mod recovery;
mod standing;
mod stuck;
mod vote;

pub use self::amend::Amend;
pub use self::approve::Approve;
pub use self::brake::Brake;
pub use self::bridge::Bridge;
pub use self::client::Client;
pub use self::hook::Hook;
pub use self::intervene::{Intervention, Resolve};
pub use self::read::{List, Show};
pub use self::recovery::Recovery;
pub use self::standing::Standing;
pub use self::vote::{Reject, signed_vote};

#[derive(clap::Args)]
struct Address {
    /// The gate's address
    #[arg(long, env = "KEYTURN_URL", default_value = "http://localhost:8470")]
    url: String,
    /// A bearer token
    #[arg(long, env = "KEYTURN_TOKEN", hide_env_values = true, allow_hyphen_values = true)]
    token: String,
}

impl Address {
    fn client(&self) -> anyhow::Result<Client> {
        Client::new(&self.url, &self.token)
    }
}

#[derive(clap::Args)]
struct Connection {
    #[command(flatten)]
    address: Address,
    /// Print the gate's JSON
    #[arg(long)]
    json: bool,
}

impl Connection {
    fn client(&self) -> anyhow::Result<Client> {
        self.address.client()
    }

    fn print_action(&self, answer: &client::Answer) -> anyhow::Result<()> {
        if self.json {
            crate::output::json(answer.text());
        } else {
            describe::action(&answer.json()?);
        }
        Ok(())
    }
}
