//! MCP on standard input and output. Each line is posted as it came, so that the gate reads what the client wrote.

use std::collections::HashMap;
use std::io::Write;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use keyturn_config::WAIT_TOOL;
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderValue};
use reqwest::{Method, RequestBuilder, StatusCode};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::sync::oneshot;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::Instant;

use super::Address;
use super::client::Client;
use crate::output;

/// Long enough for a restart. The gate may then take 40 s more, and clients give up at 60.
const RETRY_FOR: Duration = Duration::from_secs(15);
const RETRY_EVERY: Duration = Duration::from_millis(250);
const CANCEL_TIME: Duration = Duration::from_secs(2);
const PARSE_ERROR: i32 = -32700;
const INTERNAL_ERROR: i32 = -32603;

#[derive(clap::Args)]
pub struct Bridge {
    #[command(flatten)]
    address: Address,
    /// The task that the calls belong to
    #[arg(long, env = "KEYTURN_TASK")]
    task: Option<String>,
}

struct Relay {
    client: Client,
    task: Option<String>,
    /// Keeps this client's request ids apart from those of the agent's others.
    name: String,
    /// From the handshake, for a client that makes one.
    version: OnceLock<String>,
}

/// All that the bridge reads of a message. What is wrong with its arguments is for the gate to say.
#[derive(Deserialize, Serialize)]
struct Heading {
    id: Option<Value>,
    method: Option<String>,
    params: Option<Parameters>,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Parameters {
    name: Option<Value>,
    task_id: Option<Value>,
    request_id: Option<Value>,
    #[serde(rename = "_meta")]
    meta: Option<Value>,
}

impl Bridge {
    pub async fn run(self) -> anyhow::Result<()> {
        let relay = Arc::new(Relay {
            client: self.address.client()?,
            task: self.task,
            name: keyturn_base::random::secret(""),
            version: OnceLock::new(),
        });
        let (mut lines, mut posts) = (BufReader::new(tokio::io::stdin()).split(b'\n'), JoinSet::new());
        let mut open = HashMap::<String, AbortHandle>::new();
        let serve = async {
            while let Some(line) = lines.next_segment().await? {
                while posts.try_join_next().is_some() {}
                open.retain(|_, post| !post.is_finished());
                match serde_json::from_slice::<Heading>(&line).map(|heading| json!(heading)) {
                    Ok(message) if message["method"] == "notifications/cancelled" => {
                        let id = &message["params"]["requestId"];
                        // Before the next line, which may be the retry.
                        relay.say_unread(id).await;
                        open.remove(&id.to_string()).iter().for_each(AbortHandle::abort);
                    }
                    Ok(message) => {
                        drop(open.insert(message["id"].to_string(), posts.spawn(relay.clone().pass_on(message, line))))
                    }
                    Err(_) if line.trim_ascii().is_empty() => {}
                    Err(error) => output::json(failure(
                        &Value::Null,
                        PARSE_ERROR,
                        &format!("The line is not a JSON-RPC message: {error}."),
                    )),
                }
            }
            // A client may close its end of the input, and still read the answers.
            while posts.join_next().await.is_some() {}
            Ok(())
        };
        tokio::select! {
            served = serve => return served,
            Ok(()) = reader_gone() => {}
        }
        posts.abort_all();
        for id in open.keys().filter_map(|id| id.parse().ok()) {
            relay.say_unread(&id).await;
        }
        // A read of standard input that hangs would keep the runtime from stopping.
        std::process::exit(0)
    }
}

/// Ends when nothing can read standard output any more.
async fn reader_gone() -> Result<(), oneshot::error::RecvError> {
    let (tell, told) = oneshot::channel();
    std::thread::spawn(move || {
        let output = std::io::stdout();
        let mut watched = [PollFd::new(&output, PollFlags::HUP)];
        while poll(&mut watched, None) == Err(Errno::INTR) {}
        if watched[0].revents().intersects(PollFlags::ERR | PollFlags::HUP) {
            let _ = tell.send(());
        }
    });
    told.await
}

impl Relay {
    /// Tells the gate that the client will not read this answer, so that its retry gets the result.
    async fn say_unread(&self, id: &Value) {
        let cancel = json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}});
        let _ = self.request(&cancel).body(cancel.to_string()).timeout(CANCEL_TIME).send().await;
    }

    async fn pass_on(self: Arc<Self>, message: Value, line: Vec<u8>) {
        let posted = self.post(&message, &line).await;
        let Some(id) = message.get("id").filter(|id| !id.is_null() && message["method"].is_string()) else { return };
        let why = match posted {
            Ok(body) => {
                let answer: Value = serde_json::from_str(&body).unwrap_or_default();
                if let Some(version) =
                    answer["result"]["protocolVersion"].as_str().filter(|_| message["method"] == "initialize")
                {
                    let _ = self.version.set(version.to_owned());
                }
                if answer.get("jsonrpc").is_some() && answer["id"] == *id {
                    if writeln!(std::io::stdout(), "{}", body.trim_end()).is_err() {
                        self.say_unread(id).await;
                    }
                    return;
                }
                let detail = answer["detail"].as_str().or(answer["error"]["message"].as_str());
                detail.unwrap_or("The answer is not MCP. Check the gate's address.").to_owned()
            }
            Err(why) => why.to_owned(),
        };
        if message["method"] == "tools/call" {
            let result = json!({"resultType": "complete", "isError": true, "content": [{"type": "text", "text": why}]});
            output::json(json!({"jsonrpc": "2.0", "id": id, "result": result}));
        } else {
            output::json(failure(id, INTERNAL_ERROR, &why));
        }
    }

    /// A call that may have arrived is not sent again: whether to repeat it is for the model to say.
    async fn post(&self, message: &Value, line: &[u8]) -> Result<String, &'static str> {
        let is_harmless = message["method"] != "tools/call" || message["params"]["name"] == WAIT_TOOL;
        let mut give_up_at = None;
        loop {
            let answered = async {
                let response = self.request(message).body(line.to_vec()).send().await?;
                reqwest::Result::Ok((response.status(), response.text().await?))
            };
            match answered.await {
                Ok((StatusCode::SERVICE_UNAVAILABLE, _)) => {}
                Ok((status, body)) if status != StatusCode::BAD_GATEWAY && status != StatusCode::GATEWAY_TIMEOUT => {
                    return Ok(body);
                }
                Err(error) if error.is_connect() => {}
                _ if is_harmless => {}
                _ => {
                    return Err(
                        "The gate's answer was lost. Make exactly the same call again, which attaches to the same action.",
                    );
                }
            }
            if Instant::now() > *give_up_at.get_or_insert_with(|| Instant::now() + RETRY_FOR) {
                return Err("The gate cannot be reached. Check that it runs, and then try again.");
            }
            tokio::time::sleep(RETRY_EVERY).await;
        }
    }

    fn request(&self, message: &Value) -> RequestBuilder {
        let parameters = &message["params"];
        let version = parameters["_meta"]["io.modelcontextprotocol/protocolVersion"]
            .as_str()
            .or(self.version.get().map(String::as_str));
        let headers = [
            ("mcp-protocol-version", version),
            ("mcp-method", message["method"].as_str()),
            ("mcp-name", parameters["name"].as_str().or(parameters["taskId"].as_str())),
            ("keyturn-task", self.task.as_deref()),
            ("keyturn-client", Some(&self.name)),
        ];
        let headers = headers.into_iter().filter_map(|(name, value)| Some((name, HeaderValue::from_str(value?).ok()?)));
        let request = self
            .client
            .request(Method::POST, "/mcp")
            .header(CONTENT_TYPE, "application/json")
            .header(ACCEPT, "application/json, text/event-stream");
        headers.fold(request, |request, (name, value)| request.header(name, value))
    }
}

fn failure(id: &Value, code: i32, message: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
}
