//! A program that the gate starts: with no shell, a clean environment and a process group of its own.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::{Child, Command};

#[derive(Clone)]
pub struct Launcher {
    /// The config's, where relative paths start.
    folder: PathBuf,
    variables: Vec<String>,
}

/// Dropping it ends the whole group.
pub struct Process {
    pub child: Child,
    group: Option<Pid>,
}

impl Launcher {
    pub fn new(folder: &Path, variables: &[String]) -> Self {
        Self { folder: folder.to_owned(), variables: variables.to_vec() }
    }

    pub fn start(&self, argv: &[String], errors: Stdio) -> Result<Process, String> {
        let (program, arguments) = argv.split_first().ok_or("it names no program")?;
        let names = self.variables.iter().map(String::as_str).chain(["PATH"]);
        let child = Command::new(if program.contains('/') { self.folder.join(program) } else { program.into() })
            .args(arguments)
            .current_dir(&self.folder)
            .env_clear()
            .envs(names.filter_map(|name| Some((name, std::env::var_os(name)?))))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(errors)
            .process_group(0)
            .spawn()
            .map_err(|error| format!("{program} cannot be started: {error}"))?;
        Ok(Process { group: child.id().and_then(|id| Pid::from_raw(id.cast_signed())), child })
    }
}

impl Process {
    /// What it has left running in the background may be the very effect that it was called for.
    pub fn spare(mut self) {
        self.group = None;
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Some(group) = self.group {
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}
