apiVersion: v2
name: machine-refresh
description: "Replaces a Cluster API Machine without losing capacity: the new one is Ready before the old one goes"
type: application
keywords: [cluster-api, remediation]
# hack/generate copies both from Cargo.toml.
version: 0.3.0
appVersion: 0.3.0
