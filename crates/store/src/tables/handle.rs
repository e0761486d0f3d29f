use std::sync::Arc;

use crate::db::Database;

/// Each table's file adds its own queries.
#[derive(Clone)]
pub struct Tables {
    pub(crate) database: Arc<Database>,
}
