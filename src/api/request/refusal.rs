//! The values that say no.

use super::is_among;

const OFF: &str = "false no off 0 never none disabled";
const NO: &str =
    "n n/a nope not dont null nil disable skip ignore keep hold wait stop pause paused cancel cancelled canceled";
/// The words that a refusal can have besides, as in `not yet` or `on hold for now`.
const PADDING: &str = "yet now today ever for on it this one do please thanks thank you needed required";
const ACTS: &str = "refresh replace delete remove drain touch";
/// How much of a value is looked at. No refusal is longer, though its explanation may be.
const MAX_CHARS: usize = 100;

/// Whether an annotation that protects something is switched on. `wait` and `not yet` leave it on.
pub fn is_on(value: &str) -> bool {
    !OFF.split(' ').any(|word| value.trim().eq_ignore_ascii_case(word))
}

/// Whether an annotation that puts something at risk asks for that. `not yet` does not, but `not ready` is a reason.
pub fn is_request(value: &str) -> bool {
    let start = value.trim().chars().take(MAX_CHARS).filter(|c| !matches!(c, '\'' | '’'));
    let text = String::from_iter(start).to_lowercase();
    let (all, first_clause) = (words(&text), words(text.split([',', ';', '(']).next().unwrap_or_default()));
    let is_explained = matches!(first_clause[..], ["no" | "not", ..]) && says_only_no(&first_clause);
    !(says_only_no(&all) || is_explained || forbids(&all))
}

/// With a digit in the text, a hyphen is part of a name, as in `n-0`.
fn words(text: &str) -> Vec<&str> {
    let may_be_names = text.contains(|c: char| c.is_ascii_digit());
    let pieces = text.split(|c: char| c.is_whitespace() || c == ',' || (matches!(c, '-' | '_') && !may_be_names));
    pieces.map(|it| it.trim_matches(['"', '“', '”', '.', '!', ':', ';'])).filter(|it| !it.is_empty()).collect()
}

fn says_only_no(words: &[&str]) -> bool {
    let says_no = |word: &&str| is_among(word, OFF) || is_among(word, NO);
    words.iter().any(says_no) && words.iter().all(|it| says_no(it) || is_among(it, PADDING) || is_among(it, ACTS))
}

/// `do not refresh`, whatever follows.
fn forbids(words: &[&str]) -> bool {
    let words = words.strip_prefix(&["please"]).unwrap_or(words);
    matches!(words, ["do", "not", act, ..] | ["dont" | "never", act, ..] if is_among(act, ACTS))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn seven_words_switch_anything_off() {
        for no in ["false", " FALSE ", "No", "off\n", "0", "never", "None", "disabled"] {
            assert!(!is_request(no) && !is_on(no), "{no:?}");
        }
        for yes in ["", "true", "bad NIC", "no link", "00", "0.0.0.0", "refresh now", "off, and will not boot"] {
            assert!(is_request(yes) && is_on(yes), "{yes:?}");
        }
    }

    #[test]
    fn a_refusal_in_other_words_asks_for_nothing_and_lifts_no_protection() {
        for refusal in ["not yet", "wait", "keep", "do not drain", "no, it runs the backup"] {
            assert!(!is_request(refusal) && is_on(refusal), "{refusal:?}");
        }
    }
}
