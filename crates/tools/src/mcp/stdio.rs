//! A server that is a program, with a message on each line of its input and output.

use std::collections::HashMap;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use keyturn_base::canonical;
use keyturn_core::model::Answer;
use rustix::process::Signal;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use super::message::{self, Incoming, MAX_MESSAGE_BYTES, Outcome, TOO_LARGE};
use crate::patience;
use crate::process::{Group, Launcher};

/// What the official clients pass on.
const USUAL_VARIABLES: [&str; 6] = ["HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER"];
/// For each step of stopping it.
const STOP_TIME: Duration = Duration::from_secs(2);
const LAST_OUTPUT: Duration = Duration::from_millis(200);
/// A server that holds no call, and has left a request unanswered for this long with no other word, is dead.
const LONGEST_SILENCE: Duration = Duration::from_secs(60);
const QUEUE: usize = 4096;
const MAX_NOTE_BYTES: usize = 1024;
/// How far from either end of a message its id is looked for.
const EDGE_BYTES: usize = 128;

/// Dropping it stops the server.
pub struct Program {
    shared: Arc<Shared>,
    stop: CancellationToken,
    stopped: CancellationToken,
}

struct Shared {
    state: Mutex<State>,
    outgoing: mpsc::Sender<Outgoing>,
    has_news: Arc<AtomicBool>,
}

#[derive(Default)]
struct State {
    requests: HashMap<u64, Waiting>,
    /// How the server ended.
    ended: Option<String>,
    silent_since: Option<Instant>,
}

struct Waiting {
    /// Until it is written. So a request that was given up in the queue is never sent.
    line: Option<String>,
    answer: oneshot::Sender<Result<Outcome, Answer>>,
}

enum Outgoing {
    Request(u64),
    Note(String),
}

impl Program {
    pub fn start(
        argv: &[String],
        launcher: &Launcher,
        errors: Stdio,
        has_news: Arc<AtomicBool>,
    ) -> Result<Self, String> {
        let (program, arguments) = argv.split_first().ok_or("it names no program")?;
        let started =
            launcher.command(launcher.locate(program), &USUAL_VARIABLES).args(arguments).stderr(errors).spawn();
        let mut child = started.map_err(|error| format!("{program} cannot be started: {error}"))?;
        let pipes = child.stdin.take().zip(child.stdout.take()).ok_or("its server has no pipes")?;
        let (outgoing, queue) = mpsc::channel(QUEUE);
        let shared = Arc::new(Shared { state: Mutex::default(), outgoing, has_news });
        let (stop, stopped) = (CancellationToken::new(), CancellationToken::new());
        let (attending, done) =
            (shared.clone().attend(child, pipes, queue, stop.clone()), stopped.clone().drop_guard());
        tokio::spawn(async move {
            attending.await;
            drop(done);
        });
        Ok(Self { shared, stop, stopped })
    }

    pub async fn request(&self, id: u64, message: &Value, deadline: Instant) -> Result<Outcome, Answer> {
        let ((answer, answered), line) = (oneshot::channel(), canonical::to_string(message));
        {
            let mut state = self.shared.state();
            if let Some(how) = &state.ended {
                return Err(Answer::not_taken(how));
            }
            self.shared
                .outgoing
                .try_send(Outgoing::Request(id))
                .map_err(|_| Answer::not_taken("its server reads nothing"))?;
            state.requests.insert(id, Waiting { line: Some(line), answer });
        }
        let _forget = Forget(&self.shared, id);
        if let Some(Ok(outcome)) = patience::by(deadline, answered).await {
            return outcome;
        }
        let mut state = self.shared.state();
        state.silent_since.get_or_insert_with(Instant::now);
        if state.requests.remove(&id).is_some_and(|waiting| waiting.line.is_some()) {
            return Err(Answer::not_taken("its server did not read the request in time"));
        }
        self.notify(&message::cancellation(id));
        // A cancelled call gets no answer, so only this shows that the server lives. No request has that id.
        self.notify(&serde_json::json!({"jsonrpc": "2.0", "id": format!("alive-{id}"), "method": "ping"}));
        Err(Answer::unanswered("it timed out"))
    }

    pub fn notify(&self, message: &Value) {
        self.shared.note(message);
    }

    pub fn is_dead(&self) -> bool {
        let state = self.shared.state();
        let is_silent = state.silent_since.is_some_and(|since| since.elapsed() > LONGEST_SILENCE);
        state.ended.is_some() || (is_silent && state.requests.is_empty())
    }

    pub async fn stop(&self) {
        self.stop.cancel();
        self.stopped.cancelled().await;
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        self.stop.cancel();
    }
}

struct Forget<'a>(&'a Shared, u64);

impl Drop for Forget<'_> {
    fn drop(&mut self) {
        self.0.state().requests.remove(&self.1);
    }
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn note(&self, message: &Value) {
        let line = Some(message.to_string()).filter(|line| line.len() <= MAX_NOTE_BYTES);
        let _ = line.map(|line| self.outgoing.try_send(Outgoing::Note(line)));
    }

    /// Serves until the server ends or is to stop. Then it closes its input, and sends SIGTERM and at last SIGKILL.
    async fn attend(
        self: Arc<Self>,
        mut child: Child,
        (input, output): (ChildStdin, ChildStdout),
        queue: mpsc::Receiver<Outgoing>,
        stop: CancellationToken,
    ) {
        let (group, shared) = (Group::led_by(&child), self.clone());
        let mut reading = tokio::spawn(async move { shared.read(output).await });
        tokio::select! {
            _ = &mut reading => {}
            _ = child.wait() => {}
            () = self.write(input, queue) => {}
            () = stop.cancelled() => {}
        }
        self.state().ended = Some("its server has ended".to_owned());
        let mut status = timeout(STOP_TIME, child.wait()).await;
        for signal in [Signal::TERM, Signal::KILL] {
            if status.is_err() {
                group.signal(signal);
                status = timeout(STOP_TIME, child.wait()).await;
            }
        }
        if !reading.is_finished() {
            let _ = timeout(LAST_OUTPUT, &mut reading).await;
            reading.abort();
        }
        let how = status.ok().and_then(Result::ok).map(|status| format!(" ({status})")).unwrap_or_default();
        for (_, Waiting { line, answer }) in self.state().requests.drain() {
            let why = format!("its server ended{how} before it answered");
            let _ = answer.send(Err(if line.is_some() { Answer::not_taken(why) } else { Answer::unanswered(why) }));
        }
    }

    async fn write(&self, mut input: ChildStdin, mut queue: mpsc::Receiver<Outgoing>) {
        while let Some(next) = queue.recv().await {
            let line = match next {
                Outgoing::Request(id) => self.state().requests.get_mut(&id).and_then(|waiting| waiting.line.take()),
                Outgoing::Note(line) => Some(line),
            };
            if let Some(line) = line
                && input.write_all((line + "\n").as_bytes()).await.is_err()
            {
                return;
            }
        }
    }

    async fn read(&self, output: ChildStdout) -> Option<()> {
        let mut output = BufReader::new(output);
        let mut next_piece = async || {
            let mut piece = Vec::new();
            (&mut output).take(MAX_MESSAGE_BYTES as u64).read_until(b'\n', &mut piece).await.ok()?;
            let is_cut = piece.len() == MAX_MESSAGE_BYTES && !piece.ends_with(b"\n");
            (!piece.is_empty()).then_some((piece, is_cut))
        };
        loop {
            let (mut line, mut is_cut) = next_piece().await?;
            if !is_cut {
                Incoming::read(&line).into_iter().for_each(|message| self.take(message));
                continue;
            }
            let start = line[..EDGE_BYTES].to_vec();
            while is_cut {
                (line, is_cut) = next_piece().await?;
            }
            self.lose(&start, &line[line.len().saturating_sub(EDGE_BYTES)..]);
        }
    }

    fn take(&self, message: Incoming) {
        let mut state = self.state();
        state.silent_since = None;
        match message {
            Incoming::Response { id, outcome } => {
                if let Some(request) = id.and_then(|id| state.requests.remove(&id)) {
                    let _ = request.answer.send(Ok(outcome));
                }
            }
            Incoming::Question { answer } => self.note(&answer),
            Incoming::ToolsChanged => self.has_news.store(true, Ordering::Relaxed),
            Incoming::Other => {}
        }
    }

    /// A message was too large. If its id stands at either end, that request need not wait for its timeout.
    fn lose(&self, start: &[u8], end: &[u8]) {
        let (start, end) =
            (String::from_utf8_lossy(start).replace(' ', ""), String::from_utf8_lossy(end).replace(' ', ""));
        let envelope = start.split("\"result\"").next().unwrap_or_default();
        let is_its = |id: &u64| {
            envelope.contains(&format!("\"id\":{id},")) || end.trim_end().ends_with(&format!("\"id\":{id}}}"))
        };
        for (_, waiting) in self.state().requests.extract_if(|id, waiting| waiting.line.is_none() && is_its(id)) {
            let _ = waiting.answer.send(Err(Answer::unanswered(TOO_LARGE)));
        }
    }
}
