//! What every handler is given.

use std::sync::Arc;

use keyturn_config::PublicUrl;
use keyturn_engine::Gate;

pub(super) struct Doors {
    pub(crate) gate: Arc<Gate>,
    pub(crate) url: PublicUrl,
}

pub(super) type App = Arc<Doors>;
