use keyturn_base::canonical;
use serde_json::{Value, json};

use super::Connection;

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
        self.send(route, json!({})).await
    }

    async fn send(self, route: &str, mut body: Value) -> anyhow::Result<()> {
        body["reason"] = self.reason.into();
        let client = self.connection.client()?;
        self.connection
            .print_action(&client.post(&client.find_action(&self.id, &format!("/{route}")).await?, &body).await?)
    }
}

#[derive(clap::Args)]
pub struct Resolve {
    #[command(flatten)]
    intervention: Intervention,
    /// What you found at the tool
    #[arg(long, value_parser = ["happened", "absent"])]
    effect: String,
    /// With happened: the result for the agent
    #[arg(long, value_name = "JSON", value_parser = |text: &str| canonical::parse(text.as_bytes()))]
    result: Option<Value>,
}

impl Resolve {
    pub async fn run(self) -> anyhow::Result<()> {
        self.intervention.send("resolve", json!({"effect": self.effect, "result": self.result})).await
    }
}
