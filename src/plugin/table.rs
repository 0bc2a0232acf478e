//! A table in kubectl's style, which leaves out its less important columns on a narrow terminal.

use console::measure_text_width;

use super::screen::{Screen, Tone};
use crate::text::harmless;

const GAP: usize = 3;

pub struct Column {
    pub title: &'static str,
    pub cells: Vec<(Tone, String)>,
    /// Whether it may be left out. Those further right go first.
    pub is_optional: bool,
}

impl Column {
    fn width(&self) -> usize {
        self.cells.iter().map(|(_, text)| measure_text_width(text)).fold(self.title.len(), usize::max)
    }
}

pub fn render(screen: &Screen, mut columns: Vec<Column>) -> String {
    for column in &mut columns {
        // An empty cell would shift the fields for `awk`.
        column.cells.iter_mut().for_each(|(_, text)| *text = if text.is_empty() { "-".into() } else { harmless(text) });
        column.cells.insert(0, (Tone::STRONG, column.title.to_owned()));
    }
    fit(&mut columns, screen.width().unwrap_or(usize::MAX));
    let mut lines = vec![String::new(); columns.first().map_or(0, |column| column.cells.len())];
    for column in &columns {
        let width = column.width() + GAP;
        for (line, (tone, text)) in lines.iter_mut().zip(&column.cells) {
            line.push_str(&screen.paint(*tone, text));
            line.push_str(&" ".repeat(width - measure_text_width(text)));
        }
    }
    lines.iter().map(|line| line.trim_end()).collect::<Vec<_>>().join("\n")
}

fn fit(columns: &mut Vec<Column>, room: usize) {
    while columns.iter().map(|column| column.width() + GAP).sum::<usize>().saturating_sub(GAP) > room
        && let Some(last) = columns.iter().rposition(|column| column.is_optional)
    {
        columns.remove(last);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_optional_columns_give_way_and_only_as_many_as_must() {
        let kept = |room| {
            let column =
                |(title, is_optional)| Column { title, cells: vec![(Tone::PLAIN, "x".repeat(10))], is_optional };
            let mut columns = [("A", false), ("B", true), ("C", true), ("D", false)].map(column).into();
            fit(&mut columns, room);
            columns.iter().map(|column| column.title).collect::<String>()
        };
        assert_eq!([kept(49), kept(48), kept(5)], ["ABCD", "ABD", "AD"]);
    }
}
