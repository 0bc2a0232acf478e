//! The little Markdown that the generated pages need.

use std::fmt::Display;

/// A blank line and then the table. Nothing, if there are no rows.
pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let line = |row: [String; N]| row.map(|cell| cell.replace('\n', " ").replace('|', r"\|")).join(" | ");
    let body: String = rows.into_iter().map(|row| format!("| {} |\n", line(row))).collect();
    if body.is_empty() { body } else { format!("\n| {} |\n|{}\n{body}", header.join(" | "), "---|".repeat(N)) }
}

/// "`a`, `b`".
pub fn code(words: impl IntoIterator<Item = impl Display>) -> String {
    words.into_iter().map(|word| format!("`{word}`")).collect::<Vec<_>>().join(", ")
}
