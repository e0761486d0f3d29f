//! A tool that is a program.

mod warden;

use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use keyturn_base::canonical;
use keyturn_core::model::{Answer, Reply};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::ChildStdout;
use tokio::time::Instant;

use self::warden::Ending;
pub use self::warden::{WARDEN, run_warden};
use crate::call::Call;
use crate::client::MAX_BODY_BYTES;
use crate::patience;
use crate::process::{Group, Launcher};
use crate::spec::{CommandSpec, SpecError, Under};
use crate::template::{RenderError, Scope, Template, Values};

/// Below what any system lets one argument be.
const MAX_ARGUMENT_BYTES: usize = 100_000;
/// How long past the timeout its warden has to say how a program ended.
const WARDENS_GRACE: Duration = Duration::from_secs(2);
/// Of standard error, where there is output too.
const MAX_ERROR_BYTES: usize = 64 << 10;

pub struct CommandTool {
    argv: Vec<Template>,
    refused: Vec<u8>,
    launcher: Launcher,
}

impl CommandTool {
    pub fn new(spec: &CommandSpec, schema: &Value, launcher: Launcher) -> Result<Self, SpecError> {
        let argv = spec.argv.iter().map(|text| Template::parse(text, Scope::of(schema)));
        let argv: Vec<_> = argv.collect::<Result<_, _>>().under("argv").under("command")?;
        if argv.first().is_none_or(|program| program.lead().is_empty() || program.placeholders().next().is_some()) {
            return Err(SpecError::new(
                "it must start with a fixed program",
                "write it like [\"ls\", \"--\", \"{args.path}\"]",
            ))
            .under("argv")
            .under("command");
        }
        if spec.refused.contains(&0) {
            return Err(SpecError::new("0 is no refusal", "list exit codes from 1 to 255"))
                .under("refused")
                .under("command");
        }
        Ok(Self { argv, refused: spec.refused.clone(), launcher })
    }

    pub(crate) fn target(&self, values: Values<'_>) -> Result<String, RenderError> {
        self.render(values).map(|argv| canonical::to_string(&json!(argv)))
    }

    fn render(&self, values: Values<'_>) -> Result<Vec<String>, RenderError> {
        let mut takes_options = true;
        let render = |template: &Template| {
            let (text, is_fixed) = (template.render(values)?, template.placeholders().next().is_none());
            takes_options &= !(is_fixed && text == "--");
            if takes_options && !is_fixed && text.starts_with('-') && template.lead().trim_matches('-').is_empty() {
                return Err(
                    template.invalid("it would be read as a command-line option; it must not start with a dash")
                );
            }
            if text.contains('\0') || text.len() > MAX_ARGUMENT_BYTES {
                return Err(template.invalid("it goes on a command line, so it must be under 100 kB and have no NUL"));
            }
            Ok(text)
        };
        self.argv.iter().map(render).collect()
    }

    pub(crate) async fn run(&self, call: Call<'_>, timeout: Duration) -> Answer {
        let argv = self.render(call.values()).unwrap_or_default();
        let Some((program, arguments)) = argv.split_first() else {
            return Answer::not_taken("its command line could not be built");
        };
        let not_started = |cause| Answer::not_taken(format!("{program} cannot be started: {cause}"));
        let mut command = self.launcher.command(own_binary(), &["PATH"]);
        command.arg0("keyturn").arg(WARDEN).arg((warden::uptime() + timeout).as_millis().to_string());
        let mut warden = match command.arg(self.launcher.locate(program)).args(arguments).stderr(Stdio::null()).spawn()
        {
            Ok(warden) => warden,
            Err(error) => return not_started(error.to_string()),
        };
        let (input, text) = (warden.stdin.take(), canonical::to_string(call.arguments));
        // A program need not read its input.
        let feeding = tokio::spawn(async move { input?.write_all(text.as_bytes()).await.ok() });
        let heard = patience::by(Instant::now() + timeout + WARDENS_GRACE, hear(warden.stdout.take())).await;
        feeding.abort();
        let Some((ending, output, errors)) = heard.flatten() else {
            return Answer::unanswered("the process that watched it was lost, so it was ended");
        };
        match ending {
            Ending::NotStarted(cause) => not_started(cause),
            Ending::Exited(0) => Answer::Accepted(reply(Some(200), output, &[])),
            Ending::Exited(code) if self.refused.contains(&code) => {
                Answer::Refused(reply(Some(code.into()), output, &errors))
            }
            Ending::Exited(code) => {
                Answer::faulted(format!("it exited with code {code}"), reply(Some(code.into()), output, &errors))
            }
            Ending::Ended(how) => Answer::faulted(format!("it ended by {how}"), reply(None, output, &errors)),
            Ending::TimedOut => Answer::faulted("it timed out, and was ended", reply(None, output, &errors)),
        }
    }
}

/// On Linux this is the running binary even after an upgrade has replaced its file.
fn own_binary() -> PathBuf {
    if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe().unwrap_or_default() }
}

/// How the program ended, with its output and its errors. Unless that is heard, the program is killed.
async fn hear(warden: Option<ChildStdout>) -> Option<(Ending, Vec<u8>, Vec<u8>)> {
    let mut lines = BufReader::new(warden?).lines();
    let group = Group::of(lines.next_line().await.ok()??.parse().ok());
    let (ending, output, errors): (Ending, usize, usize) =
        serde_json::from_str(&lines.next_line().await.ok()??).ok()?;
    group.spare();
    let (mut pipe, mut output, mut errors) = (lines.into_inner(), vec![0; output], vec![0; errors]);
    pipe.read_exact(&mut output).await.ok()?;
    pipe.read_exact(&mut errors).await.ok()?;
    Some((ending, output, errors))
}

/// Standard error takes the place of an output that is empty, and otherwise follows it.
fn reply(status: Option<u16>, output: Vec<u8>, errors: &[u8]) -> Reply {
    let is_silent = output.trim_ascii().is_empty() && !errors.is_empty();
    let (body, errors) = if is_silent { (errors, &[][..]) } else { (&output[..], errors) };
    let body = body.strip_prefix("\u{feff}".as_bytes()).filter(|_| body.len() <= MAX_BODY_BYTES).unwrap_or(body);
    let kept = &body[..body.len().min(MAX_BODY_BYTES)];
    let last_errors = &errors[errors.len().saturating_sub(MAX_ERROR_BYTES)..];
    Reply {
        errors_at: (!errors.is_empty()).then_some(kept.len()),
        ..Reply::new(
            status,
            [kept, last_errors].concat().into(),
            kept.len() < body.len() || (is_silent && body.len() >= MAX_BODY_BYTES),
        )
    }
}
