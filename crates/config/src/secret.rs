//! Where a secret is to be found. It is read only by a gate that is about to use it.

use std::path::PathBuf;

use keyturn_base::text::without_bom;

use crate::error::{ConfigError, Place};

pub struct Secret {
    pub origin: Origin,
    pub place: Place,
}

pub enum Origin {
    Variable(String),
    File(PathBuf),
}

impl Secret {
    /// `parse` gives `None` for a text that is not `expected`. No error quotes the text.
    pub fn read<T>(&self, expected: &str, parse: impl FnOnce(&str) -> Option<T>) -> Result<T, ConfigError> {
        let (what, text) = match &self.origin {
            Origin::Variable(name) => (format!("the variable {name}"), std::env::var(name).ok()),
            Origin::File(path) => (format!("the file {}", path.display()), std::fs::read_to_string(path).ok()),
        };
        let fail =
            |problem: &str| self.place.clone().error(format!("{what} {problem}"), format!("put {expected} there"));
        let text = text.as_deref().map(|text| without_bom(text).trim()).filter(|text| !text.is_empty());
        parse(text.ok_or_else(|| fail("is missing, unreadable or empty"))?).ok_or_else(|| fail("cannot be used"))
    }
}
