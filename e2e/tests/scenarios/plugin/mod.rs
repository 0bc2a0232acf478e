//! `kubectl refresh`, run by the real kubectl.

mod asking;
mod doctor;
mod dry_run;
mod names;
mod options;
mod rights;
mod scripts;
mod unknown_field;
mod waiting;

use bed::host::{Process, scratch_dir, tools};
use bed::prelude::*;

/// Runs `kubectl refresh` with the words of a line, and returns all that it printed. It must exit with this code.
async fn exits(s: &Scenario, code: i32, line: &str) -> Result<String> {
    let words: Vec<&str> = ["refresh"].into_iter().chain(line.split(' ')).collect();
    let output = s.api.try_kubectl(&words).await?;
    ensure!(output.code == Some(code), "kubectl refresh {line} should exit with {code}: {output:#?}");
    Ok(output.stdout + &output.stderr)
}

pub async fn refresh(s: &Scenario, line: &str) -> Result<String> {
    exits(s, 0, line).await
}

/// Standard output under `-o json`, which must hold nothing else.
pub async fn json_of(s: &Scenario, line: &str) -> Result<Value> {
    let words: Vec<&str> = ["refresh", "-o", "json"].into_iter().chain(line.split(' ')).collect();
    Ok(serde_json::from_str(&s.api.try_kubectl(&words).await?.stdout)?)
}

/// What kubectl needs to find the plugin and the scenario's namespace.
fn environment(s: &Scenario) -> Result<Vec<(String, String)>> {
    let plugins = tools::product("kubectl-refresh")?.with_file_name("");
    Ok(vec![
        ("PATH".to_owned(), format!("{}:{}", plugins.display(), std::env::var("PATH")?)),
        ("KUBECONFIG".to_owned(), s.api.kubeconfig_for_namespace()?.display().to_string()),
    ])
}

/// Starts a command that goes on while the test acts.
fn start(s: &Scenario, line: &str) -> Result<Process> {
    let words: Vec<String> = ["refresh"].into_iter().chain(line.split(' ')).map(str::to_owned).collect();
    Process::start(&tools::tool("kubectl")?, &words, &environment(s)?, &scratch_dir("plugin")?)
}

async fn until_it_prints(command: &Process, text: &str) -> Result<()> {
    let printed = until(&format!("it prints '{text}'"), async || Ok(command.log().contains(text))).await;
    printed.with_context(|| command.log())
}

/// The output has these parts, in this order.
#[track_caller]
pub fn assert_says(output: &str, parts: &[&str]) {
    parts.iter().fold(output, |rest, part| match rest.split_once(part) {
        Some((_, rest)) => rest,
        None => panic!("'{part}' is missing, or out of order, in:\n{output}"),
    });
}

/// Gives the user `on-call` one of the ClusterRoles that an install has, in the scenario's namespace.
pub async fn bind(s: &Scenario, role: &str) -> Result<()> {
    s.api.kubectl(&["create", "rolebinding", role, "--clusterrole", role, "--user=on-call"]).await?;
    until("the role takes effect", async || may(s, "create machinerefreshes").await).await
}

async fn may(s: &Scenario, action: &str) -> Result<bool> {
    let question = Vec::from_iter(["auth", "can-i", "--as=on-call"].into_iter().chain(action.split(' ')));
    Ok(s.api.try_kubectl(&question).await?.code == Some(0))
}

async fn create_policy(s: &Scenario, name: &str, spec: Value) -> Result<()> {
    s.api.create(json!({"kind": "RefreshPolicy", "metadata": {"name": name}, "spec": spec})).await.map(drop)
}

/// Open for one second, on a day that comes once in four years.
pub fn closed_window() -> Value {
    json!({"windows": [{"schedule": "0 0 29 2 *", "duration": "1s"}]})
}
