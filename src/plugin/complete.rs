//! Shell completion, by kubectl's protocol for plugins.
//!
//! kubectl runs `kubectl_complete-refresh` with the words after `refresh`, the last being the one
//! to complete. It expects a candidate on each line, and then a colon and Cobra's directive.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::Path;

use clap::{Arg, Command, CommandFactory, FromArgMatches};
use k8s_openapi::api::core::v1::Namespace;

use super::Exit;
use super::args::{Cli, Globals};
use super::names::Noun;
use super::session::Session;
use super::{campaign, kept, pool_names};

const PROGRAM: &str = "kubectl_complete-refresh";
const SUBCOMMAND: &str = "__complete";
const FILE_NAMES: u8 = 0;
const NO_FILE_NAMES: u8 = 4;

pub fn print_script() -> Exit {
    println!("#!/bin/sh\nexec kubectl-refresh {SUBCOMMAND} \"$@\"");
    Exit::Done
}

/// `None` unless we are run for completion: by the script, or by a link of its name.
pub fn words_to_complete() -> Option<Vec<String>> {
    let mut words = std::env::args_os().map(|word| word.to_string_lossy().into_owned()).peekable();
    let is_link = words.next().is_some_and(|program| Path::new(&program).file_stem() == Some(PROGRAM.as_ref()));
    (is_link || words.next_if_eq(SUBCOMMAND).is_some()).then(|| words.collect())
}

pub async fn answer(words: &[String]) -> Exit {
    let (partial, before) = words.split_last().map_or(("", words), |(last, before)| (last.as_str(), before));
    // The line is unfinished, so clap is told to parse as much of it as it can.
    let mut root = Cli::command().no_binary_name(true).ignore_errors(true);
    let matches = root.try_get_matches_from_mut(before).unwrap_or_default();
    root.build();
    let typed = std::iter::successors(matches.subcommand(), |(_, inner)| inner.subcommand());
    let command = typed.fold(&root, |outer, (name, _)| outer.find_subcommand(name).unwrap_or(outer));
    let globals = Globals::from_arg_matches(&matches).unwrap_or_default();
    let names = matches.subcommand().and_then(|(_, matches)| matches.try_get_many::<String>("names").ok()?);
    let names: Vec<&String> = names.into_iter().flatten().collect();

    // The flag whose value is being typed. After `--flag=`, the shell's script puts the flag back.
    let takes_next_word = |flag: &&Arg| flag.get_action().takes_values() && !flag.is_require_equals_set();
    let (flag, partial) = match partial.split_once('=').filter(|_| partial.starts_with("--")) {
        Some((flag, value)) => (find_flag(command, flag), value),
        None => (before.last().and_then(|word| find_flag(command, word)).filter(takes_next_word), partial),
    };
    let described = |word: String, about: Option<_>| about.map_or(word.clone(), |about| format!("{word}\t{about}"));
    let candidates = match flag {
        Some(flag) => flag_values(&globals, flag).await.unwrap_or_default(),
        None if partial.starts_with('-') => (command.get_arguments().filter(|flag| !flag.is_hide_set()))
            .filter_map(|flag| Some(described(format!("--{}", flag.get_long()?), flag.get_help())))
            .collect(),
        None if matches.subcommand().is_some() && !command.has_subcommands() => {
            // `status` and `cancel` are verbs of `campaign` too.
            let verb = matches.subcommand_name().filter(|_| command.get_name() != "create").unwrap_or_default();
            object_names(&globals, verb, partial).await.unwrap_or_default()
        }
        None => command
            .get_subcommands()
            .filter(|sub| !sub.is_hide_set())
            .map(|sub| described(sub.get_name().into(), sub.get_about()))
            .collect(),
    };
    let fitting = candidates.iter().filter(|word| word.starts_with(partial) && !names.contains(word));
    let wants_file = flag.is_some_and(|flag| flag.get_id() == "kubeconfig");
    let lines: String = fitting.map(|candidate| format!("{candidate}\n")).collect();
    let _ = writeln!(std::io::stdout(), "{lines}:{}", if wants_file { FILE_NAMES } else { NO_FILE_NAMES });
    Exit::Done
}

fn find_flag<'a>(command: &'a Command, typed: &str) -> Option<&'a Arg> {
    command.get_arguments().find(|flag| match typed.strip_prefix("--") {
        Some(long) => flag.get_long() == Some(long),
        None => flag.get_short().is_some_and(|short| typed == format!("-{short}")),
    })
}

async fn flag_values(globals: &Globals, flag: &Arg) -> Option<Vec<String>> {
    Some(match flag.get_id().as_str() {
        "namespace" | "controller_namespace" => {
            let session = Session::open(globals).await.ok()?;
            let all: Vec<Namespace> = session.list_at("/api/v1/namespaces", None).await.ok()?;
            all.into_iter().filter_map(|namespace| namespace.metadata.name).collect()
        }
        "context" => globals.connection.read().ok()?.contexts.into_iter().map(|context| context.name).collect(),
        _ => flag.get_possible_values().iter().map(|value| value.get_name().to_owned()).collect(),
    })
}

pub(super) async fn object_names(globals: &Globals, command: &str, partial: &str) -> Option<Vec<String>> {
    let prefix = if campaign::is_meant(&[partial.to_owned()]) { "campaign/" } else { "" };
    if matches!(command, "campaign" | "pause" | "resume" | "approve") || !prefix.is_empty() {
        return campaign::names(&Session::open(globals).await.ok()?, prefix).await;
    }
    let (mut noun, mut pool_kind) = match command {
        "status" | "cancel" | "retry" => (Noun::Refresh, None),
        "discard" => (Noun::Machine, None),
        _ => Noun::of(command).ok()?,
    };
    let prefix =
        partial.split_once('/').map(|(prefix, _)| prefix).filter(|_| matches!(noun, Noun::Refresh | Noun::Pool));
    if let Some(prefix) = prefix {
        (noun, pool_kind) = Noun::of(&prefix.to_ascii_lowercase()).ok().filter(|(noun, _)| *noun == Noun::Pool)?;
    }
    let mut session = Session::open(globals).await.ok()?;
    session.load_only(noun.kinds(), &[]).await.ok()?;
    if command == "discard" {
        return Some(kept::all(&session).map(|machine| machine.name().to_owned()).collect());
    }
    let store = session.fleet.store;
    if noun == Noun::Pool {
        let with_prefix = |name: String| match prefix {
            Some(prefix) => (!name.contains('/')).then(|| format!("{prefix}/{name}")),
            None => Some(name),
        };
        let names: BTreeSet<String> = pool_names::spellings(&store, pool_kind).filter_map(with_prefix).collect();
        return Some(Vec::from_iter(names));
    }
    if noun != Noun::Refresh || command == "status" {
        return Some(noun.names(&store).into_iter().map(str::to_owned).collect());
    }
    let fitting = store.records.all().filter(|record| record.is_open() == (command == "cancel"));
    Some(fitting.map(|record| record.meta.name.clone()).collect())
}
