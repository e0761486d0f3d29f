//! What is still under way on this node, and whether it has been told to stop.

use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

#[derive(Default)]
pub(crate) struct Lifecycle {
    /// Commits and effects, which outlive the requests that start them, and the background loops.
    pub tasks: TaskTracker,
    pub stopping: CancellationToken,
}
