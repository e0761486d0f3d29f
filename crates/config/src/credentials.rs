use keyturn_tools::{AwsSigner, AwsSpec, Credential, Endpoint, OAuthClient, OAuthSpec};

use crate::error::ConfigError;
use crate::file::{CredentialTable, File};
use crate::secret::{Origin, Secret};
use crate::source::Source;

pub struct CredentialSource {
    pub name: String,
    secret: Secret,
    header: String,
    prefix: String,
    oauth: Option<OAuthSpec>,
    aws: Option<AwsSpec>,
}

impl CredentialTable {
    pub fn prefix(&self) -> &str {
        self.prefix.as_deref().unwrap_or(if self.header.eq_ignore_ascii_case("authorization") { "Bearer " } else { "" })
    }
}

pub fn read(file: &File, source: &Source) -> Result<Vec<CredentialSource>, ConfigError> {
    let read_one = |(name, table): (&String, &CredentialTable)| {
        let at = |key| source.at(&["credentials", name, key]);
        source.check_name(&["credentials", name], name)?;
        let at_oauth = |key| source.at(&["credentials", name, "oauth", key]);
        let (origin, place) = match (&table.env, &table.file, &table.oauth, &table.aws) {
            (Some(variable), None, None, None) => (Origin::Variable(variable.clone()), at("env")),
            (None, Some(path), None, None) => (Origin::File(source.resolve(path)), at("file")),
            (None, None, None, Some(_)) => (Origin::Variable("AWS_SECRET_ACCESS_KEY".to_owned()), at("aws")),
            (None, None, Some(oauth), None) => {
                Endpoint::new(&oauth.token_url).map_err(|cause| {
                    at_oauth("token_url").error(cause, "write it like \"https://example.com/oauth/token\"")
                })?;
                (Origin::Variable(oauth.secret_env.clone()), at_oauth("secret_env"))
            }
            _ => {
                return Err(at("file")
                    .error("a credential needs one source", "give it one of `env`, `file`, `oauth` and `aws`"));
            }
        };
        if !Credential::is_header_name(&table.header) {
            return Err(at("header").error("a credential cannot go into this header", "write it like \"X-Api-Key\""));
        }
        Ok(CredentialSource {
            name: name.clone(),
            secret: Secret { origin, place },
            header: table.header.clone(),
            prefix: table.prefix().to_owned(),
            oauth: table.oauth.clone(),
            aws: table.aws.clone(),
        })
    };
    file.credentials.iter().map(read_one).collect()
}

impl CredentialSource {
    pub fn read(&self) -> Result<Credential, ConfigError> {
        let expected = format!("the secret of `{}`, on one line,", self.name);
        if let Some(spec) = &self.aws {
            let read = |name: &str, expected| {
                let secret = Secret { origin: Origin::Variable(name.to_owned()), place: self.secret.place.clone() };
                secret.read(expected, |text| Some(text.to_owned()))
            };
            let (key_id, session) = (read("AWS_ACCESS_KEY_ID", "the key's id")?, read("AWS_SESSION_TOKEN", "").ok());
            return self.secret.read(&expected, |secret| {
                Some(Credential::Aws(AwsSigner::new(spec.clone(), &key_id, secret, session)))
            });
        }
        self.secret.read(&expected, |secret| match &self.oauth {
            Some(spec) => Some(Credential::OAuth(OAuthClient::new(spec, secret, &self.header, &self.prefix)?.into())),
            None => Credential::new(&self.header, &self.prefix, secret),
        })
    }
}
