//! A project with the default config but for its limits, and the processes that serve it.

use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use keyturn_base::digest::Digest;
use keyturn_base::keys::PrivateKey;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::load::Client;
use crate::tool::Tool;

const POLICY: &str = r#"
permit (principal, action, resource);
@outcome("require_approval") @approval("one") forbid (principal, action == Action::"gated", resource);
@outcome("defer") @route("later") forbid (principal, action == Action::"deferred", resource);
"#;
pub const CLOSED_WINDOW: &str = "0 0 29 2 *";

pub const UNLIMITED: u32 = 60_000_000;
pub const SCIM_TOKEN: &str = "provider";

pub struct Project {
    folder: tempfile::TempDir,
    pub tool: Arc<Tool>,
    pub database: Option<String>,
    /// In place of the one that was built.
    pub binary: Option<std::ffi::OsString>,
    /// In place of the system's limit.
    pub descriptors: Option<u32>,
}

pub struct Gate {
    process: Child,
    pub client: Client,
}

pub fn approvers_key() -> PrivateKey {
    PrivateKey::from_seed([7; 32])
}

impl Project {
    pub async fn new() -> anyhow::Result<Self> {
        let project = Self {
            folder: tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?,
            tool: Tool::start().await?,
            database: None,
            binary: std::env::var_os("KEYTURN_BIN"),
            descriptors: None,
        };
        let (agent, person, key) = (Digest::of("driver"), Digest::of("ana"), approvers_key().public());
        let config = format!(
            r#"deployment = "bench"
listen = "127.0.0.1:0"
agents.driver = {{ grant = ["*"], token_sha256 = "{agent}", rate_per_minute = {UNLIMITED}, max_pending = 2000000 }}
people.ana = {{ email = "ana@example.com", groups = ["approvers"], roles = ["operator"], token_sha256 = "{person}", keys = ["{key}"] }}
approvals.one = {{ group = "approvers", quorum = 1 }}
routes.later.window = "{CLOSED_WINDOW}"
"#
        );
        project.append("keyturn.toml", &config)?;
        project.append("policy.cedar", POLICY)?;
        ["allowed", "gated", "deferred"].iter().try_for_each(|name| project.add_tool(name))?;
        Ok(project)
    }

    pub async fn of_the_last_release() -> anyhow::Result<Option<Self>> {
        let binary = std::env::var_os("KEYTURN_LAST_RELEASE");
        if binary.is_none() {
            println!("  skipped: set KEYTURN_LAST_RELEASE to a release build of the last release");
            return Ok(None);
        }
        Ok(Some(Self { binary, ..Self::new().await? }))
    }

    pub fn add_tool(&self, name: &str) -> anyhow::Result<()> {
        let url = &self.tool.url;
        let table = format!(
            r#"[tools.{name}]
schema = {{ type = "object", required = ["ref"], properties = {{ ref = {{ type = "string" }}, amount = {{ type = "integer" }} }} }}
http.url = "{url}/effects"
readback = {{ url = "{url}/effects/{{action.id}}", expect = {{ "$.ref" = "{{args.ref}}" }} }}
"#
        );
        self.append("keyturn.toml", &table)
    }

    /// Its token is its name.
    pub fn add_agent(&self, name: &str, tenant: &str, rate: u32) -> anyhow::Result<()> {
        self.prepend(&format!("agents.{name} = {{ tenant = \"{tenant}\", grant = [\"*\"], token_sha256 = \"{}\", rate_per_minute = {rate} }}\n", Digest::of(name)))
    }

    /// For keys at the top of the config.
    pub fn prepend(&self, text: &str) -> anyhow::Result<()> {
        let config = self.path("keyturn.toml");
        Ok(std::fs::write(&config, format!("{text}{}", std::fs::read_to_string(&config)?))?)
    }

    pub fn path(&self, name: &str) -> std::path::PathBuf {
        self.folder.path().join(name)
    }

    pub fn append(&self, name: &str, text: &str) -> anyhow::Result<()> {
        let mut file = std::fs::OpenOptions::new().create(true).append(true).open(self.path(name))?;
        Ok(std::io::Write::write_all(&mut file, text.as_bytes())?)
    }

    pub fn keep_database(&self) -> anyhow::Result<()> {
        let copy = self.path("kept.db");
        rusqlite::Connection::open(self.path("keyturn.db"))?.execute("VACUUM INTO ?", [copy.to_string_lossy()])?;
        Ok(())
    }

    /// A plain copy, and no high-water mark: a gate that notices a restore holds every call.
    pub fn put_database_back(&self) -> anyhow::Result<()> {
        std::fs::remove_file(self.path("bench.mark"))?;
        let _ = std::fs::remove_file(self.path("keyturn.db-wal"));
        std::fs::copy(self.path("kept.db"), self.path("keyturn.db"))?;
        Ok(std::fs::File::open(self.path("keyturn.db"))?.sync_all()?)
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let binary = self.binary.as_deref().unwrap_or(env!("CARGO_BIN_EXE_keyturn").as_ref());
        let mut command = Command::new(if self.descriptors.is_some() { "prlimit".as_ref() } else { binary });
        if let Some(limit) = self.descriptors {
            command.arg(format!("--nofile={limit}")).arg(binary);
        }
        command
            .args(arguments)
            .current_dir(&self.folder)
            .env("SCIM_TOKEN", SCIM_TOKEN)
            .envs(self.database.iter().map(|url| ("KEYTURN_DATABASE", url)))
            .kill_on_drop(true);
        command
    }

    pub async fn run(&self, arguments: &[&str]) -> anyhow::Result<Vec<u8>> {
        let output = self.command(arguments).output().await?;
        ensure!(output.status.success(), "{arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
        Ok(output.stdout)
    }

    pub async fn serve(&self) -> anyhow::Result<Gate> {
        let mut process = self.command(&["serve"]).stdout(Stdio::piped()).spawn()?;
        let greeting = BufReader::new(process.stdout.take().context("no pipe")?)
            .lines()
            .next_line()
            .await?
            .context("the gate did not start")?;
        let address = greeting.split(' ').find(|word| word.starts_with("127.")).context("no address")?;
        Ok(Gate { client: Client::new(format!("http://{}", address.trim_end_matches('.'))), process })
    }
}

impl Gate {
    pub async fn kill(mut self) -> std::io::Result<()> {
        self.process.kill().await
    }

    /// `field` is `VmRSS` for now, or `VmHWM` for the peak.
    pub fn mebibytes(&self, field: &str) -> anyhow::Result<f64> {
        memory(self.process.id(), field).context("no memory figure")
    }

    pub fn descriptors(&self) -> std::io::Result<usize> {
        Ok(std::fs::read_dir(format!("/proc/{}/fd", self.process.id().unwrap_or_default()))?.count())
    }

    pub fn written_bytes(&self) -> anyhow::Result<f64> {
        let io = std::fs::read_to_string(format!("/proc/{}/io", self.process.id().unwrap_or_default()))?;
        Ok(io.lines().find_map(|line| line.strip_prefix("wchar: ")).context("no figure")?.parse()?)
    }

    pub fn cpu_milliseconds(&self) -> anyhow::Result<f64> {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", self.process.id().unwrap_or_default()))?;
        Ok(stat.split(' ').skip(13).take(2).map(str::parse::<f64>).sum::<Result<f64, _>>()? * 10.0)
    }
}

/// A gate that is built to count what it runs writes its counts only when it ends by itself.
impl Drop for Gate {
    fn drop(&mut self) {
        let Some(id) = self.process.id().filter(|_| std::env::var_os("LLVM_PROFILE_FILE").is_some()) else { return };
        let _ = std::process::Command::new("kill").arg(id.to_string()).status();
        let began = Instant::now();
        while matches!(self.process.try_wait(), Ok(None)) && began.elapsed() < Duration::from_secs(60) {
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}

pub fn memory(process: Option<u32>, field: &str) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{}/status", process?)).ok()?;
    Some(status.lines().find(|line| line.starts_with(field))?.split_whitespace().nth(1)?.parse::<f64>().ok()? / 1024.0)
}
