//! The tool behind the gate: an HTTP API that remembers each effect until it is read back, and an MCP server.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::routing::{get, post};
use axum::serve::ListenerExt;
use axum::{Json, Router};
use serde_json::{Value, json};

#[derive(Default)]
pub struct Tool {
    pub url: String,
    effects: Mutex<HashMap<Vec<u8>, Bytes>>,
    posts: AtomicUsize,
    is_in_a_call: tokio::sync::Mutex<()>,
}

impl Tool {
    pub async fn start() -> anyhow::Result<Arc<Self>> {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        let tool = Arc::new(Self { url: format!("http://{}", listener.local_addr()?), ..Self::default() });
        let routes = Router::new()
            .route("/effects", post(act))
            .route("/effects/{id}", get(show))
            .route("/mcp", post(mcp))
            .route("/single", post(single))
            .route("/busy-once", post(busy_once))
            .route("/orders/{id}", get(async |Path(id): Path<String>| format!(r#"{{"id":"{id}","left":100}}"#)));
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        tokio::spawn(axum::serve(listener, routes.with_state(tool.clone()).into_make_service()).into_future());
        Ok(tool)
    }

    pub fn posts(&self) -> usize {
        self.posts.load(Ordering::Relaxed)
    }
}

async fn act(State(tool): State<Arc<Tool>>, headers: HeaderMap, body: Bytes) -> &'static str {
    tool.posts.fetch_add(1, Ordering::Relaxed);
    let key = headers.get("idempotency-key").map(|key| key.as_bytes().to_vec());
    tool.effects.lock().unwrap_or_else(PoisonError::into_inner).insert(key.unwrap_or_default(), body);
    r#"{"done":true}"#
}

async fn busy_once(State(tool): State<Arc<Tool>>, body: Bytes) -> StatusCode {
    let earlier = tool.effects.lock().unwrap_or_else(PoisonError::into_inner).insert(body.to_vec(), body);
    if earlier.is_some() { StatusCode::OK } else { StatusCode::TOO_MANY_REQUESTS }
}

async fn show(State(tool): State<Arc<Tool>>, Path(id): Path<String>) -> Result<Bytes, StatusCode> {
    tool.effects.lock().unwrap_or_else(PoisonError::into_inner).remove(id.as_bytes()).ok_or(StatusCode::NOT_FOUND)
}

async fn single(State(tool): State<Arc<Tool>>, message: Json<Value>) -> Result<Json<Value>, StatusCode> {
    if message["method"] == "tools/call" {
        let _alone = tool.is_in_a_call.try_lock().map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
        tokio::time::sleep(std::time::Duration::from_millis(50)).await;
    }
    mcp(message).await
}

async fn mcp(Json(message): Json<Value>) -> Result<Json<Value>, StatusCode> {
    let result = match message["method"].as_str() {
        Some("initialize") => {
            json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "bench", "version": "1"}})
        }
        Some("tools/list") => json!({"tools": [{"name": "write", "inputSchema": {"type": "object"}}]}),
        Some("tools/call") => json!({"content": [{"type": "text", "text": "done"}]}),
        _ => return Err(StatusCode::ACCEPTED),
    };
    Ok(Json(json!({"jsonrpc": "2.0", "id": message["id"], "result": result})))
}
