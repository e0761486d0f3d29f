//! How stored bytes are packed: each value is one zstd frame, made with the dictionary beside this file.
//!
//! The dictionary was trained on the states, records, documents and ledger events of the tests. It is part of stored
//! format 2, and can never change. `zstd -d -D dictionary` unpacks a value.

mod body;
mod frame;

pub use self::body::Body;
pub use self::frame::{Packing, pack, unpack};
