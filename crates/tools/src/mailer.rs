//! Sends one email.

use std::time::Duration;

use lettre::message::header::{HeaderName, HeaderValue};
use lettre::message::{Mailbox, MultiPart};
use lettre::{AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor};
use url::Url;

use crate::client::{Setback, Undelivered};

const TIMEOUT: Duration = Duration::from_secs(15);
/// RFC 5321 gives a server this long to take a message. One that is sent again sooner may arrive twice.
const SENDING_TIME: Duration = Duration::from_secs(600);

pub struct Mail {
    pub subject: String,
    pub text: String,
    pub html: String,
}

/// Has no `Debug`, since it may hold a password.
pub struct Mailer {
    transport: AsyncSmtpTransport<Tokio1Executor>,
    from: Mailbox,
}

impl Mailer {
    pub fn is_address(text: &str) -> bool {
        text.parse::<Mailbox>().is_ok()
    }

    /// `None` unless both are well formed. It connects to nothing.
    pub fn new(url: &str, from: &str) -> Option<Self> {
        let builder = AsyncSmtpTransport::<Tokio1Executor>::from_url(secured(url.trim())?.as_str()).ok()?;
        Some(Self { transport: builder.timeout(Some(TIMEOUT)).build(), from: from.parse().ok()? })
    }

    /// Connects and signs in, and sends nothing.
    pub async fn check(&self) -> Result<(), String> {
        match tokio::time::timeout(TIMEOUT, self.transport.test_connection()).await {
            Ok(Ok(true)) => Ok(()),
            Ok(Err(error)) => Err(error.to_string()),
            _ => Err("the mail server did not answer".to_owned()),
        }
    }

    /// A message that is sent again should have the same `id`, by which mail programs drop the double.
    pub async fn send(&self, to: &str, id: &str, mail: Mail) -> Result<(), Undelivered> {
        let message = Message::builder()
            .from(self.from.clone())
            .to(to.parse().map_err(|_| Undelivered::ForGood(format!("{to} is not an email address")))?)
            .message_id(Some(format!("<{id}@{}>", self.from.email.domain())))
            // A mail program would decode `=?…?=`, which can hold any text at all.
            .subject(mail.subject.replace(char::is_control, " ").replace("=?", "= ?"))
            .raw_header(HeaderValue::new(HeaderName::new_from_ascii_str("Auto-Submitted"), "auto-generated".to_owned()))
            .multipart(MultiPart::alternative_plain_html(mail.text, mail.html));
        let message = message.map_err(|error| Undelivered::ForGood(error.to_string()))?;
        match tokio::time::timeout(SENDING_TIME, self.transport.send(message)).await {
            Ok(Ok(_)) => Ok(()),
            // The codes from 530 to 539 are about signing in, which an operator can put right.
            Ok(Err(error)) if error.is_permanent() && error.status().is_none_or(|it| u16::from(it) / 10 != 53) => {
                Err(Undelivered::ForGood(error.to_string()))
            }
            Ok(Err(error)) => Err(Undelivered::ForNow(Setback::new(error.to_string()))),
            Err(_) => Err(Undelivered::ForNow(Setback::new("the mail server did not answer in time"))),
        }
    }
}

/// To lettre a bare `smtp://` is plain text on any port, password and all.
fn secured(url: &str) -> Option<Url> {
    let mut url = Url::parse(url).ok()?;
    if url.scheme() == "smtp" && !url.query_pairs().any(|(name, _)| name == "tls") {
        let is_local = matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
        if url.port() == Some(465) {
            url.set_scheme("smtps").ok()?;
        } else if url.port() == Some(587) || (url.password().is_some() && !is_local) {
            url.set_query(Some("tls=required"));
        }
    }
    Some(url)
}

#[cfg(test)]
mod tests {
    #[test]
    fn port_465_is_implicit_tls_and_587_or_a_password_needs_starttls() {
        for (given, used) in [
            ("smtp://mail.example:465", "smtps://mail.example:465"),
            ("smtp://mail.example:587", "smtp://mail.example:587?tls=required"),
            ("smtp://ana:pw@mail.example:2525", "smtp://ana:pw@mail.example:2525?tls=required"),
            ("smtp://ana:pw@127.0.0.1:1025", "smtp://ana:pw@127.0.0.1:1025"),
            ("smtp://mail.example:587?tls=opportunistic", "smtp://mail.example:587?tls=opportunistic"),
            ("smtp://mail.example", "smtp://mail.example"),
        ] {
            assert_eq!(super::secured(given).unwrap().as_str(), used);
        }
    }
}
