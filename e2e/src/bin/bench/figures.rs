//! Medians with their spread, and tables of them.

use std::fmt;
use std::time::Duration;

pub fn milliseconds(span: Duration) -> f64 {
    span.as_secs_f64() * 1000.0
}

/// Repeated measurements of one thing, in ascending order.
pub struct Samples(Vec<f64>);

impl FromIterator<f64> for Samples {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        let mut values = Vec::from_iter(values);
        values.sort_by(f64::total_cmp);
        Self(values)
    }
}

impl Samples {
    pub fn of<T>(runs: &[T], figure: impl Fn(&T) -> f64) -> Self {
        runs.iter().map(figure).collect()
    }

    /// By nearest rank, so it is always a value that was measured.
    pub fn percentile(&self, percent: usize) -> f64 {
        let rank = (self.0.len() * percent).div_ceil(100);
        self.0.get(rank.saturating_sub(1)).copied().unwrap_or(f64::NAN)
    }

    pub fn median(&self) -> f64 {
        self.percentile(50)
    }
}

/// `median (least–most)`, or one figure if they are all the same.
impl fmt::Display for Samples {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = f.precision().unwrap_or_default();
        let [least, median, most] = [0, 50, 100].map(|percent| format!("{:.digits$}", self.percentile(percent)));
        if least == most { f.write_str(&median) } else { write!(f, "{median} ({least}–{most})") }
    }
}

/// Prints as Markdown, and as nothing if it has no rows.
pub struct Table<const COLUMNS: usize> {
    title: String,
    head: [&'static str; COLUMNS],
    rows: Vec<[String; COLUMNS]>,
}

impl<const COLUMNS: usize> Table<COLUMNS> {
    pub fn new(title: impl Into<String>, head: [&'static str; COLUMNS]) -> Self {
        Self { title: title.into(), head, rows: Vec::new() }
    }

    pub fn add(&mut self, row: [String; COLUMNS]) {
        self.rows.push(row);
    }
}

impl<const COLUMNS: usize> fmt::Display for Table<COLUMNS> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.rows.is_empty() {
            return Ok(());
        }
        writeln!(f, "\n## {}\n\n| {} |\n|{}", self.title, self.head.join(" | "), "---|".repeat(COLUMNS))?;
        self.rows.iter().try_for_each(|row| writeln!(f, "| {} |", row.join(" | ")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_slow_sample_in_fifty_shows_in_the_99th_percentile_and_not_in_the_median() {
        let samples: Samples = [900.0].into_iter().chain((1..50).map(f64::from)).collect();
        assert_eq!((samples.median(), samples.percentile(99)), (25.0, 900.0));
        assert_eq!(format!("{samples:.1}"), "25.0 (1.0–900.0)");
    }
}
