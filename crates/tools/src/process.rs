//! A program that the gate starts: with no shell, a clean environment and a process group of its own.

use std::ffi::OsStr;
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

/// Dropping it kills every process in it.
pub struct Group(Option<Pid>);

impl Launcher {
    pub fn new(folder: &Path, variables: &[String]) -> Self {
        Self { folder: folder.to_owned(), variables: variables.to_vec() }
    }

    /// Where a program that the config names is.
    pub fn locate(&self, program: &str) -> PathBuf {
        let in_folder = || std::path::absolute(self.folder.join(program)).ok();
        program.contains('/').then(in_folder).flatten().unwrap_or_else(|| program.into())
    }

    /// `usual` names the variables that it gets besides the config's.
    pub fn command(&self, program: impl AsRef<OsStr>, usual: &[&str]) -> Command {
        let names = self.variables.iter().map(String::as_str).chain(usual.iter().copied());
        let mut command = Command::new(program);
        command
            .current_dir(&self.folder)
            .env_clear()
            .envs(names.filter_map(|name| Some((name, std::env::var_os(name)?))))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .process_group(0);
        command
    }
}

impl Group {
    pub fn led_by(child: &Child) -> Self {
        Self::of(child.id())
    }

    pub fn of(leader: Option<u32>) -> Self {
        Self(leader.and_then(|id| Pid::from_raw(id.cast_signed())))
    }

    pub fn signal(&self, signal: Signal) {
        if let Some(group) = self.0 {
            let _ = kill_process_group(group, signal);
        }
    }

    /// What a program has left running in the background may be the very effect that it was called for.
    pub fn spare(mut self) {
        self.0 = None;
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
    }
}
