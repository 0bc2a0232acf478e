//! Other people's text, made safe to put in a message.

use std::fmt::Display;

const MAX_QUOTED_CHARS: usize = 80;
const MAX_RELAYED_CHARS: usize = 600;
const MAX_LISTED: usize = 5;
/// For a whole message, and for each field of a log entry.
pub const MAX_MESSAGE_CHARS: usize = 4096;

/// At most `limit` characters, with an ellipsis if some were cut.
pub fn clipped(text: &str, limit: usize) -> String {
    if text.chars().nth(limit).is_none() {
        return text.to_owned();
    }
    text.chars().take(limit.saturating_sub(1)).chain(['…']).collect()
}

/// A message may hold names from a workload cluster, whose API server can make them as long as it likes.
pub fn as_message(text: String) -> String {
    if text.len() <= MAX_MESSAGE_CHARS { text } else { clipped(&text, MAX_MESSAGE_CHARS) }
}

/// What a user typed: short, in quotes, and with control characters escaped.
pub fn quoted(text: &str) -> String {
    format!("{:?}", clipped(text, MAX_QUOTED_CHARS))
}

/// Another program's message, as one line that ends like a sentence.
pub fn relayed(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !matches!(*word, "" | "*"));
    // Only the start is copied, since the text may be megabytes.
    let start: String =
        words.flat_map(|word| [' '].into_iter().chain(word.chars())).skip(1).take(MAX_RELAYED_CHARS + 1).collect();
    let line = clipped(&harmless(&start), MAX_RELAYED_CHARS);
    if line.is_empty() || line.ends_with(['.', '…']) { line } else { line + "." }
}

/// Text on one line, with nothing that a terminal would obey.
pub fn harmless(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\n' | '\r' | '\t' | '\u{2028}' | '\u{2029}' => line.push(' '),
            c if steers_display(c) => line.extend(c.escape_unicode()),
            c => line.push(c),
        }
    }
    line
}

/// Whether it is a control character, or breaks the line, or changes the direction of the text.
pub fn steers_display(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `a, b, c, d, e and 7 more`.
pub fn listed(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut items = items.into_iter();
    let shown = items.by_ref().take(MAX_LISTED).map(|item| item.to_string()).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// A short digest that is the same in every release, since it is stored. FNV-1a, which is not cryptographic.
pub fn digest(text: &str) -> String {
    let hash = text
        .bytes()
        .fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0000_0100_0000_01b3));
    format!("{hash:016x}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_users_text_cannot_steer_a_terminal() {
        assert_eq!(quoted("a\n\x1b[2Jb"), r#""a\n\u{1b}[2Jb""#);
        assert_eq!(relayed("Drain not completed:\n* Pod \x1bx"), "Drain not completed: Pod x.");
        assert_eq!(relayed("a\u{202e}b\u{200f}\u{2028}c"), r"a\u{202e}b\u{200f} c.");
    }

    #[test]
    fn long_text_is_cut_between_characters() {
        assert_eq!(clipped("ééééé", 3), "éé…");
        assert_eq!(clipped("ééé", 3), "ééé");
        assert_eq!(listed(1..=7), "1, 2, 3, 4, 5 and 2 more");
    }

    #[test]
    fn the_digest_is_the_published_fnv_1a() {
        assert_eq!(digest("foobar"), "85944171f73967e8");
    }

    #[test]
    fn no_message_is_longer_than_its_limit() {
        use crate::api::campaign_reason::CampaignReason;
        use crate::api::reason::Reason;
        let name = "é".repeat(100_000);
        for message in [Reason::Draining.note(&name).message, CampaignReason::Refreshing.note(&name).message] {
            assert_eq!(message.chars().count(), MAX_MESSAGE_CHARS);
        }
    }
}
