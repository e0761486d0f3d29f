use std::path::Path;

use anyhow::{bail, ensure};
use keyturn_config::Config;
use keyturn_core::digest::Digest;
use keyturn_core::directory::Caller;
use keyturn_core::text::suggest;
use keyturn_engine::identity::{Authority, Pass};
use serde_json::json;

use crate::output;

#[derive(clap::Subcommand)]
pub enum Token {
    /// Print a new bearer token. Only its hash is kept
    Create {
        #[command(flatten)]
        holder: Holder,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// List the tokens that were created here
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Revoke every token of an agent or a person, or one by its id or itself. An agent's takes its tasks' along
    Revoke(Holder),
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct Holder {
    /// An agent or a person
    name: Option<String>,
    /// The agent of this name
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// The person of this name
    #[arg(long, value_name = "NAME")]
    person: Option<String>,
}

impl Holder {
    fn includes(&self, caller: &Caller) -> bool {
        let named = if caller.agent().is_some() { &self.agent } else { &self.person };
        named.as_deref().or(self.name.as_deref()) == Some(caller.name())
    }

    fn includes_token(&self, sha256: Digest, holder: &Caller) -> bool {
        self.includes(holder)
            || self.name.as_ref().is_some_and(|text| *text == id(sha256) || Digest::of(text) == sha256)
    }

    fn resolve(&self, config: &Config) -> anyhow::Result<Caller> {
        let agents = config.directory.agents.keys().cloned().map(Caller::Agent);
        let everyone: Vec<_> = agents.chain(config.directory.people.keys().cloned().map(Caller::Person)).collect();
        let name = [&self.name, &self.agent, &self.person].into_iter().flatten().next().map_or("", String::as_str);
        match everyone.iter().filter(|caller| self.includes(caller)).collect::<Vec<_>>().as_slice() {
            [one] => Ok((*one).clone()),
            [] => match everyone.iter().find(|caller| caller.name() == name) {
                Some(Caller::Person(_)) => bail!("`{name}` is a person; use --person"),
                Some(_) => bail!("`{name}` is an agent; use --agent"),
                None => bail!(
                    "the config has no such agent or person as `{name}`; {}",
                    suggest(name, everyone.iter().map(Caller::name))
                ),
            },
            _ => bail!("`{name}` is both an agent and a person; say which with --agent or --person"),
        }
    }
}

fn id(sha256: Digest) -> String {
    format!("{sha256:.12}")
}

impl Token {
    pub async fn run(self, path: &Path) -> anyhow::Result<()> {
        let (config, authority) = super::open(path).await?;
        match self {
            Self::Create { holder, json } => {
                let holder = holder.resolve(&config)?;
                let token = authority.create_token(&config.directory, holder.clone()).await?;
                if json {
                    output::json(json!({"id": id(Digest::of(&token)), "holder": holder, "token": token}));
                } else {
                    say!("{token}");
                    note!("This is a bearer token for {holder}. It works at once, and cannot be shown again.");
                }
            }
            Self::List { json: true } => {
                let describe =
                    |pass: Pass| json!({"id": id(pass.sha256), "holder": pass.holder, "created_at": pass.issued_at});
                output::json(json!({"items": authority.tokens().await?.into_iter().map(describe).collect::<Vec<_>>()}));
            }
            Self::List { json: false } => {
                let describe = |pass: Pass| [id(pass.sha256), pass.holder.to_string(), pass.issued_at.to_string()];
                output::table(["ID", "HOLDER", "CREATED"], authority.tokens().await?.into_iter().map(describe));
            }
            Self::Revoke(holder) => revoke(&holder, &config, &authority).await?,
        }
        Ok(())
    }
}

async fn revoke(holder: &Holder, config: &Config, authority: &Authority) -> anyhow::Result<()> {
    let (named, others): (Vec<_>, Vec<_>) =
        authority.tokens().await?.into_iter().partition(|pass| holder.includes_token(pass.sha256, &pass.holder));
    // Any of an agent's tasks may have been made with the token that is no longer trusted.
    let descends = |pass: &&Pass| {
        pass.holder.task().is_some() && named.iter().any(|it| it.holder == Caller::Agent(pass.holder.name().to_owned()))
    };
    let passes: Vec<_> = named.iter().chain(others.iter().filter(descends)).collect();
    for pass in &passes {
        authority.revoke_token(pass.sha256).await?;
        say!("Revoked the token {} of {}.", id(pass.sha256), pass.holder);
    }
    if let Some((_, caller)) = config.tokens.iter().find(|(sha256, caller)| holder.includes_token(**sha256, caller)) {
        bail!(
            "the token that the config lists for {caller} still works; remove its `token_sha256`, and reload the gate"
        );
    }
    ensure!(!passes.is_empty(), "there is no such token; `keyturn token list` shows them");
    Ok(())
}
