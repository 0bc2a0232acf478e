//! Shell completion, by kubectl's protocol for plugins.
//!
//! kubectl runs `kubectl_complete-refresh` with the words after `refresh`, the last being the one
//! to complete. It expects a candidate on each line, and then a colon and Cobra's directive.

use std::io::Write;
use std::path::Path;

use clap::{Arg, Command, CommandFactory};
use k8s_openapi::api::core::v1::Namespace;

use super::Exit;
use super::args::{Cli, Globals};
use super::names::Noun;
use super::session::Session;
use super::survey::Survey;
use crate::view::Kind;

const PROGRAM: &str = "kubectl_complete-refresh";
const SUBCOMMAND: &str = "__complete";
const FILE_NAMES: u8 = 0;
const NO_FILE_NAMES: u8 = 4;

/// The words of a line, sorted out.
#[derive(Default)]
struct Line<'a> {
    command: Option<&'a Command>,
    names: Vec<&'a str>,
    /// The flag whose value comes next.
    open_flag: Option<&'a Arg>,
    globals: Globals,
}

pub fn print_script() -> Exit {
    println!("#!/bin/sh\nexec kubectl-refresh {SUBCOMMAND} \"$@\"");
    Exit::Done
}

/// Empty unless we are run for completion: by the script, or by a link of its name.
pub fn words_to_complete() -> Option<Vec<String>> {
    let mut words = std::env::args_os().map(|word| word.to_string_lossy().into_owned()).peekable();
    let is_link = words.next().is_some_and(|program| Path::new(&program).file_stem() == Some(PROGRAM.as_ref()));
    (is_link || words.next_if_eq(SUBCOMMAND).is_some()).then(|| words.collect())
}

pub async fn answer(words: &[String]) -> Exit {
    let mut root = Cli::command();
    root.build();
    let (partial, before) = words.split_last().map_or(("", words), |(last, before)| (last.as_str(), before));
    let mut line = Line::read(&root, before);
    // After `--flag=`, the shell's script puts the flag back.
    let partial = match partial.split_once('=').filter(|_| partial.starts_with("--")) {
        Some((flag, value)) => {
            line.open_flag = line.flag(&root, flag);
            value
        }
        None => partial,
    };
    let candidates = line.candidates(&root, partial).await;
    let fitting = candidates.iter().filter(|word| word.starts_with(partial) && !line.names.contains(&word.as_str()));
    let wants_file = line.open_flag.is_some_and(|flag| flag.get_id() == "kubeconfig");
    let lines: String = fitting.map(|candidate| format!("{candidate}\n")).collect();
    let _ = writeln!(std::io::stdout(), "{lines}:{}", if wants_file { FILE_NAMES } else { NO_FILE_NAMES });
    Exit::Done
}

impl<'a> Line<'a> {
    fn read(root: &'a Command, words: &'a [String]) -> Self {
        let mut line = Self::default();
        for word in words {
            if let Some(flag) = line.open_flag.take() {
                line.set(flag, word);
            } else if word.starts_with('-') {
                let (name, value) = match word.split_once('=') {
                    Some((name, value)) => (name, Some(value)),
                    None if word.starts_with("--") => (word.as_str(), None),
                    None => word
                        .split_at_checked(2)
                        .map_or((&**word, None), |(name, rest)| (name, Some(rest).filter(|rest| !rest.is_empty()))),
                };
                match (line.flag(root, name), value) {
                    (Some(flag), None) if flag.get_action().takes_values() && !flag.is_require_equals_set() => {
                        line.open_flag = Some(flag);
                    }
                    (Some(flag), value) => line.set(flag, value.unwrap_or_default()),
                    (None, _) => {}
                }
            } else if line.command.is_none() {
                line.command = root.find_subcommand(word);
            } else {
                line.names.push(word);
            }
        }
        line
    }

    fn flag(&self, root: &'a Command, typed: &str) -> Option<&'a Arg> {
        let is_typed = |flag: &&Arg| match typed.strip_prefix("--") {
            Some(long) => flag.get_long() == Some(long),
            None => flag.get_short().is_some_and(|short| typed == format!("-{short}")),
        };
        self.command.unwrap_or(root).get_arguments().find(is_typed)
    }

    /// Keeps the flags that say where to look for names.
    fn set(&mut self, flag: &Arg, value: &str) {
        match flag.get_id().as_str() {
            "namespace" => self.globals.namespace = Some(value.to_owned()),
            "all_namespaces" => self.globals.all_namespaces = true,
            "context" => self.globals.connection.context = Some(value.to_owned()),
            "kubeconfig" => self.globals.connection.kubeconfig = Some(value.into()),
            "user" => self.globals.user = Some(value.to_owned()),
            _ => {}
        }
    }

    async fn candidates(&self, root: &Command, partial: &str) -> Vec<String> {
        let described = |word: String, about: Option<&clap::builder::StyledStr>| {
            about.map_or(word.clone(), |about| format!("{word}\t{about}"))
        };
        match (self.open_flag, self.command) {
            (Some(flag), _) => self.values(flag).await.unwrap_or_default(),
            (None, command) if partial.starts_with('-') => (command.unwrap_or(root).get_arguments())
                .filter_map(|flag| Some(described(format!("--{}", flag.get_long()?), flag.get_help())))
                .collect(),
            (None, None) => {
                root.get_subcommands().map(|sub| described(sub.get_name().into(), sub.get_about())).collect()
            }
            (None, Some(command)) => self.objects(command.get_name()).await.unwrap_or_default(),
        }
    }

    async fn values(&self, flag: &Arg) -> Option<Vec<String>> {
        Some(match flag.get_id().as_str() {
            "namespace" | "controller_namespace" => {
                let session = Session::open(&self.globals).await.ok()?;
                let all: Vec<Namespace> = session.list_at("/api/v1/namespaces", None).await.ok()?;
                all.into_iter().filter_map(|namespace| namespace.metadata.name).collect()
            }
            "context" => {
                let contexts = self.globals.connection.read().ok()?.contexts;
                contexts.into_iter().map(|context| context.name).collect()
            }
            _ => flag.get_possible_values().iter().map(|value| value.get_name().to_owned()).collect(),
        })
    }

    async fn objects(&self, command: &str) -> Option<Vec<String>> {
        let noun = match command {
            "machine" => Noun::Machine,
            "node" => Noun::Node,
            "pool" => Noun::Pool,
            "status" | "cancel" | "retry" => Noun::Refresh,
            _ => return None,
        };
        let survey = Survey::glance(&Session::open(&self.globals).await.ok()?, &[noun.kind()]).await.ok()?;
        if noun.kind() != Kind::MachineRefresh || command == "status" {
            return Some(noun.names(survey.store()).into_iter().map(str::to_owned).collect());
        }
        let fitting = survey.store().records.all().filter(|record| record.is_open() == (command == "cancel"));
        Some(fitting.map(|record| record.meta.name.clone()).collect())
    }
}
