//! One config and its secrets, as a request or a step sees them from start to end.

use std::sync::Arc;

use keyturn_tools::Credential;

use crate::error::ConfigError;
use crate::{Config, Secrets};

/// A config with its secrets, ready to call tools.
pub struct ConfigSnapshot {
    pub config: Arc<Config>,
    pub secrets: Secrets,
}

impl ConfigSnapshot {
    pub fn credential(&self, name: Option<&String>) -> Option<&Arc<Credential>> {
        self.secrets.credentials.get(name?)
    }

    pub fn new(config: Config) -> Result<Arc<Self>, ConfigError> {
        Ok(Arc::new(Self { secrets: config.read_secrets()?, config: Arc::new(config) }))
    }
}
