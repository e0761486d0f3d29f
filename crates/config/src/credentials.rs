use keyturn_tools::Credential;

use crate::error::ConfigError;
use crate::file::{CredentialTable, File};
use crate::secret::{Origin, Secret};
use crate::source::Source;

pub struct CredentialSource {
    pub name: String,
    secret: Secret,
    header: String,
    prefix: String,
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
        let (origin, place) = match (&table.env, &table.file) {
            (Some(variable), None) => (Origin::Variable(variable.clone()), at("env")),
            (None, Some(path)) => (Origin::File(source.resolve(path)), at("file")),
            _ => return Err(at("file").error("a credential needs one source", "give it either `env` or `file`")),
        };
        if !Credential::is_header_name(&table.header) {
            return Err(at("header").error("a credential cannot go into this header", "write it like \"X-Api-Key\""));
        }
        Ok(CredentialSource {
            name: name.clone(),
            secret: Secret { origin, place },
            header: table.header.clone(),
            prefix: table.prefix().to_owned(),
        })
    };
    file.credentials.iter().map(read_one).collect()
}

impl CredentialSource {
    pub fn read(&self) -> Result<Credential, ConfigError> {
        let expected = format!("the secret of `{}`, on one line,", self.name);
        self.secret.read(&expected, |secret| Credential::new(&self.header, &self.prefix, secret))
    }
}
