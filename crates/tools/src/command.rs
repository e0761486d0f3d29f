//! A tool that is a program.

use std::process::Stdio;
use std::time::Duration;

use keyturn_core::call::{Answer, Reply};
use keyturn_core::canonical;
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

use crate::executor::Call;
use crate::process::Launcher;
use crate::spec::{CommandSpec, SpecError, Under};
use crate::template::{RenderError, Scope, Template, Values};
use crate::transport::MAX_BODY_BYTES;

/// Below what any system lets one argument be.
const MAX_ARGUMENT_BYTES: usize = 100_000;
/// How long output may still come after the program has ended, from whatever it left running.
const LAST_OUTPUT: Duration = Duration::from_millis(200);

pub struct CommandTool {
    argv: Vec<Template>,
    refused: Vec<u8>,
    launcher: Launcher,
}

impl CommandTool {
    pub fn new(spec: &CommandSpec, schema: &Value, launcher: Launcher) -> Result<Self, SpecError> {
        let argv = spec.argv.iter().map(|text| Template::parse(text, Scope { schema, has_result: false }));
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
        let argv = self.render(call.values()).map_err(|_| "its command line could not be built".to_owned());
        let mut process = match argv.and_then(|argv| self.launcher.start(&argv, Stdio::piped())) {
            Ok(process) => process,
            Err(why) => return Answer::not_taken(why),
        };
        let (child, mut output, mut errors) = (&mut process.child, Vec::new(), Vec::new());
        let (input, out, err) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let ended = {
            let feed = async {
                // A program need not read its input.
                let _ = input?.write_all(canonical::to_string(call.arguments).as_bytes()).await;
                Some(())
            };
            let mut pipes =
                std::pin::pin!(async { tokio::join!(feed, collect(out, &mut output), collect(err, &mut errors)) });
            let end = async {
                tokio::select! {
                    status = child.wait() => {
                        let _ = tokio::time::timeout(LAST_OUTPUT, pipes).await;
                        status
                    }
                    _ = &mut pipes => child.wait().await,
                }
            };
            tokio::time::timeout(timeout, end).await
        };
        let Ok(Ok(status)) = ended else { return Answer::unanswered("it timed out, and was ended") };
        process.spare();
        let Some(code) = status.code().and_then(|code| u8::try_from(code).ok()) else {
            return Answer::unanswered(format!("it ended by {status}"));
        };
        if code == 0 {
            return Answer::Accepted(reply(200, output));
        }
        let reply = reply(code.into(), if output.trim_ascii().is_empty() { errors } else { output });
        if self.refused.contains(&code) {
            Answer::Refused(reply)
        } else {
            Answer::Faulted { why: format!("it exited with code {code}"), reply }
        }
    }
}

/// Reads on past the limit, so that a program is never stalled halfway by a full pipe.
async fn collect(pipe: Option<impl AsyncRead + Unpin>, kept: &mut Vec<u8>) -> Option<u64> {
    let mut pipe = pipe?.take(MAX_BODY_BYTES as u64 + 1);
    pipe.read_to_end(kept).await.ok()?;
    tokio::io::copy(&mut pipe.into_inner(), &mut tokio::io::sink()).await.ok()
}

pub(crate) fn reply(status: u16, mut body: Vec<u8>) -> Reply {
    let truncated = body.len() > MAX_BODY_BYTES;
    body.truncate(MAX_BODY_BYTES);
    Reply::new(status, body.into(), truncated)
}
