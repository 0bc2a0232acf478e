//! The little Markdown that the generated pages need.

use std::fmt::Display;

/// Blocks, each after a blank line.
#[derive(Default)]
pub struct Page(Vec<String>);

impl Page {
    pub fn block(&mut self, text: impl Into<String>) {
        self.0.push(text.into());
    }

    pub fn table<const N: usize>(&mut self, header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) {
        let mut lines = vec![line(&header.map(str::to_owned)), format!("|{}", "---|".repeat(N))];
        lines.extend(rows.into_iter().map(|row| line(&row)));
        self.block(lines.join("\n"));
    }

    pub fn text(&self) -> String {
        self.0.join("\n\n") + "\n"
    }
}

fn line(cells: &[String]) -> String {
    let cells: Vec<String> = cells.iter().map(|cell| cell.replace('\n', " ").replace('|', r"\|")).collect();
    format!("| {} |", cells.join(" | "))
}

/// "`a`, `b`".
pub fn code(words: impl IntoIterator<Item = impl Display>) -> String {
    words.into_iter().map(|word| format!("`{word}`")).collect::<Vec<_>>().join(", ")
}
