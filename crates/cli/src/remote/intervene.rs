use serde_json::json;

use super::{Client, Connection};

#[derive(clap::Args)]
pub struct Intervention {
    /// The action's id
    id: String,
    /// Why. It goes into the signed record
    #[arg(long)]
    reason: String,
    #[command(flatten)]
    connection: Connection,
}

impl Intervention {
    pub async fn run(self, route: &str) -> anyhow::Result<()> {
        let path = Client::action_path(&self.id, &format!("/{route}"));
        self.connection.print_action(&self.connection.client()?.post(&path, &json!({"reason": self.reason})).await?)
    }
}
