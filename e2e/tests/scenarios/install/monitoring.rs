//! The alerts and the dashboard ask only for what the controller serves.

use std::collections::BTreeSet;

use bed::prelude::*;

use super::page;
use super::shell::Shell;

#[test]
fn every_metric_and_label_of_the_alerts_and_the_dashboard_is_in_a_real_scrape() {
    scenario(async |s| {
        let scrape = s.start_controller().await?.metrics().await?;
        let mut queries = dashboard_queries()?;
        queries.extend(alerts()?.iter().map(|alert| alert.text("/expr").to_owned()));

        for query in &queries {
            let mut metrics = words(query).filter(|word| word.starts_with("machine_refresh_"));
            let metric = metrics.next().with_context(|| format!("{query} has no metric"))?;
            let is_sample = |line: &&str| line.split(['{', ' ']).next() == Some(metric);
            let samples: String = scrape.lines().filter(is_sample).collect();
            assert!(!samples.is_empty(), "{metric} is not in the scrape");
            assert!(metrics.all(|other| other == metric), "this test takes one metric a query: {query}");

            // Prometheus adds `job`.
            for label in words_between(query, "by (", ')').filter(|label| *label != "job") {
                assert!(samples.contains(&format!("{label}=")), "{metric} has no label {label}");
            }
            for reason in words_between(query, "reason=~\"", '"') {
                assert!(samples.contains(&format!("reason=\"{reason}\"")), "{metric} has no reason {reason}");
            }
        }
        Ok(())
    });
}

#[test]
fn every_alert_has_a_runbook_entry_and_a_test() {
    bed::run(async {
        let alerts = alerts()?;
        let names: BTreeSet<_> = alerts.iter().map(|alert| alert.text("/alert")).collect();
        let runbook = page::read("docs/troubleshooting.md")?;
        assert_eq!(names, runbook.lines().filter_map(|line| line.strip_prefix("### ")).collect());
        let tests = page::read("charts/machine-refresh/monitoring/alerts.test.yaml")?;
        assert_eq!(names, words_between(&tests, "- alertname: ", '\n').collect());
        for alert in &alerts {
            let anchor = alert.text("/alert").to_lowercase();
            assert_eq!(alert.text("/annotations/runbook"), format!("docs/troubleshooting.md#{anchor}"));
        }
        Ok(())
    });
}

#[test]
fn the_charts_dashboard_is_whole_and_prometheus_parses_its_queries() {
    bed::run(async {
        let shell = Shell::new()?;
        let render =
            "helm template charts/machine-refresh --set monitoring.dashboard=true -s templates/monitoring.yaml";
        let shipped = &shell.manifests(render).await?[0]["data"]["machine-refresh.json"];
        assert_eq!(*shipped, page::read(DASHBOARD)?);

        let rule = |query: String| json!({"record": "panel", "expr": query.replace("$__rate_interval", "1m")});
        let rules: Vec<_> = dashboard_queries()?.into_iter().map(rule).collect();
        std::fs::write(shell.dir.join("rules.json"), json!({"groups": [{"name": "a", "rules": rules}]}).to_string())?;
        shell.run("promtool check rules --lint=none rules.json").await.map(drop)
    });
}

const DASHBOARD: &str = "charts/machine-refresh/monitoring/dashboard.json";

fn alerts() -> Result<Vec<Object>> {
    let file: Value = serde_saphyr::from_str(&page::read("charts/machine-refresh/monitoring/alerts.yaml")?)?;
    Ok(each(&file, "groups").flat_map(|group| each(group, "rules")).cloned().map(Object::from).collect())
}

fn dashboard_queries() -> Result<Vec<String>> {
    let dashboard: Value = serde_json::from_str(&page::read(DASHBOARD)?)?;
    let targets = each(&dashboard, "panels").flat_map(|panel| each(panel, "targets"));
    let queries: Vec<_> = targets.filter_map(|target| Some(target["expr"].as_str()?.to_owned())).collect();
    ensure!(!queries.is_empty(), "the dashboard has no queries");
    Ok(queries)
}

fn each<'a>(value: &'a Value, field: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    value[field].as_array().into_iter().flatten()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

fn words_between<'a>(text: &'a str, start: &'a str, end: char) -> impl Iterator<Item = &'a str> {
    text.split(start).skip(1).filter_map(move |rest| rest.split(end).next()).flat_map(words)
}
