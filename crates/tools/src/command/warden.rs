//! The process between the gate and a command. It outlives a gate that is killed, so the command still ends by its
//! timeout. It also outlives a command that succeeds, and reads whatever that left running may still print.
//!
//! It tells the gate the program's process id on one line, then the `Ending` on another, and then the two outputs.

use std::ffi::OsString;
use std::io::Write;
use std::process::Stdio;
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;

use crate::client::MAX_BODY_BYTES;
use crate::process::Group;

/// The first argument, by which the gate's own binary becomes a warden.
pub const WARDEN: &str = "--warden";
/// How long output may still come after the program has ended, from whatever it left running.
const LAST_OUTPUT: Duration = Duration::from_millis(200);

#[derive(Serialize, Deserialize)]
pub(super) enum Ending {
    NotStarted(String),
    Exited(u8),
    /// By a signal, in the system's words.
    Ended(String),
    TimedOut,
}

/// A clock that both processes share.
pub(super) fn uptime() -> Duration {
    clock_gettime(ClockId::Monotonic).try_into().unwrap_or_default()
}

/// The arguments are the deadline, in milliseconds of `uptime`, and the command line.
pub fn run_warden(mut arguments: impl Iterator<Item = OsString>) -> Option<()> {
    let deadline = Duration::from_millis(arguments.next()?.to_str()?.parse().ok()?);
    let mut command = Command::new(arguments.next()?);
    command.args(arguments).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
    tokio::runtime::Builder::new_current_thread().enable_all().build().ok()?.block_on(watch(command, deadline))
}

async fn watch(mut command: Command, deadline: Duration) -> Option<()> {
    let started = if uptime() < deadline { command.spawn() } else { Err(std::io::ErrorKind::TimedOut.into()) };
    let _ = writeln!(std::io::stdout(), "{}", started.as_ref().ok().and_then(|child| child.id()).unwrap_or(0));
    let mut child = match started {
        Ok(child) => child,
        Err(error) => return tell(&Ending::NotStarted(error.to_string()), &[], &[]),
    };
    let (group, mut out, mut err) = (Group::led_by(&child), child.stdout.take()?, child.stderr.take()?);
    let (mut output, mut errors) = (Vec::new(), Vec::new());
    let ending = {
        let mut pipes =
            std::pin::pin!(async { tokio::join!(keep_start(&mut out, &mut output), keep_end(&mut err, &mut errors)) });
        let (mut has_output, mut overdue) =
            (true, std::pin::pin!(tokio::time::sleep(deadline.saturating_sub(uptime()))));
        let status = loop {
            tokio::select! {
                biased;
                status = child.wait() => break status.ok(),
                () = &mut overdue => break None,
                _ = &mut pipes, if has_output => has_output = false,
            }
        };
        // What a program leaves running after it has failed could still act, when the gate has said otherwise.
        if status.is_some_and(|status| status.success()) {
            group.spare()
        } else {
            drop(group)
        }
        if has_output {
            let _ = tokio::time::timeout(LAST_OUTPUT, pipes).await;
        }
        status.map_or(Ending::TimedOut, |status| match status.code().and_then(|code| u8::try_from(code).ok()) {
            Some(code) => Ending::Exited(code),
            None => Ending::Ended(status.to_string()),
        })
    };
    tell(&ending, &output, &errors);
    drop((output, errors));
    let ((), (), _) = tokio::join!(discard(&mut out), discard(&mut err), child.wait());
    Some(())
}

/// Reads on past the limit, so that a program is never stalled halfway by a full pipe.
async fn keep_start(pipe: &mut (impl AsyncRead + Unpin), kept: &mut Vec<u8>) {
    let _ = pipe.take(MAX_BODY_BYTES as u64 + 1).read_to_end(kept).await;
    discard(pipe).await;
}

/// Programs say last why they stop.
async fn keep_end(pipe: &mut (impl AsyncRead + Unpin), kept: &mut Vec<u8>) {
    while pipe.take(MAX_BODY_BYTES as u64).read_to_end(kept).await.is_ok_and(|read| read > 0) {
        kept.drain(..kept.len().saturating_sub(MAX_BODY_BYTES));
    }
}

async fn discard(pipe: &mut (impl AsyncRead + Unpin)) {
    let _ = tokio::io::copy(pipe, &mut tokio::io::sink()).await;
}

/// `None` if the gate is gone.
fn tell(ending: &Ending, output: &[u8], errors: &[u8]) -> Option<()> {
    let mut gate = std::io::stdout().lock();
    writeln!(gate, "{}", serde_json::to_string(&(ending, output.len(), errors.len())).ok()?).ok()?;
    gate.write_all(output).and_then(|()| gate.write_all(errors)).and_then(|()| gate.flush()).ok()
}
