//! One `[tools.NAME]` table, while it is read.

use std::sync::Arc;

use keyturn_tools::mcp::Upstream;

use crate::file::{File, ToolTable};
use crate::source::Source;

pub struct Reader<'a> {
    pub name: &'a str,
    pub table: &'a ToolTable,
    pub file: &'a File,
    pub upstreams: &'a [Arc<Upstream>],
    pub source: &'a Source,
}
