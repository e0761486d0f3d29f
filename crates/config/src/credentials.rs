use std::path::PathBuf;

use keyturn_core::text::without_bom;
use keyturn_tools::Credential;

use crate::error::{ConfigError, Place};
use crate::file::{CredentialTable, File};
use crate::source::Source;

/// Where a secret is to be found.
pub struct CredentialSource {
    pub name: String,
    origin: Origin,
    header: String,
    prefix: String,
    place: Place,
}

enum Origin {
    Variable(String),
    File(PathBuf),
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
            origin,
            header: table.header.clone(),
            prefix: table.prefix().to_owned(),
            place,
        })
    };
    file.credentials.iter().map(read_one).collect()
}

impl CredentialSource {
    pub fn read(&self) -> Result<Credential, ConfigError> {
        let (what, secret) = match &self.origin {
            Origin::Variable(name) => (format!("the variable {name}"), std::env::var(name).ok()),
            Origin::File(path) => (format!("the file {}", path.display()), std::fs::read_to_string(path).ok()),
        };
        let fail = |problem: &str| {
            self.place
                .clone()
                .error(format!("{what} {problem}"), format!("put the secret of `{}` there, on one line", self.name))
        };
        let secret = secret.as_deref().map(|secret| without_bom(secret).trim()).filter(|secret| !secret.is_empty());
        let secret = secret.ok_or_else(|| fail("is missing, unreadable or empty"))?;
        Credential::new(&self.header, &self.prefix, secret).ok_or_else(|| fail("holds what a header cannot carry"))
    }
}
