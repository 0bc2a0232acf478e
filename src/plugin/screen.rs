//! What is printed: wrapped and coloured on a terminal, and plain lines anywhere else.

use std::io::Write;

use anyhow::Result;
use console::{Style, Term};
use jiff::SignedDuration;
use serde::Serialize;
use serde_json::{Value, json};
use textwrap::{Options, WordSplitter};

use super::args::Format;
use super::hints::Hints;
use crate::text::harmless;

/// Longer lines are hard to read, however wide the terminal.
const WIDEST_PROSE: usize = 100;
const LABEL_WIDTH: usize = 10;

#[derive(Clone, Default)]
pub struct Screen {
    pub format: Option<Format>,
    pub hints: Hints,
}

#[derive(Clone, Copy)]
pub struct Tone(&'static Style);

impl Tone {
    pub const PLAIN: Self = Self(&Style::new());
    pub const STRONG: Self = Self(&Style::new().bold());
    pub const FAINT: Self = Self(&Style::new().dim());
    pub const GOOD: Self = Self(&Style::new().green());
    pub const BUSY: Self = Self(&Style::new().cyan());
    pub const WARNING: Self = Self(&Style::new().yellow());
    pub const BAD: Self = Self(&Style::new().red());
}

impl Screen {
    pub fn is_machine_readable(&self) -> bool {
        self.format.is_some_and(|format| format != Format::Wide)
    }

    /// Where the text for people goes: standard error, if standard output is for a program.
    pub fn term(&self) -> Term {
        if self.is_machine_readable() { Term::stderr() } else { Term::stdout() }
    }

    /// `None` unless this is a terminal.
    pub fn width(&self) -> Option<usize> {
        self.term().is_term().then(|| self.term().size().1.into())
    }

    pub fn paint(&self, tone: Tone, text: &str) -> String {
        let style = if self.is_machine_readable() { tone.0.clone().for_stderr() } else { tone.0.clone() };
        style.apply_to(harmless(text)).to_string()
    }

    /// A sign on a terminal, and elsewhere a word that a script can match.
    pub fn sign(&self, tone: Tone, sign: &str, word: &str) -> String {
        if self.term().is_term() { self.paint(tone, sign) } else { format!("{word:<7}") }
    }

    /// Prints text that is laid out already. A reader that has gone away, as `head` does, is no error.
    pub fn show(&self, text: &str) {
        let _ = self.term().write_line(text);
    }

    pub fn say(&self, text: &str) {
        self.show(&self.paragraph("", text));
    }

    /// Escapes and wraps the text. `lead`, such as a label, goes before the first line, and the others are indented.
    pub fn paragraph(&self, lead: &str, text: &str) -> String {
        paragraph(self.width(), lead, text)
    }

    /// A label, and beside it one paragraph for each text.
    pub fn field(&self, label: &str, tone: Tone, texts: impl IntoIterator<Item = impl AsRef<str>>) {
        let mut label = label;
        for text in texts {
            let lead = format!("  {}", self.paint(tone, &format!("{:LABEL_WIDTH$}", std::mem::take(&mut label))));
            self.show(&self.paragraph(&lead, text.as_ref()));
        }
    }

    /// Prints a value as `-o` says. `names` is for `-o name`.
    pub fn emit(&self, value: &impl Serialize, names: impl IntoIterator<Item = String>) -> Result<()> {
        let text = match self.format {
            Some(Format::Yaml) => serde_saphyr::to_string(value)?,
            Some(Format::Name) => names.into_iter().map(|name| name + "\n").collect(),
            _ => serde_json::to_string_pretty(value)? + "\n",
        };
        let _ = std::io::stdout().write_all(text.as_bytes());
        Ok(())
    }

    /// As in `kubectl get`, one name gives one object, and anything else a List.
    pub fn emit_objects(&self, mut items: Vec<Value>, is_list: bool) -> Result<()> {
        for metadata in items.iter_mut().filter_map(|item| item["metadata"].as_object_mut()) {
            metadata.remove("managedFields");
        }
        let name = |item: &Value| {
            let [kind, api_version, name] = [&item["kind"], &item["apiVersion"], &item["metadata"]["name"]]
                .map(|it| it.as_str().unwrap_or_default());
            format!("{}.{}/{name}", kind.to_lowercase(), api_version.split('/').next().unwrap_or_default())
        };
        match &items[..] {
            [item] if !is_list => self.emit(item, [name(item)]),
            _ => self.emit(&json!({"apiVersion": "v1", "kind": "List", "items": items}), items.iter().map(name)),
        }
    }
}

/// An error, a warning or a note, on standard error. Lines after the first keep their indent.
pub fn print_notice(label: &str, text: &str) {
    let term = Term::stderr();
    let width = term.is_term().then(|| term.size().1.into());
    let style = Style::new().for_stderr().bold();
    let style = if label == "error" { style.red() } else { style.yellow() };
    let mut lead = format!("{} ", style.apply_to(format!("{label}:")));
    for line in text.lines() {
        let words = line.trim_start();
        lead.push_str(&line[..line.len() - words.len()]);
        let _ = term.write_line(&paragraph(width, &std::mem::take(&mut lead), words));
    }
}

fn paragraph(width: Option<usize>, lead: &str, text: &str) -> String {
    let text = harmless(text);
    let Some(width) = width.map(|width| width.min(WIDEST_PROSE)) else { return format!("{lead}{text}") };
    let indent = " ".repeat(console::measure_text_width(lead));
    let room = width.saturating_sub(indent.len()).max(20);
    // A command that would be split gets a line of its own, to be copied whole.
    let (prose, command) = match text.rfind(": kubectl ").filter(|_| text.len() > room) {
        Some(colon) => (&text[..=colon], Some(&text[colon + 2..])),
        None => (text.as_str(), None),
    };
    let options = Options::new(room).break_words(false).word_splitter(WordSplitter::NoHyphenation);
    let mut lines = textwrap::wrap(prose, options);
    lines.extend(command.map(Into::into));
    format!("{lead}{}", lines.join(&format!("\n{indent}")))
}

/// A duration in its two largest units, as kubectl shows an age.
pub fn short_duration(duration: SignedDuration) -> String {
    let seconds = duration.as_secs().max(0);
    let mut units =
        [(86400, 'd'), (3600, 'h'), (60, 'm'), (1, 's')].into_iter().skip_while(|(size, _)| seconds < *size);
    let Some((large, unit)) = units.next() else { return "0s".to_owned() };
    let rest = units.next().map(|(small, unit)| (seconds % large / small, unit)).filter(|(count, _)| *count > 0);
    format!("{}{unit}{}", seconds / large, rest.map_or(String::new(), |(count, unit)| format!("{count}{unit}")))
}

/// " (Node worker-1)", to follow a Machine's name. `None` if it has no Node.
pub fn node_suffix(node: Option<&str>) -> String {
    node.map_or(String::new(), |node| format!(" (Node {node})"))
}

/// "1 Machine", "2 Machines".
pub fn count(number: usize, thing: &str) -> String {
    format!("{number} {thing}{}", if number == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reason_cannot_steer_the_terminal() {
        assert_eq!(paragraph(None, "", "a\n\x1b[2J\u{202e}é"), r"a \u{1b}[2J\u{202e}é");
        assert_eq!(paragraph(None, "", "a\u{2028}b\u{61c}"), r"a b\u{61c}");
        assert_eq!(Screen::default().paint(Tone::PLAIN, "a\r\x1b[2J"), r"a \u{1b}[2J");
    }

    #[test]
    fn names_and_commands_are_never_split() {
        let text = "Waits for Machine md-0-x7k2p-9fz4q. To stop: kubectl refresh cancel md-0-x7k2p-abcde";
        let wrapped = "> Waits for Machine\n  md-0-x7k2p-9fz4q. To stop:\n  kubectl refresh cancel md-0-x7k2p-abcde";
        assert_eq!(paragraph(Some(30), "> ", text), wrapped);
    }

    #[test]
    fn a_duration_shows_two_units_and_is_never_negative() {
        let shown = [-3, 59, 60, 61, 3725, 90_000].map(|seconds| short_duration(SignedDuration::from_secs(seconds)));
        assert_eq!(shown, ["0s", "59s", "1m", "1m1s", "1h2m", "1d1h"]);
    }
}
