//! Any number of rows for one table. SQLite takes them one at a time. PostgreSQL takes each column as an array, so that
//! one prepared statement serves every number of rows, and several tables share a round trip.

use std::fmt::Write;

use super::statement::{Parameter, Statement};

pub struct Insert {
    /// The table, and its columns in brackets.
    into: &'static str,
    /// One row's expressions, with a `?` for each value.
    row: &'static str,
    on_conflict: &'static str,
    pub(super) width: usize,
    /// Row after row.
    pub(super) values: Vec<Parameter>,
}

impl Insert {
    pub fn new<const WIDTH: usize>(
        into: &'static str,
        row: &'static str,
        rows: impl IntoIterator<Item = [Parameter; WIDTH]>,
    ) -> Self {
        Self { into, row, on_conflict: "", width: WIDTH, values: rows.into_iter().flatten().collect() }
    }

    /// No two of its rows may have the same key.
    pub fn on_conflict(self, clause: &'static str) -> Self {
        Self { on_conflict: clause, ..self }
    }

    pub(super) fn text_for_a_row(&self) -> String {
        ["INSERT INTO ", self.into, " VALUES (", self.row, ") ", self.on_conflict].concat()
    }

    /// It takes an array for each column of each. None of them sees another's rows.
    pub(super) fn statement_for_arrays(all: &[Self]) -> Statement {
        let mut text = String::new();
        for (index, insert) in all.iter().enumerate() {
            let one = insert.text_for_arrays();
            let _ = match index {
                _ if index + 1 == all.len() => write!(text, "{one}"),
                0 => write!(text, "WITH insert0 AS ({one}) "),
                _ => write!(text, ", insert{index} AS ({one}) "),
            };
        }
        Statement { text, parameters: Vec::new() }
    }

    fn text_for_arrays(&self) -> String {
        let (mut row, mut names, mut arrays) = (String::new(), String::new(), String::new());
        let mut pieces = self.row.split('?');
        row.extend(pieces.next());
        for (index, piece) in pieces.enumerate() {
            let comma = if index > 0 { ", " } else { "" };
            let _ = write!(row, "value{index}{piece}");
            let _ = write!(names, "{comma}value{index}");
            let _ = write!(arrays, "{comma}?");
        }
        format!("INSERT INTO {} SELECT {row} FROM unnest({arrays}) AS given ({names}) {}", self.into, self.on_conflict)
    }
}
