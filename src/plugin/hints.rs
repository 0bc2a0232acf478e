//! The commands that we suggest. Pasted, one reaches the same cluster and namespace, as the same user, and does no more
//! than was asked: a dry run stays a dry run, and a VM that was to be kept is kept.

use super::args::{Command, Globals, flag};
use crate::view::MachineRefresh;

const KUBECTL: &str = "kubectl ";

#[derive(Clone, Default)]
pub struct Hints {
    /// The flags that choose the cluster and the user.
    connection: Vec<String>,
    /// The namespace that a command without `-n` would use.
    default_namespace: String,
    is_dry_run: bool,
    /// The flags that the user gave for a refresh. `None` if the command asks for none.
    pub request: Option<Vec<String>>,
}

impl Hints {
    pub fn new(Globals { connection, user, .. }: &Globals, default_namespace: &str) -> Self {
        let kubeconfig = connection.kubeconfig.as_ref().map(|path| path.display().to_string());
        let given = [("kubeconfig", &kubeconfig), ("context", &connection.context), ("as", user)];
        let connection = given.into_iter().filter_map(|(name, value)| Some(flag(name, value.as_ref()?))).collect();
        Self { connection, default_namespace: default_namespace.to_owned(), ..Self::default() }
    }

    pub fn for_command(self, command: &Command) -> Self {
        Self { is_dry_run: command.is_dry_run(), request: command.request_flags(), ..self }
    }

    /// `words` follow `kubectl refresh`.
    pub fn command(&self, words: &str, namespace: &str) -> String {
        let command = format!("refresh {words}");
        format!("{KUBECTL}{command}{}", self.flags_for(&command, Some(namespace)))
    }

    /// The controller's own command, for the same cluster. It cannot impersonate.
    pub fn release(&self, namespace: &str) -> String {
        let flags = self.connection.iter().filter(|flag| !flag.starts_with("--as="));
        format!(
            "machine-refresh release --namespace={namespace}{}",
            String::from_iter(flags.map(|it| format!(" {it}")))
        )
    }

    /// Completes the commands in a text that was written without knowing the user's flags, as the controller's are.
    pub fn within(&self, text: &str, namespace: Option<&str>) -> String {
        let mut parts = text.split(KUBECTL);
        let mut completed = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            // Only the start of a command can be told from the words around it, so the flags go after its verb.
            let (head, tail) = part.split_at(verb_of(part).map_or(0, |(_, end)| end));
            completed.extend([KUBECTL, head, &self.flags_for(part, namespace), tail]);
        }
        completed
    }

    pub fn message_of(&self, record: &MachineRefresh) -> String {
        self.within(record.message(), Some(&record.meta.namespace))
    }

    /// Those that it does not have yet. `command` begins after `kubectl`.
    fn flags_for(&self, command: &str, namespace: Option<&str>) -> String {
        let Some((verb, _)) = verb_of(command) else { return String::new() };
        let namespace = namespace.filter(|it| *it != self.default_namespace && !command.contains(" -A"));
        let mut flags = Vec::from_iter(namespace.map(|namespace| format!("-n {namespace}")));
        flags.extend(self.connection.iter().cloned());
        let takes = |flag: &&String| match verb {
            "retry" => !flag.starts_with("--older-than"),
            _ => matches!(verb, "machine" | "node" | "pool"),
        };
        flags.extend(self.request.iter().flatten().filter(takes).cloned());
        flags.extend(match verb {
            "status" | "doctor" | "get" | "describe" | "logs" => None,
            "annotate" | "delete" => self.is_dry_run.then(|| "--dry-run=server".to_owned()),
            _ => self.is_dry_run.then(|| "--dry-run".to_owned()),
        });
        let is_there = |flag: &str| command.contains(&format!(" {}", flag.split(['=', ' ']).next().unwrap_or(flag)));
        flags.iter().filter(|flag| !is_there(flag)).map(|flag| format!(" {flag}")).collect()
    }
}

/// The verb of a command that begins after `kubectl`, and where it ends. `None` if the words are no command.
fn verb_of(command: &str) -> Option<(&str, usize)> {
    let rest = command.strip_prefix("refresh ").unwrap_or(command);
    let verb = rest.split(|c: char| !c.is_ascii_lowercase()).next()?;
    let is_known = rest.len() < command.len() || matches!(verb, "annotate" | "delete" | "get" | "describe" | "logs");
    is_known.then_some((verb, command.len() - rest.len() + verb.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hints() -> Hints {
        let mut globals = Globals::default();
        globals.connection.context = Some("it's $(prod)".into());
        Hints {
            is_dry_run: true,
            request: Some(vec!["--keep".into(), "--older-than=1h".into()]),
            ..Hints::new(&globals, "home")
        }
    }

    #[test]
    fn a_command_in_the_controllers_message_gets_the_users_flags_once() {
        let context = r"--context='it'\''s $(prod)'";
        let cases = [
            ("Then: kubectl refresh retry m", "Then: kubectl refresh retry -n a CONTEXT --keep --dry-run m"),
            ("kubectl refresh cancel m. Or not", "kubectl refresh cancel -n a CONTEXT --dry-run m. Or not"),
            ("kubectl annotate machine m k=v", "kubectl annotate -n a CONTEXT --dry-run=server machine m k=v"),
            (
                "`kubectl describe` it; kubectl logs -n b",
                "`kubectl describe -n a CONTEXT` it; kubectl logs CONTEXT -n b",
            ),
            ("kubectl refresh doctor -A", "kubectl refresh doctor CONTEXT -A"),
            ("as kubectl does", "as kubectl does"),
        ];
        for (text, expected) in cases {
            let completed = hints().within(text, Some("a"));
            assert_eq!(completed, expected.replace("CONTEXT", context));
            assert_eq!(hints().within(&completed, Some("a")), completed);
        }
    }

    #[test]
    fn a_command_needs_no_flag_where_the_user_gave_none() {
        let hints = Hints::new(&Globals::default(), "home");
        assert_eq!(hints.command("node n", "home"), "kubectl refresh node n");
        assert_eq!(hints.command("node n", "other"), "kubectl refresh node n -n other");
    }
}
