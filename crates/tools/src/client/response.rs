//! An HTTP answer, read as its headers say.

use std::time::Duration;

use bytes::Bytes;
use encoding_rs::{Encoding, UTF_8};
use http::HeaderMap;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE, DATE, LINK, RETRY_AFTER};
use keyturn_core::model::Reply;
use mime::Mime;

use super::token::Token;

pub const MAX_BODY_BYTES: usize = 1 << 20;
/// Any type under `application/` whose name has one of these is text.
const TEXT_FORMATS: [&str; 9] = ["json", "xml", "yaml", "toml", "script", "graphql", "csv", "sql", "urlencoded"];
const MAX_TYPE_BYTES: usize = 127;

pub struct Response {
    pub status: u16,
    pub reply: Reply,
    pub headers: HeaderMap,
}

impl Response {
    pub fn new(status: u16, headers: HeaderMap, body: Vec<u8>, is_whole: bool, credential: Option<&Token>) -> Self {
        // The client takes this header off whatever it has decoded.
        let is_encoded = headers.get(CONTENT_ENCODING).is_some_and(|coding| coding != "identity" && !coding.is_empty());
        let declared = if is_encoded { Some(mime::APPLICATION_OCTET_STREAM) } else { media_type(&headers) };
        let text = text_of(&body, declared.as_ref(), is_whole);
        // Many frameworks call every answer HTML unless they are told otherwise.
        let is_a_web_page = declared.as_ref().is_some_and(|it| it.subtype() == mime::HTML)
            && body.contains(&b'<')
            && !matches!(body.trim_ascii_start(), [b'{' | b'[', ..]);
        let media_type = declared.filter(|it| text.is_none() && it.essence_str().len() <= MAX_TYPE_BYTES);
        let mut body = Bytes::from(text.map_or(body, String::into_bytes));
        if let Some(credential) = credential {
            body = credential.redact(body);
        }
        let truncated = !is_whole || body.len() > MAX_BODY_BYTES;
        body.truncate(MAX_BODY_BYTES);
        let reply = Reply {
            media_type: media_type.map(|it| it.essence_str().to_owned()),
            is_a_web_page,
            has_more_pages: status == 206 || names_another_page(&headers),
            total: total_of(&headers),
            is_undecoded: is_encoded,
            ..Reply::new(status, body, truncated)
        };
        Self { status, reply, headers }
    }

    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    pub fn retry_after(&self) -> Option<Duration> {
        retry_after(&self.headers)
    }
}

pub fn media_type(headers: &HeaderMap) -> Option<Mime> {
    headers.get(CONTENT_TYPE)?.to_str().ok()?.parse().ok()
}

/// In seconds, or as a date. That is on the server's own clock, where it gives it.
#[expect(clippy::disallowed_methods, reason = "the date is an outside server's, and not the store's")]
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = |name| headers.get(name)?.to_str().ok();
    let date = |name| chrono::DateTime::parse_from_rfc2822(text(name)?).ok().map(std::time::SystemTime::from);
    let until = || {
        let now = date(DATE).unwrap_or_else(std::time::SystemTime::now);
        Some(date(RETRY_AFTER)?.duration_since(now).unwrap_or_default())
    };
    text(RETRY_AFTER)?.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).or_else(until)
}

/// `None` for what is no text, or could not be read as text without loss.
fn text_of(body: &[u8], declared: Option<&Mime>, is_whole: bool) -> Option<String> {
    let charset = declared.and_then(|it| it.get_param(mime::CHARSET));
    let encoding = charset.and_then(|label| Encoding::for_label(label.as_str().as_bytes())).unwrap_or(UTF_8);
    let mut decoder = encoding.new_decoder();
    let mut text = String::with_capacity(decoder.max_utf8_buffer_length(body.len())?);
    let (.., has_errors) = decoder.decode_to_string(body, &mut text, is_whole);
    let is_text = |declared: &Mime| {
        let name = declared.suffix().unwrap_or(declared.subtype()).as_str();
        declared.type_() == mime::TEXT || charset.is_some() || TEXT_FORMATS.iter().any(|it| name.ends_with(it))
    };
    // Servers often call their JSON `application/octet-stream`.
    let is_json = || serde_json::from_str::<serde::de::IgnoredAny>(&text).is_ok();
    (!has_errors && (declared.is_none_or(is_text) || text.is_empty() || is_json())).then(|| text.as_str().into())
}

fn names_another_page(headers: &HeaderMap) -> bool {
    let links = headers.get_all(LINK).iter().map(|value| String::from_utf8_lossy(value.as_bytes()).to_lowercase());
    let is_to_a_page = |parameter: &str| {
        let relations = parameter.split_once('=').filter(|(name, _)| name.trim() == "rel");
        relations.is_some_and(|(_, names)| names.split(['"', '\'', ' ']).any(|name| ["next", "prev"].contains(&name)))
    };
    let is_a_cursor = |name: &str| name.contains("next-") || name.contains("continuation");
    links.into_iter().any(|link| link.split([';', ',']).any(is_to_a_page))
        || headers.iter().any(|(name, value)| is_a_cursor(name.as_str()) && !value.is_empty())
        || number_in(headers, &["totalpages", "total-pages", "page-count"]).is_some_and(|pages| pages > 1)
}

fn total_of(headers: &HeaderMap) -> Option<u64> {
    number_in(headers, &["total", "total-count", "totalcount", "total-items", "content-range"])
}

/// From a header whose name has one of these endings. `Content-Range` has its total after a slash.
fn number_in(headers: &HeaderMap, endings: &[&str]) -> Option<u64> {
    let named = headers.iter().filter(|(name, _)| endings.iter().any(|ending| name.as_str().ends_with(ending)));
    named.filter_map(|(_, value)| value.to_str().ok()?.rsplit('/').next()?.trim().parse().ok()).max()
}
