//! Turns the changes that a refresh causes into lines of text, each with the pool's ready count.

use std::collections::HashMap;

use bed::api::{Change, Watch};
use bed::fixtures::Database;
use bed::prelude::*;
use futures::{StreamExt, stream};

pub struct Narrator {
    watches: Vec<Watch>,
    /// The latest state of every object, by UID.
    known: HashMap<String, Change>,
}

impl Narrator {
    /// Takes the present state as read, and tells only what changes from here.
    pub async fn follow(pool: &Pool, management: &Api) -> Result<Self> {
        let mut narrator = Self { watches: Vec::new(), known: HashMap::new() };
        let kinds = [MACHINE_DEPLOYMENT, MACHINE_SET, MACHINE, MACHINE_REFRESH].map(|kind| (management, kind));
        // The in-memory provider's Nodes and pods have no UIDs, and no part in the story.
        let of_workload = [NODE, POD].into_iter().filter(|_| pool.kind != KUBEADM_CONTROL_PLANE);
        for (api, kind) in kinds.into_iter().chain(of_workload.map(|kind| (&pool.cluster.workload, kind))) {
            narrator.watches.push(api.watch(kind).await?);
            for object in api.list(kind).await? {
                narrator.known.insert(object.uid().to_owned(), Change { kind, object, gone: false });
            }
        }
        Ok(narrator)
    }

    pub async fn tell_until_ended(self, record: &str) -> Result<()> {
        let Self { watches, mut known } = self;
        let changes =
            |watch| Box::pin(stream::unfold(watch, async |mut watch: Watch| Some((watch.next().await, watch))));
        let mut changes = stream::select_all(watches.into_iter().map(changes));
        let start = Instant::now();
        println!("\n  time  ready");
        let story = async {
            while let Some(change) = changes.next().await {
                let before = known.insert(change.object.uid().to_owned(), change.clone());
                if let Some(line) =
                    state_of(&change).filter(|now| before.and_then(|it| state_of(&it)).as_ref() != Some(now))
                {
                    let ready = known.values().filter(|it| it.kind == MACHINE && !it.gone && it.object.is_serving());
                    println!("{:5.1}s  {:^5}  {line}", start.elapsed().as_secs_f32(), ready.count());
                }
                let ended = ["Succeeded", "Failed", "Cancelled"].contains(&change.object.phase());
                if change.kind == MACHINE_REFRESH && change.object.name() == record && ended {
                    break;
                }
            }
        };
        tokio::time::timeout(bed::wait::DEADLINE, story).await.context("the refresh did not end")
    }
}

/// The little about an object that matters to the story.
fn state_of(Change { kind, object, gone }: &Change) -> Option<String> {
    let state = match *kind {
        MACHINE_DEPLOYMENT if object.annotation(keys::PAUSED).is_some() => "is paused".to_owned(),
        MACHINE_DEPLOYMENT => "is unpaused".to_owned(),
        MACHINE_SET => format!("wants {} Machines", object["spec"]["replicas"]),
        MACHINE if *gone => "is gone".to_owned(),
        MACHINE if object.is_deleting() && object.label(keys::CONTROL_PLANE).is_some() => {
            "is deleted by its control plane, which takes it out of etcd".to_owned()
        }
        MACHINE if object.annotation(keys::HELD).is_some() && !object.is("UpToDate") => {
            "counts as outdated, and is held until its spare is Available".to_owned()
        }
        MACHINE
            if object.label(keys::CONTROL_PLANE).is_some()
                && object.annotation(keys::DELETE_MACHINE).is_some()
                && object.annotation(keys::HELD).is_none() =>
        {
            "is no longer held".to_owned()
        }
        MACHINE if object.is_deleting() => "is deleted".to_owned(),
        MACHINE if object.is_serving() => "is Available".to_owned(),
        MACHINE => "is booting".to_owned(),
        MACHINE_REFRESH if !object.phase().is_empty() => format!("is {}", object.phase()),
        NODE if object["spec"]["unschedulable"] == true => "is cordoned".to_owned(),
        NODE => "takes pods".to_owned(),
        POD if *gone || object.is_deleting() => format!("is evicted from {}", object.node()),
        POD if Database::is_primary(object) => format!("on {} is made the primary by its operator", object.node()),
        POD if object.label("role").is_some() => format!("on {} is a standby, which no budget covers", object.node()),
        POD if object["status"]["containerStatuses"][0]["state"]["waiting"].is_object() => {
            format!("cannot pull its image on {}", object.node())
        }
        POD if object.is("Ready") => format!("is Ready on {}", object.node()),
        _ => return None,
    };
    Some(format!("{} {} {state}", kind.name, object.name()))
}
