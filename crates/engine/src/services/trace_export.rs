//! Sends spans over OTLP. A collector that stays slow or down loses spans, and holds up nothing.

use std::sync::Arc;
use std::time::{Duration, Instant};

use keyturn_tools::{Backoff, Credential, Endpoint, Setback};
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::InstrumentationScope;
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1 as otlp;
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, ScopeSpans};
use prost::Message;

use crate::runtime::{LiveConfig, Telemetry, pair, text};

const GATHER_FOR: Duration = Duration::from_millis(200);

const EXPORT_TIME: Duration = Duration::from_secs(5);

/// How long a batch is tried, while newer spans queue up behind it.
const RETRY_FOR: Duration = Duration::from_secs(60);

const LAST_EXPORT_TIME: Duration = Duration::from_secs(1);

/// Exports spans.
pub struct TraceExport {
    pub(crate) live: Arc<LiveConfig>,
    pub(crate) telemetry: Arc<Telemetry>,
}

impl TraceExport {
    pub(crate) async fn export_spans(self: Arc<Self>) {
        let mut was_failing = false;
        loop {
            self.telemetry.spans.filled.notified().await;
            tokio::time::sleep(GATHER_FOR).await;
            if self.telemetry.spans.is_empty() {
                continue;
            }
            let exported = self.export_queued().await;
            if let (Err(why), false) = (&exported, was_failing) {
                tracing::warn!(why, "the OTLP collector takes no spans, so they are dropped until it does");
            }
            was_failing = exported.is_err();
            // For whatever was behind a batch that failed.
            self.telemetry.spans.filled.notify_one();
        }
    }

    pub(crate) async fn export_last_spans(&self) {
        let _ = tokio::time::timeout(LAST_EXPORT_TIME, self.export_queued()).await;
    }

    async fn export_queued(&self) -> Result<(), String> {
        loop {
            let (snapshot, spans) = (self.live.snapshot(), self.telemetry.spans.take());
            let Some(collector) = snapshot.config.telemetry.collector.as_ref().filter(|_| !spans.is_empty()) else {
                return Ok(());
            };
            let credential = snapshot.credential(snapshot.config.telemetry.credential.as_ref()).map(|it| &**it);
            let body = request(spans, &snapshot.config.directory.deployment).encode_to_vec();
            export(collector, credential, body).await.map_err(|setback| setback.why)?;
        }
    }
}

/// Retries what OTLP says may be retried.
async fn export(collector: &Endpoint, credential: Option<&Credential>, body: Vec<u8>) -> Result<(), Setback> {
    let (mut backoff, started) = (Backoff::default(), Instant::now());
    loop {
        let setback = match collector.post_protobuf(body.clone(), credential, EXPORT_TIME).await {
            Ok(response) if response.is_success() => return Ok(()),
            Ok(response) if matches!(response.status, 429 | 502..=504) => Setback::of_status(&response),
            Ok(response) => return Err(Setback::of_status(&response)),
            Err(setback) => setback,
        };
        let pause = backoff.after(&setback);
        if started.elapsed() + pause > RETRY_FOR {
            return Err(setback);
        }
        tokio::time::sleep(pause).await;
    }
}

fn request(spans: Vec<otlp::Span>, deployment: &str) -> ExportTraceServiceRequest {
    let attributes = vec![
        pair("service.name", text("keyturn")),
        pair("service.version", text(env!("CARGO_PKG_VERSION"))),
        pair("deployment.environment.name", text(deployment)),
    ];
    let scope = InstrumentationScope { name: "keyturn".to_owned(), ..Default::default() };
    let scope_spans = vec![ScopeSpans { scope: Some(scope), spans, ..Default::default() }];
    let resource = Some(Resource { attributes, ..Default::default() });
    ExportTraceServiceRequest { resource_spans: vec![ResourceSpans { resource, scope_spans, ..Default::default() }] }
}
