//! Whole commands, against an API server that has a pool of each kind.

mod operator;
mod policies;
mod scripts;

use std::sync::{Arc, Mutex};

use anyhow::Result;
use clap::Parser;
use serde_json::{Value, json};

use super::args::{Cli, Globals, Selection};
use super::doctor::{Verdict, control_planes, fleet};
use super::session::Session;
use super::{Exit, complete, dry_run};
use crate::api::keys::{self, capi};
use crate::runtime::mock::{Server, reply};
use crate::view::{Kind, Pool};

const LONG_AGO: &str = "2020-01-01T00:00:00Z";

/// Each object with the plural name of its kind.
struct Cluster {
    objects: Vec<(&'static str, Value)>,
    /// The status with which the paths that end so are answered.
    failing: Vec<(&'static str, u16)>,
}

pub fn controller(args: &str, ready: i32) -> Value {
    let pod = json!({"containers": [{"name": "manager", "args": Vec::from_iter(args.split(' '))}]});
    json!({"metadata": {}, "spec": {"selector": {}, "template": {"spec": pod}}, "status": {"readyReplicas": ready}})
}

fn conditions(of: &[(&str, &str)]) -> Value {
    of.iter().map(|(kind, status)| json!({"type": kind, "status": status, "lastTransitionTime": LONG_AGO})).collect()
}

impl Cluster {
    /// A MachineDeployment and a MachinePool are named `twin`, and a MachineSet and a MachinePool `gpu`.
    fn new() -> Self {
        let mut it = Self { objects: Vec::new(), failing: Vec::new() };
        it.add(Kind::Cluster, "prod")["status"]["conditions"] =
            conditions(&[("Paused", "False"), ("RemoteConnectionProbe", "True")]);
        it.add(Kind::MachineDeployment, "twin");
        it.add(Kind::MachineSet, "twin-abc")["metadata"]["labels"][capi::DEPLOYMENT_NAME] = json!("twin");
        it.add(Kind::MachineSet, "gpu")["spec"]["selector"] = json!({"matchLabels": {"role": "gpu"}});
        it.add(Kind::MachinePool, "twin");
        it.add(Kind::MachinePool, "gpu");
        it.add(Kind::ControlPlane, "cp");
        it.add_machine("md-0", Kind::MachineSet, "twin-abc")["metadata"]["labels"][capi::DEPLOYMENT_NAME] =
            json!("twin");
        it.add_machine("ms-0", Kind::MachineSet, "gpu");
        it.add_machine("mp-0", Kind::MachinePool, "gpu");
        it.add_machine("cp-0", Kind::ControlPlane, "cp")["metadata"]["labels"][capi::CONTROL_PLANE] = json!("");
        let other = &mut it.add_machine("rke-0", Kind::ControlPlane, "rke")["metadata"];
        other["labels"][capi::CONTROL_PLANE] = json!("");
        other["ownerReferences"][0]["kind"] = json!("RKE2ControlPlane");
        it
    }

    fn add(&mut self, kind: Kind, name: &str) -> &mut Value {
        let metadata = json!({
            "namespace": "default", "name": name, "uid": format!("{kind}-{name}"), "resourceVersion": "1",
            "creationTimestamp": LONG_AGO, "labels": {capi::CLUSTER_NAME: "prod"},
        });
        let object = json!({"metadata": metadata, "spec": {"clusterName": "prod", "replicas": 1}});
        self.objects.push((kind.plural(), object));
        self.get(kind, name)
    }

    fn get(&mut self, kind: Kind, name: &str) -> &mut Value {
        let is_it = |(plural, it): &&mut (&str, Value)| *plural == kind.plural() && it["metadata"]["name"] == name;
        &mut self.objects.iter_mut().find(is_it).unwrap().1
    }

    fn add_machine(&mut self, name: &str, kind: Kind, owner: &str) -> &mut Value {
        let machine = self.add(Kind::Machine, name);
        machine["metadata"]["ownerReferences"] =
            json!([{"apiVersion": "", "kind": kind.name(), "name": owner, "uid": "", "controller": true}]);
        let healthy =
            ["NodeReady", "Available", "APIServerPodHealthy", "ControllerManagerPodHealthy", "SchedulerPodHealthy"];
        machine["status"] =
            json!({"nodeRef": {"name": name}, "conditions": conditions(&healthy.map(|it| (it, "True")))});
        machine
    }

    fn with_controller(mut self, args: &str) -> Self {
        self.objects.push(("deployments", controller(args, 1)));
        self
    }

    /// It ignores selectors. Also returns the writes, each as the end of its path.
    async fn serve(&self) -> (Server, Arc<Mutex<Vec<String>>>) {
        let (objects, failing, writes) = (self.objects.clone(), self.failing.clone(), Arc::new(Mutex::new(Vec::new())));
        let seen = writes.clone();
        let server = Server::start(move |request| {
            let path = request.uri().path();
            let last = path.rsplit('/').next().unwrap();
            if request.method() != "GET" && !last.ends_with("reviews") {
                seen.lock().unwrap().push(path.split("/default/").last().unwrap().to_owned());
            }
            if let Some((_, object)) = objects.iter().find(|(plural, it)| {
                path.ends_with(&format!("/{plural}/{}", it["metadata"]["name"].as_str().unwrap_or("-")))
            }) {
                return reply(200, object);
            }
            let scope = path.split_once("/namespaces/").and_then(|(_, rest)| rest.split('/').next());
            let is_in_scope = |it: &&Value| scope.zip(it["metadata"]["namespace"].as_str()).is_none_or(|(a, b)| a == b);
            let of_kind = objects.iter().filter(|(plural, _)| *plural == last).map(|(_, it)| it);
            let items = Vec::from_iter(of_kind.filter(is_in_scope));
            match failing.iter().find(|(end, _)| path.ends_with(&format!("/{end}"))) {
                Some((_, code)) => reply(*code, "no"),
                None => reply(200, json!({"metadata": {}, "items": items})),
            }
        });
        (server.await, writes)
    }

    /// The writes of a command that succeeds. One that fails must have written nothing.
    async fn run(&self, line: &str) -> Result<Vec<String>, String> {
        let (server, writes) = self.serve().await;
        let mut cli = Cli::parse_from(["kubectl-refresh"].into_iter().chain(line.split(' ')));
        cli.globals.connection = server.connection.clone();
        let exit = super::run(cli).await.map_err(|error| error.to_string());
        let writes = writes.lock().unwrap().clone();
        assert!(exit.as_ref().map_or(writes.is_empty(), |exit| *exit == Exit::Done), "{line}: {exit:?}, {writes:?}");
        exit.map(|_| writes)
    }

    async fn check(&self, line: &str, expected: Expected) {
        match (self.run(line).await, expected) {
            (Ok(writes), Ok(expected)) => assert_eq!(writes, expected, "{line}"),
            (Err(error), Err(words)) => assert!(error.contains(words), "{line}: {error}"),
            (outcome, _) => panic!("{line}: {outcome:?}"),
        }
    }

    async fn session(&self) -> (Server, Session) {
        let server = self.serve().await.0;
        let mut session = Session::open(&globals(&server)).await.unwrap();
        session.load(&[]).await.unwrap();
        (server, session)
    }

    /// The dry run of a pool, as `-o json` prints it.
    async fn preview(&self, pool: &str) -> Value {
        let (_server, mut session) = self.session().await;
        let selection = Selection { names: vec![pool.to_owned()], selector: None };
        let object = selection.pools(&session, None).await.unwrap()[0].to_object();
        let before = super::pool_request::cutoff(&session);
        json!(dry_run::preview_pools(&mut session, &Vec::from_iter(Pool::of(&object)), before)[0])
    }
}

fn globals(server: &Server) -> Globals {
    Globals { connection: server.connection.clone(), ..Globals::default() }
}

/// The writes, or words of the error.
type Expected = Result<&'static [&'static str], &'static str>;

const RECORD: Expected = Ok(&["machinerefreshes"]);

#[tokio::test]
async fn a_name_means_one_pool_or_nothing_is_written() {
    let mut cluster = Cluster::new();
    cluster.get(Kind::ControlPlane, "cp")["metadata"]["annotations"] = json!({keys::REFRESH: "cp-0"});
    let cases: [(&str, Expected); 16] = [
        ("pool twin", Ok(&["machinedeployments/twin"])),
        ("pool pool/twin", Ok(&["machinedeployments/twin"])),
        ("pool -l any=label", Ok(&["machinedeployments/twin"])),
        ("pool MP/twin", Ok(&["machinepools/twin"])),
        ("pool cp", Ok(&["kubeadmcontrolplanes/cp"])),
        ("pool cp,KubeadmControlPlane/cp ms/gpu", Ok(&["kubeadmcontrolplanes/cp", "machinesets/gpu"])),
        ("pool gpu", Err("machineset/gpu -n default\n  Cluster prod: machinepool/gpu -n default")),
        ("pool kcp/twin", Err("That is a MachineDeployment: write pool/twin.")),
        ("pool ms/twin-abc", Err("it belongs to MachineDeployment twin")),
        ("md cp", Err("That is a KubeadmControlPlane: write kubeadmcontrolplane/cp.")),
        ("machine kcp/cp", Err("is given as a KubeadmControlPlane, not a Machine")),
        ("cancel cp", Ok(&["kubeadmcontrolplanes/cp"])),
        ("cancel kcp/cp", Ok(&["kubeadmcontrolplanes/cp"])),
        ("cancel gpu", Err("fits more than one pool")),
        ("status ms/gpu", Ok(&[])),
        ("retry mp/gpu", Err("none of those can be refreshed")),
    ];
    for (line, expected) in cases {
        cluster.check(line, expected).await;
    }
}

#[tokio::test]
async fn what_the_controller_would_refuse_is_an_error_by_name_and_is_skipped_under_a_selector() {
    let (on, off) = (Cluster::new().with_controller("run --control-planes"), Cluster::new().with_controller("run"));
    let cases: [(&Cluster, &str, Expected); 12] = [
        (&on, "machine ms-0", RECORD),
        (&on, "machine cp-0", RECORD),
        (&on, "machine cp-0 --strategy DeleteFirst", Err("would cost KubeadmControlPlane cp an etcd member")),
        (&on, "machine md-0 mp-0", Err("--strategy DeleteFirst")),
        (&on, "node mp-0 --strategy DeleteFirst", RECORD),
        (&on, "machine rke-0", Err("RKE2ControlPlane")),
        (&on, "pool mp/gpu", Err("set it in the pool's RefreshPolicy")),
        (&on, "machine -l any=label", Ok(&["machinerefreshes"; 3])),
        (&off, "machine -l any=label", Ok(&["machinerefreshes"; 2])),
        (&off, "node cp-0", Err("runs without --control-planes")),
        (&off, "pool cp", Err("runs without --control-planes")),
        (&Cluster::new(), "machine cp-0", RECORD),
    ];
    for (cluster, line, expected) in cases {
        cluster.check(line, expected).await;
    }
}

#[tokio::test]
async fn a_kind_that_cannot_be_listed_matters_only_to_its_own_pools() {
    for code in [403, 404, 500] {
        let mut cluster = Cluster::new();
        cluster.failing = vec![("kubeadmcontrolplanes", code), ("machinepools", code)];
        cluster.check("pool twin", Ok(&["machinedeployments/twin"])).await;
        cluster.check("machine md-0 --dry-run", Ok(&[])).await;
        let (_server, session) = cluster.session().await;
        assert_eq!(session.missing_rights(), None);
        assert_eq!(fleet::marks(&session, 2)[0].verdict, Verdict::Passed);
        if code != 404 {
            cluster.check("machine cp-0", RECORD).await;
            cluster.check("machine cp-0 --dry-run", Err("cannot list kubeadmcontrolplanes")).await;
            cluster.check("pool kcp/cp", Err("cannot list kubeadmcontrolplanes")).await;
        }
    }
}

#[tokio::test]
async fn a_machine_pool_is_not_refused_for_a_policy_that_the_user_may_not_see() {
    let mut cluster = Cluster::new();
    cluster.failing = vec![("refreshpolicies", 403)];
    cluster.check("machine mp-0", RECORD).await;
}

#[tokio::test]
async fn a_dry_run_has_the_steps_of_its_kind_of_pool() {
    let mut cluster = Cluster::new();
    let says = |preview: Value, outlook: &str, step: &str| {
        assert!(preview["machines"][0]["outlook"] == outlook, "{preview}");
        assert!(preview["pool"]["steps"].to_string().contains(step), "{preview}");
    };
    says(cluster.preview("cp").await, "Starts", "Have KubeadmControlPlane cp take it for outdated");
    says(cluster.preview("ms/gpu").await, "Starts", "out of its MachineSet");
    says(cluster.preview("mp/gpu").await, "Refused", "[]");

    cluster.add(Kind::Policy, "all")["spec"] = json!({"strategy": "DeleteFirst"});
    says(cluster.preview("mp/gpu").await, "Starts", "The MachinePool's provider makes another");
    cluster.get(Kind::Machine, "cp-0")["status"]["conditions"][2]["status"] = json!("False");
    cluster.add(Kind::Remediation, "cp-0");
    says(cluster.preview("cp").await, "Starts", "Ask KubeadmControlPlane cp to remediate");
}

#[tokio::test]
async fn completion_offers_only_names_that_mean_one_pool() {
    let server = Cluster::new().serve().await.0;
    let cases = [
        ("pool", "", "cp machinepool/gpu machinepool/twin machineset/gpu twin"),
        ("pool", "MP/", "MP/gpu MP/twin"),
        ("machinedeployment", "", "twin"),
        ("cancel", "kcp/", "kcp/cp"),
        ("status", "pool/", "pool/cp pool/twin"),
    ];
    for (command, partial, names) in cases {
        let offered = complete::object_names(&globals(&server), command, partial).await.unwrap();
        assert_eq!(offered.join(" "), names, "{command} {partial}");
    }
}

#[tokio::test]
async fn doctor_shows_what_holds_up_a_control_plane() {
    let findings = async |cluster: &Cluster| Vec::from_iter(control_planes::of_objects(&cluster.session().await.1));
    let says = async |cluster: &Cluster, verdict, words: &str| {
        let found = findings(cluster).await;
        assert!(matches!(&found[..], [it] if it.verdict == verdict && it.message.contains(words)), "{found:?}");
    };
    assert_eq!(findings(&Cluster::new()).await, []);

    let mut held = Cluster::new();
    held.get(Kind::Machine, "cp-0")["metadata"]["annotations"] = json!({keys::HELD: "true"});
    says(&held, Verdict::Passed, "cp-0 is held").await;
    held.get(Kind::Machine, "cp-0")["metadata"]["deletionTimestamp"] = json!(LONG_AGO);
    says(&held, Verdict::Warning, "cannot be kept").await;

    let mut refused = Cluster::new();
    let machine = refused.get(Kind::Machine, "cp-0");
    machine["metadata"]["annotations"] = json!({keys::HANDED_BACK: "true"});
    machine["status"]["conditions"] = conditions(&[(capi::OWNER_REMEDIATED, "False")]);
    machine["status"]["conditions"][0]["reason"] = json!("CannotBeRemediated");
    says(&refused, Verdict::Warning, "refuses to remediate").await;

    let mut blocked = Cluster::new();
    let last = json!({"machine": "gone", "timestamp": LONG_AGO}).to_string();
    blocked.get(Kind::ControlPlane, "cp")["metadata"]["annotations"] = json!({capi::REMEDIATING: last});
    says(&blocked, Verdict::Warning, "remediation-in-progress-").await;
    blocked.get(Kind::ControlPlane, "cp")["spec"]["replicas"] = json!(3);
    assert_eq!(findings(&blocked).await, []);
}

#[tokio::test]
async fn doctor_wants_the_admission_policy_and_a_binding_that_denies() {
    for (action, verdict) in [("Deny", Verdict::Passed), ("Warn", Verdict::Warning)] {
        let mut cluster = Cluster::new();
        let binding = json!({"metadata": {}, "spec": {"policyName": "hold", "validationActions": [action]}});
        cluster.objects.push(("validatingadmissionpolicies", json!({"metadata": {"name": "hold"}})));
        cluster.objects.push(("validatingadmissionpolicybindings", binding));
        let (server, session) = cluster.session().await;
        let deployments = [serde_json::from_value(controller("run --control-planes", 1)).unwrap()];
        let findings = control_planes::check(&session, &globals(&server), &deployments).await;
        assert!(findings[0].message.starts_with("On: ") && findings[2].verdict == verdict, "{findings:?}");
    }
}
