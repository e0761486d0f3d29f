//! A real SMTP server, mailpit, and what it has received.

use std::process::Stdio;

use reqwest::Method;
use tokio::process::{Child, Command};

use super::{Client, Reply, Value, eventually, free_port};

pub struct MailServer {
    pub port: u16,
    api: Client,
    _process: Child,
    _folder: tempfile::TempDir,
}

impl MailServer {
    pub async fn start(port: u16, flags: &[&str]) -> Self {
        let (folder, api) = (tempfile::tempdir().unwrap(), format!("127.0.0.1:{}", free_port()));
        let process = Command::new("mailpit")
            .args([
                "--smtp",
                &format!("127.0.0.1:{port}"),
                "--listen",
                &api,
                "--disable-version-check",
                "--smtp-disable-rdns",
            ])
            .arg("--database")
            .arg(folder.path().join("mail.db"))
            .args(flags)
            .stdout(Stdio::null())
            .kill_on_drop(true)
            .spawn()
            .expect("mailpit is on the PATH");
        let api = Client::new(&format!("http://{api}"), "", "");
        eventually("mailpit", async || {
            api.anonymous(Method::GET, "/readyz").send().await.ok()?;
            tokio::net::TcpStream::connect(("127.0.0.1", port)).await.ok()
        })
        .await;
        Self { port, api, _process: process, _folder: folder }
    }

    async fn get(&self, path: &str) -> Value {
        Reply::to(self.api.anonymous(Method::GET, path)).await.with(200)
    }

    /// Oldest first.
    pub async fn to(&self, person: &str) -> Vec<Value> {
        let mut messages = Vec::new();
        for listed in self.get("/api/v1/messages?limit=500").await["messages"].as_array().unwrap().iter().rev() {
            if listed["To"][0]["Address"] == format!("{person}@example.com") {
                messages.push(self.get(&format!("/api/v1/message/{}", listed["ID"].as_str().unwrap())).await);
            }
        }
        messages
    }

    pub async fn await_subject(&self, person: &str, words: &str) -> Value {
        let has_words = |message: &Value| message["Subject"].as_str().unwrap().contains(words);
        eventually(&format!("“{words}” to {person}"), async || self.to(person).await.into_iter().find(has_words)).await
    }
}
