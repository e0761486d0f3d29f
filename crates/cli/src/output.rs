//! Printing. An agent's text cannot steer the terminal, and a closed pipe is no error.

use std::io::Write;

use keyturn_base::text::reveal;

/// A line of the command's result, on standard output.
macro_rules! say {
    ($($format:tt)*) => { $crate::output::write_line(std::io::stdout(), &format!($($format)*)) };
}

/// A line for the person at the terminal, on standard error.
macro_rules! note {
    ($($format:tt)*) => { $crate::output::write_line(std::io::stderr(), &format!($($format)*)) };
}

pub fn write_line(mut stream: impl Write, text: &str) {
    let _ = writeln!(stream, "{}", reveal(text));
}

/// For `--json`, which must stay exact.
pub fn json(text: impl std::fmt::Display) {
    let _ = writeln!(std::io::stdout(), "{text}");
}

/// Pads every column but the last.
pub fn table<const N: usize>(heading: [&str; N], rows: impl IntoIterator<Item = [String; N]>) {
    let rows: Vec<_> = [heading.map(str::to_owned)].into_iter().chain(rows).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(width);
    for row in &rows {
        let cells: Vec<_> = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        say!("{}", cells.join("  ").trim_end());
    }
}
