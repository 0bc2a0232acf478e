//! Logs, as text or JSON, on standard error.

use std::io::{self, IsTerminal, Write};

use serde_json::Value;
use tracing::Dispatch;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::field::MakeExt;
use tracing_subscriber::fmt::format::debug_fn;
use tracing_subscriber::util::SubscriberInitExt;

use crate::text::{MAX_MESSAGE_CHARS, as_message, harmless, steers_display};

/// kube logs the errors that it also returns to us.
const DEFAULT_FILTER: &str = "info,kube_client=off,kube_runtime=off";

#[derive(Clone, Copy, Debug, Default, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

/// `RUST_LOG` sets the level.
pub fn start(format: Format) {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| DEFAULT_FILTER.into());
    let colour = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    logger(format, filter, colour, io::stderr).init();
}

fn logger<W: Write + 'static>(
    format: Format,
    filter: EnvFilter,
    colour: bool,
    output: impl Fn() -> W + Send + Sync + 'static,
) -> Dispatch {
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_target(false);
    match format {
        Format::Text => {
            // Any field may hold stored text, in which a line break would begin a forged entry.
            let fields =
                debug_fn(|line, field, value| match (field.name(), harmless(&as_message(format!("{value:?}")))) {
                    ("message", text) => write!(line, "{text}"),
                    (name, text) => write!(line, "{name}={text}"),
                });
            logs.with_ansi(colour).fmt_fields(fields.delimited(" ")).with_writer(output).into()
        }
        Format::Json => {
            logs.json().flatten_event(true).with_span_list(false).with_writer(move || EscapedJson(output())).into()
        }
    }
}

/// Escapes what JSON allows in a string but a terminal would obey, and cuts long fields. Each write is one whole entry.
struct EscapedJson<W>(W);

impl<W: Write> Write for EscapedJson<W> {
    fn write(&mut self, entry: &[u8]) -> io::Result<usize> {
        let escape = |c| if c != '\n' && steers_display(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() };
        let long = Some(entry).filter(|entry| entry.len() > MAX_MESSAGE_CHARS);
        let cut = long.and_then(|entry| serde_json::from_slice(entry).ok()).map(|entry| format!("{}\n", cut(entry)));
        let escaped: String = cut.map_or(String::from_utf8_lossy(entry), Into::into).chars().map(escape).collect();
        self.0.write_all(escaped.as_bytes()).map(|()| entry.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

fn cut(value: Value) -> Value {
    match value {
        Value::String(text) => as_message(text).into(),
        Value::Object(fields) => fields.into_iter().map(|(name, value)| (name, cut(value))).collect(),
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STORED: &str = "a\nINFO b\u{9b}\u{202e}";

    fn logged(format: Format, stored: &str) -> String {
        let (reader, writer) = io::pipe().unwrap();
        let logger = logger(format, "info".into(), false, move || writer.try_clone().unwrap());
        tracing::dispatcher::with_default(&logger, || {
            tracing::info_span!("pass", pool = %stored).in_scope(|| tracing::info!(error = %stored, "{stored}"));
        });
        drop(logger);
        io::read_to_string(reader).unwrap()
    }

    #[test]
    fn stored_text_cannot_forge_or_reorder_a_line() {
        let (text, json) = (logged(Format::Text, STORED), logged(Format::Json, STORED));
        for line in [&text, &json] {
            assert!(line.lines().count() == 1 && line.is_ascii(), "{line:?}");
        }
        assert!(text.ends_with("a INFO b\\u{9b}\\u{202e} error=a INFO b\\u{9b}\\u{202e}\n"), "{text}");
        assert_eq!(serde_json::from_str::<Value>(&json).unwrap()["message"], STORED);
    }

    #[test]
    fn no_field_of_an_entry_is_longer_than_its_limit() {
        for format in [Format::Text, Format::Json] {
            let line = logged(format, &"x".repeat(15_000));
            assert!(line.len() < 3 * 4096 + 200 && line.contains("x…"), "{format:?}: {}", line.len());
        }
    }
}
