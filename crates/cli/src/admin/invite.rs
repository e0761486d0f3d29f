use std::path::Path;

use keyturn_engine::identity::INVITE_LIFE;
use serde_json::json;

use crate::output;

#[derive(clap::Args)]
pub struct Invite {
    /// Their name in the config
    person: String,
    /// Send the link to their address, and do not print it
    #[arg(long)]
    email: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Invite {
    pub async fn run(self, path: &Path) -> anyhow::Result<()> {
        let (config, authority) = super::open(path).await?;
        super::require_person(&config, &self.person)?;
        let sender = self.email.then(|| super::email::Sender::new(&config, &self.person)).transpose()?;
        let invite = authority.invite(&config.directory, &self.person).await?;
        let url = keyturn_server::invite_url(&config.settings.public_url(config.settings.listen.port()), &invite, None);
        if let Some(sender) = sender {
            sender.send(keyturn_server::invite_mail(&config, &self.person, &url)).await?;
            if self.json {
                output::json(json!({"person": self.person, "sent_to": sender.address}));
            } else {
                say!("The invite was sent to {}.", sender.address);
            }
            return Ok(());
        }
        if self.json {
            output::json(json!({"person": self.person, "url": url}));
            return Ok(());
        }
        say!("{url}");
        let address = config.directory.people.get(&self.person).and_then(|person| person.email.as_ref());
        let (who, hours) = (address.unwrap_or(&self.person), INVITE_LIFE.as_secs() / 3600);
        note!(
            "Send this to {who} alone: whoever uses it can vote as {}. It works once, within {hours} hours.",
            self.person
        );
        Ok(())
    }
}
