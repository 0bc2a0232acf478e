//! A label selector in kubectl's syntax, for a field that stores one. kube can print that syntax, but not read it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Expression, Selector};

use crate::text::quoted;

const MAX_NAME_CHARS: usize = 63;
const MAX_PREFIX_CHARS: usize = 253;
const FORMS: &str = "key=value, key!=value, 'key in (a,b)', 'key notin (a,b)', key or '!key'";

pub fn parse(text: &str) -> Result<LabelSelector> {
    ensure!(!text.trim().is_empty(), "it is empty, and would select everything");
    let mut depth = 0;
    let is_separator = |c: char| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        c == ',' && depth == 0
    };
    let terms = text.split(is_separator).map(|term| expression(term.trim())).collect::<Result<Vec<_>>>()?;
    // `matchLabels` has one value for a key, so the second would silently take the place of the first.
    let mut required = BTreeMap::new();
    for term in &terms {
        if let Expression::Equal(key, value) = term
            && let Some(other) = required.insert(key, value).filter(|other| *other != value)
        {
            bail!("no object has both {key}={other} and {key}={value}. For either: '{key} in ({other},{value})'");
        }
    }
    Ok(Selector::from_iter(terms).into())
}

fn expression(term: &str) -> Result<Expression> {
    if let Some(absent) = term.strip_prefix('!') {
        return Ok(Expression::DoesNotExist(key(absent.trim_start())?));
    }
    let (name, rest) =
        term.split_at(term.find(|c: char| c.is_whitespace() || "=!<>(".contains(c)).unwrap_or(term.len()));
    let rest = rest.trim_start();
    let set = |operator| rest.strip_prefix(operator)?.trim_start().strip_prefix('(')?.strip_suffix(')');
    let values = |list: &str| list.split(',').map(value).collect::<Result<BTreeSet<_>>>();
    Ok(if rest.is_empty() && !name.is_empty() {
        Expression::Exists(key(name)?)
    } else if let Some(unwanted) = rest.strip_prefix("!=") {
        Expression::NotEqual(key(name)?, value(unwanted)?)
    } else if let Some(wanted) = rest.strip_prefix("==").or(rest.strip_prefix('=')) {
        Expression::Equal(key(name)?, value(wanted)?)
    } else if let Some(list) = set("in") {
        Expression::In(key(name)?, values(list)?)
    } else if let Some(list) = set("notin") {
        Expression::NotIn(key(name)?, values(list)?)
    } else {
        bail!("{} is none of {FORMS}", quoted(term))
    })
}

fn key(text: &str) -> Result<String> {
    let (prefix, name) = text.split_once('/').map_or((None, text), |(prefix, name)| (Some(prefix), name));
    let is_domain = |it: &str| it.len() <= MAX_PREFIX_CHARS && it.split('.').all(|part| is_word(part, "-"));
    ensure!(
        prefix.is_none_or(|it| is_domain(it) && it == it.to_ascii_lowercase()) && is_name(name),
        "{} is no label's key. Write one like host or example.com/host, in one of {FORMS}",
        quoted(text)
    );
    Ok(text.to_owned())
}

fn value(text: &str) -> Result<String> {
    let text = text.trim();
    ensure!(
        text.is_empty() || is_name(text),
        "{} is no label's value, which has up to {MAX_NAME_CHARS} letters, digits, '-', '_' and '.'. Put a comma \
         between two terms",
        quoted(text)
    );
    Ok(text.to_owned())
}

fn is_name(text: &str) -> bool {
    text.len() <= MAX_NAME_CHARS && is_word(text, "-_.")
}

/// Letters and digits, with these signs only between them.
fn is_word(text: &str, signs: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(is_plain) && text.ends_with(is_plain) && text.chars().all(|c| is_plain(c) || signs.contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_that_kubectl_takes_keeps_its_meaning() {
        let cases = [
            ("host=esx-7", "host=esx-7"),
            (" example.com/Host == a \r\n", "example.com/Host=a"),
            ("a=,b!=x", "a=,b notin (x)"),
            ("a in (y, x),b notin(z) , c,! d", "a in (x,y),b notin (z),c,!d"),
            ("in in (in)", "in in (in)"),
        ];
        for (typed, meant) in cases {
            assert_eq!(Selector::try_from(parse(typed).unwrap()).unwrap().to_string(), meant);
        }
    }

    #[test]
    fn what_would_match_other_objects_than_were_meant_is_refused() {
        let cases = [
            (" ", "select everything"),
            ("host=a,host=b", "'host in (a,b)'"),
            ("host=a rack=b", "comma between"),
            ("host=a;rack=b", "comma between"),
            ("host: a", "none of key=value"),
            ("host:a", "no label's key"),
            ("host=a,", "none of"),
            ("=a", "no label's key"),
            ("host in (a", "none of"),
            ("cpus>4", "none of"),
            ("host=\u{1b}[2J", r#""\u{1b}[2J" is no label's value"#),
        ];
        for (typed, words) in cases {
            let error = parse(typed).unwrap_err().to_string();
            assert!(error.contains(words), "{typed}: {error}");
        }
    }
}
