//! Why a gate did not start, or did not take up a config.

use keyturn_config::ConfigError;

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error("{0}")]
    Refused(String),
    /// The database is only being looked at, and a gate has yet to set it up or migrate it.
    #[error("{0}")]
    Unprepared(String),
}
