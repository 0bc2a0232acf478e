//! The reference page: reasons, checks, fields from the CRDs, flags from the parser, metrics from a scrape, and roles.

use clap::{Arg, Command, CommandFactory};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde_json::{Value, json};

use strum::{EnumMessage, IntoEnumIterator};

use super::markdown::{code, table};
use super::roles;
use crate::api::campaign_reason::CampaignReason;
use crate::api::reason::{End, Reason};
use crate::api::{API_VERSION, crds};
use crate::cli::Cli;
use crate::metrics::{METRICS, Readings};
use crate::plan::{Gate, gate_lists};
use crate::view::Kind;

pub fn page() -> String {
    let resources: String = crds::all().iter().map(resource).collect();
    let controller = command("machine-refresh", &Cli::command());
    let plugin = command("kubectl refresh", &crate::plugin::Cli::command());
    let (reasons, checks) = (reasons(), String::from_iter(gate_lists().map(checks)));
    let metrics = table(["metric", "type", "labels", "meaning"], metrics());
    let roles = String::from_iter(roles::ALL.iter().map(roles::section));
    format!(
        "# Reference\n\n[Reasons](#reasons), [checks](#checks), [resources](#resources), [commands](#commands), \
         [metrics](#metrics) and [roles](#roles).\n\n\
         ## Reasons\n\nConditions, Events and `status.waitingOn` use these. A warning means that someone may have to act: \
         see [troubleshooting](troubleshooting.md).\n{reasons}\n\
         ## Checks\n\nThe first that fails is the one that the record shows. A dry run shows all that fail before a VM is \
         made.\n{checks}\n\
         ## Resources\n\nAll are in `{API_VERSION}`, and namespaced unless they say otherwise. `kubectl explain` shows the same text.\n{resources}\n\
         ## Commands\n{controller}{plugin}\n\
         ## Metrics\n\n[Operations](operations.md#monitor-it) has the alerts and the dashboard.\n{metrics}\n\
         ## Roles\n\n[Security](security.md) says what they allow a user to do.\n{roles}"
    )
}

fn reasons() -> String {
    let (mut person, mut itself, mut others) = (Vec::new(), Vec::new(), Vec::new());
    for reason in Reason::ALL {
        let [name, severity, meaning] = [code([reason]), format!("{:?}", reason.severity()), reason.meaning().into()];
        match reason.end() {
            Some(End::Person(how)) => person.push([name, severity, meaning, how.into()]),
            Some(End::Itself(how)) => itself.push([name, severity, meaning, how.into()]),
            None => others.push([name, severity, meaning]),
        }
    }
    let [person, itself] =
        [person, itself].map(|rows| table(["reason", "severity", "meaning", "what ends the wait"], rows));
    let campaigns = CampaignReason::iter().map(|it| [code([it]), it.get_documentation().unwrap_or_default().into()]);
    format!(
        "\n### Waits that need a person\n\nA sick Machine that waits on one of these shows in `doctor`, and fires an alert.\n{person}\n\
         ### Waits that end by themselves\n{itself}\n### Endings and findings\n{}\n### Reasons of a campaign\n{}",
        table(["reason", "severity", "meaning"], others),
        table(["reason", "meaning"], campaigns),
    )
}

fn checks((title, gates): (&str, Vec<&Gate>)) -> String {
    let mut rows = Vec::new();
    for row in gates.iter().map(|gate| [code([gate.name]), gate.rule.into(), gate.binds.in_words().into()]) {
        if !rows.contains(&row) {
            rows.push(row);
        }
    }
    format!("\n### {title}\n{}", table(["check", "passes if", "applies to"], rows))
}

fn resource(crd: &CustomResourceDefinition) -> String {
    let mut rows = rows_of(crd);
    // Its description says that it has the fields of a RefreshPolicy.
    if crd.spec.names.kind == Kind::FleetPolicy.name() {
        let shared = crds::all().iter().find(|it| it.spec.names.kind == Kind::Policy.name()).map(rows_of);
        rows.retain(|row| !shared.iter().flatten().any(|it| it == row));
    }
    let fields = table(["field", "type", "default", "meaning"], rows);
    format!("\n### {}\n\n{}\n{fields}", crd.spec.names.kind, text(&schema_of(crd)["description"]))
}

fn schema_of(crd: &CustomResourceDefinition) -> Value {
    json!(crd.spec.versions[0].schema)["openAPIV3Schema"].take()
}

fn rows_of(crd: &CustomResourceDefinition) -> Vec<[String; 4]> {
    let schema = schema_of(crd);
    ["spec", "status"].iter().flat_map(|part| fields(part, &schema["properties"][part])).collect()
}

/// One row for each field under `path`, depth first.
fn fields(path: &str, schema: &Value) -> Vec<[String; 4]> {
    if schema["type"] == "array" {
        return fields(&format!("{path}[]"), &schema["items"]);
    }
    let mut rows = Vec::new();
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let path = format!("{path}.{name}");
        let description = text(&field["description"]);
        let (meaning, described) = description.split_once(crds::DEFAULT_IS).unwrap_or((&description, ""));
        let default = match &field["default"] {
            _ if !described.is_empty() => code([described]),
            _ if items(&schema["required"]).any(|required| required == name) => "required".to_owned(),
            Value::Null | Value::Object(_) => String::new(),
            value => code([text(value)]),
        };
        rows.push([code([&path]), type_of(field), default, meaning.to_owned()]);
        if standard_type(field).is_none() {
            rows.extend(fields(&path, field));
        }
    }
    rows
}

fn type_of(schema: &Value) -> String {
    match standard_type(schema) {
        Some(name) => name.to_owned(),
        None if schema["enum"].is_array() => code(items(&schema["enum"]).filter_map(Value::as_str)),
        None if schema["x-kubernetes-int-or-string"] == true => "count or percentage".to_owned(),
        None if schema["format"] == "date-time" => "time".to_owned(),
        None if schema["type"] == "array" => format!("list of {}s", type_of(&schema["items"])),
        None if schema["additionalProperties"].is_object() => "map".to_owned(),
        None => text(&schema["type"]),
    }
}

/// Kubernetes' own types, whose fields every reader knows.
fn standard_type(schema: &Value) -> Option<&'static str> {
    if schema["properties"]["matchLabels"].is_object() {
        Some("label selector")
    } else {
        schema["items"]["properties"]["lastTransitionTime"].is_object().then_some("conditions")
    }
}

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.replace('\n', " "),
        other => other.to_string(),
    }
}

fn command(name: &str, this: &Command) -> String {
    let about = this.get_about().map(ToString::to_string).unwrap_or_default();
    let rows = this.get_arguments().filter(|arg| !arg.is_hide_set()).map(argument);
    let arguments = table(["argument", "default", "meaning"], rows);
    let subcommands = this.get_subcommands().filter(|sub| !sub.is_hide_set());
    let subcommands: String = subcommands.map(|sub| command(&format!("{name} {}", sub.get_name()), sub)).collect();
    let notes = this.get_after_help().map(|text| format!("\n```text\n{text}\n```\n")).unwrap_or_default();
    format!("\n### {name}\n\n{}.\n{arguments}{notes}{subcommands}", about.trim_end_matches('.'))
}

fn argument(arg: &Arg) -> [String; 3] {
    let choices: Vec<String> = arg.get_possible_values().iter().map(|value| value.get_name().to_owned()).collect();
    let value = match arg.get_value_names() {
        _ if !arg.get_action().takes_values() => None,
        _ if !choices.is_empty() => Some(choices.join("|")),
        Some([name, ..]) => Some(name.to_string()),
        _ => Some(arg.get_id().as_str().to_uppercase()),
    };
    let usage =
        [arg.get_short().map(|short| format!("-{short},")), arg.get_long().map(|long| format!("--{long}")), value];
    let usage = usage.into_iter().flatten().collect::<Vec<_>>().join(" ");

    let help = arg.get_help().map(ToString::to_string).unwrap_or_default();
    let (meaning, default) = match (help.split_once(" [default: "), arg.get_env()) {
        (Some((meaning, default)), _) => (meaning, default.trim_end_matches(']').to_owned()),
        (None, Some(variable)) => (help.as_str(), code([format!("${}", variable.display())])),
        (None, None) => (help.as_str(), code(arg.get_default_values().iter().map(|value| value.display()))),
    };
    [code([usage]), default, meaning.to_owned()]
}

fn metrics() -> Vec<[String; 4]> {
    // A scrape shows this family only after a first request.
    METRICS.request_ended("get", None);
    let scrape = METRICS.encode(&Readings::default());
    scrape.split("# HELP ").filter_map(metric).collect()
}

/// A family is "NAME HELP", then "# TYPE NAME TYPE", then its samples.
fn metric(family: &str) -> Option<[String; 4]> {
    let mut lines = family.lines();
    let (name, help) = lines.next()?.split_once(' ')?;
    let kind = lines.next()?.rsplit(' ').next()?;
    let labels = lines.next()?.split(['{', ',']).filter_map(|part| part.split_once('=')).map(|(label, _)| label);
    let suffix = if kind == "counter" { "_total" } else { "" };
    Some([code([format!("{name}{suffix}")]), kind.to_owned(), code(labels), help.to_owned()])
}
