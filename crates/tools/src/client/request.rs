//! A request that is ready to go.

use bytes::Bytes;
use http::header::{ACCEPT, USER_AGENT};
use http::{HeaderMap, HeaderValue, Method};
use url::Url;

/// The gate sets these itself.
pub fn is_reserved(header: &str) -> bool {
    let reserved = ["idempotency-key", "keyturn-fence", "host", "content-length", "transfer-encoding", "connection"];
    reserved.iter().any(|name| name.eq_ignore_ascii_case(header))
}

pub fn usual_headers() -> HeaderMap {
    let mut headers = HeaderMap::with_capacity(8);
    headers.insert(USER_AGENT, HeaderValue::from_static(concat!("keyturn/", env!("CARGO_PKG_VERSION"))));
    headers.insert(ACCEPT, HeaderValue::from_static("application/json, */*;q=0.5"));
    headers
}

pub struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Bytes,
}
