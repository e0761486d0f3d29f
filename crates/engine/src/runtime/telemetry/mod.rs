//! This node's spans and metrics. None of them holds an argument or a result.

mod context;
mod metrics;
mod sinks;
mod spans;

pub(crate) use self::context::{TraceParent, trace_state};
pub(crate) use self::metrics::Labels;
pub use self::metrics::{LOOP_PANICS, SHED};
pub(crate) use self::sinks::Telemetry;
pub(crate) use self::spans::{Span, pair, text};
