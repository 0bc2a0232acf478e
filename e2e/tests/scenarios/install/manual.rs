//! Every manifest that the manual shows is one that the API server takes, and every link leads somewhere.

use std::fs;

use bed::host::tools::repository;
use bed::prelude::*;

use super::page;
use super::shell::Shell;

#[test]
fn every_example_applies() {
    scenario(async |s| {
        let shell = Shell::on(&s.api)?;
        let examples = examples()?;
        ensure!(!examples.is_empty(), "no example was found");
        let mut failures = Vec::new();
        for (place, yaml) in examples {
            if let Err(error) = apply(&shell, &yaml).await {
                failures.push(format!("{place}: {error:#}"));
            }
        }
        ensure!(failures.is_empty(), "{}", failures.join("\n"));

        let mistyped = "{apiVersion: refresh.cluster.x-k8s.io/v1alpha1, kind: RefreshPolicy, \
                        metadata: {name: a}, spec: {pased: true}}";
        let refusal = apply(&shell, mistyped).await.err().context("a mistyped field was accepted")?;
        assert!(format!("{refusal:#}").contains("spec.pased"), "{refusal:#}");
        Ok(())
    });
}

/// Each with the place where it stands.
fn examples() -> Result<Vec<(String, String)>> {
    let mut examples = Vec::new();
    for path in [page::all()?, page::files_in("examples")?].concat() {
        let place = path.strip_prefix(repository())?.display();
        match path.extension().and_then(|extension| extension.to_str()) {
            Some("md") => {
                let blocks = page::blocks(&page::read(&path)?).into_iter();
                let manifests = blocks.filter(|block| ["yaml", "yml"].contains(&block.language.as_str()));
                examples.extend(manifests.map(|block| (format!("{place}:{}", block.line), block.text)));
            }
            Some("yaml" | "yml") => examples.push((place.to_string(), page::read(&path)?)),
            _ => {}
        }
    }
    Ok(examples)
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() -> Result<()> {
    let anchor_of = |heading: &str| {
        let kept = heading.trim().chars().filter(|c| c.is_alphanumeric() || " -_".contains(*c));
        String::from_iter(kept).to_lowercase().replace(' ', "-")
    };
    let mut broken = Vec::new();
    for path in page::all()?.into_iter().chain([repository().join("CHANGELOG.md")]) {
        let text = page::read(&path)?;
        let links = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_anchor = |text: String| {
                text.lines().any(|line| line.starts_with('#') && anchor_of(line.trim_start_matches('#')) == anchor)
            };
            if !target.exists() || !(anchor.is_empty() || has_anchor(page::read(&target)?)) {
                broken.push(format!("{}: {link}", path.display()));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
    Ok(())
}

/// A dry run passes the schemas and Cluster API's webhooks, and leaves no policy behind for other scenarios.
async fn apply(shell: &Shell, yaml: &str) -> Result<()> {
    let mut objects: Vec<Value> = serde_saphyr::from_multiple(yaml)?;
    for metadata in objects.iter_mut().filter_map(|object| object.get_mut("metadata")?.as_object_mut()) {
        metadata.remove("namespace");
    }
    fs::write(shell.dir.join("example.json"), objects.iter().map(Value::to_string).collect::<String>())?;
    shell.run("kubectl apply --server-side --dry-run=server --validate=strict -f example.json").await.map(drop)
}
