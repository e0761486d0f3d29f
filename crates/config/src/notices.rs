//! Email and webhooks.

use std::collections::{BTreeMap, BTreeSet};

use keyturn_base::text::suggest;
use keyturn_core::model::State;
use keyturn_core::rules::Directory;
use keyturn_tools::{Endpoint, Mailer, WebhookSecret, WebhookSender};

use crate::error::ConfigError;
use crate::file::{EmailTable, File, WebhookFormat, WebhookTable};
use crate::secret::{Origin, Secret};
use crate::source::Source;

const SMTP_URL: &str = "a URL like \"smtps://user:password@mail.example.com\", with any password percent-encoded,";

pub struct Email {
    /// The URL itself, or the secret that holds it.
    server: Result<String, Secret>,
    from: String,
    place: crate::error::Place,
}

pub struct Webhook {
    pub tenant: String,
    pub events: BTreeSet<State>,
    pub format: WebhookFormat,
    /// The address itself, or the secret that holds it.
    address: Result<Endpoint, Secret>,
    secret: Option<Secret>,
}

impl Email {
    pub(crate) fn read(table: &EmailTable, source: &Source) -> Result<Self, ConfigError> {
        let at = |key| source.at(&["email", key]);
        if !Mailer::is_address(&table.from) {
            return Err(at("from").error("it is not an email address", "write it like \"Keyturn <gate@example.com>\""));
        }
        let server = match (&table.smtp, &table.smtp_env) {
            (Some(url), None) => Ok(url.clone()),
            (None, Some(name)) => Err(Secret { origin: Origin::Variable(name.clone()), place: at("smtp_env") }),
            _ => return Err(at("smtp_env").error("email needs one server", "give either `smtp` or `smtp_env`")),
        };
        let email = Self { server, from: table.from.clone(), place: at("smtp") };
        if email.server.is_ok() {
            email.mailer()?;
        }
        Ok(email)
    }

    pub fn mailer(&self) -> Result<Mailer, ConfigError> {
        match &self.server {
            Err(secret) => secret.read(SMTP_URL, |url| Mailer::new(url, &self.from)),
            Ok(url) => Mailer::new(url, &self.from).ok_or_else(|| {
                self.place.clone().error("it is not a mail server's URL", format!("put {SMTP_URL} here"))
            }),
        }
    }
}

impl Webhook {
    pub fn sender(&self) -> Result<WebhookSender, ConfigError> {
        let from_variable =
            |secret: &Secret| secret.read("an http or https URL with no password", |url| Endpoint::new(url).ok());
        let endpoint = self.address.as_ref().cloned().or_else(from_variable)?;
        let expected = "`whsec_` and a secret of 24 bytes or more in base64, as `openssl rand -base64 32` prints it,";
        let secret = self.secret.as_ref().map(|secret| secret.read(expected, WebhookSecret::new)).transpose()?;
        Ok(WebhookSender::new(endpoint, secret))
    }
}

pub fn webhooks(file: &File, directory: &Directory, source: &Source) -> Result<BTreeMap<String, Webhook>, ConfigError> {
    let read = |(name, table): (&String, &WebhookTable)| {
        let at = |key| source.at(&["webhooks", name, key]);
        source.check_name(&["webhooks", name], name)?;
        if !directory.tenants().contains(table.tenant.as_str()) {
            let help = suggest(&table.tenant, directory.tenants());
            return Err(at("tenant").error(format!("nobody is in the tenant `{}`", table.tenant), help));
        }
        if table.events.is_empty() {
            return Err(at("events").error("it would announce nothing", "list states, such as \"in_doubt\""));
        }
        if table.secret_env.is_none() && table.format == WebhookFormat::Json {
            return Err(at("secret_env").error("its receiver could not check who sends it", "add `secret_env = …`"));
        }
        let address = match (&table.url, &table.url_env) {
            (Some(url), None) => Ok(Endpoint::new(url)
                .map_err(|cause| at("url").error(cause, "write it like \"https://example.com/hook\""))?),
            (None, Some(name)) => Err(Secret { origin: Origin::Variable(name.clone()), place: at("url_env") }),
            _ => return Err(at("url_env").error("a webhook needs one address", "give either `url` or `url_env`")),
        };
        let webhook = Webhook {
            tenant: table.tenant.clone(),
            events: table.events.clone(),
            format: table.format,
            address,
            secret: table
                .secret_env
                .clone()
                .map(|name| Secret { origin: Origin::Variable(name), place: at("secret_env") }),
        };
        Ok((name.clone(), webhook))
    };
    file.webhooks.iter().map(read).collect()
}
