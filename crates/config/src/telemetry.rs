//! Where traces, metrics and logs go.

use std::net::SocketAddr;

use keyturn_tools::Endpoint;

use crate::error::ConfigError;
use crate::file::{File, LogFormat};
use crate::settings::read_address;
use crate::source::Source;

const TRACES_PATH: &str = "/v1/traces";

pub struct Telemetry {
    pub collector: Option<Endpoint>,
    /// The collector's.
    pub credential: Option<String>,
    /// Where `/metrics` is served to anyone. It is read at the start, like `log`.
    pub metrics_listen: Option<SocketAddr>,
    pub log: LogFormat,
}

impl Telemetry {
    pub(crate) fn read(file: &File, source: &Source) -> Result<Self, ConfigError> {
        let table = &file.telemetry;
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let below = |base: String| format!("{}{TRACES_PATH}", base.trim_end_matches('/').trim_end_matches(TRACES_PATH));
        let url = table.otlp.clone().map(below).or_else(|| variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"));
        let url = url.or_else(|| variable("OTEL_EXPORTER_OTLP_ENDPOINT").map(below));
        let is_disabled = variable("OTEL_SDK_DISABLED").is_some_and(|value| value.trim().eq_ignore_ascii_case("true"));
        let collector = url.filter(|_| !is_disabled).map(|url| Endpoint::new(&url)).transpose().map_err(|cause| {
            source
                .at(&["telemetry", "otlp"])
                .error(format!("the OTLP endpoint cannot be used: {cause}"), "write it like \"http://localhost:4318\"")
        })?;
        if let Some(name) = &table.credential {
            source.find(&["telemetry", "credential"], "credentials", &file.credentials, name)?;
        }
        let listen =
            table.metrics_listen.as_deref().map(|text| read_address(text, &["telemetry", "metrics_listen"], source));
        Ok(Self {
            collector,
            credential: table.credential.clone(),
            metrics_listen: listen.transpose()?,
            log: table.log,
        })
    }
}
