//! The control loop of everything simulated: one task per object.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::api::{Change, Watch};

/// When to look at an object again if nothing changes; `None` is never.
pub(super) type Again = Result<Option<Duration>>;

const RETRY: Duration = Duration::from_millis(500);

/// Calls `step` for an object whenever it changes or a test turns a knob, and once more when it is gone.
pub(super) async fn keep<S, F>(mut objects: Watch, knobs: watch::Receiver<()>, step: S)
where
    S: Fn(Change) -> F + Clone + Send + 'static,
    F: Future<Output = Again> + Send + 'static,
{
    let mut inboxes: HashMap<String, watch::Sender<Change>> = HashMap::new();
    let mut tasks = JoinSet::new();
    loop {
        let change = objects.next().await;
        let (uid, gone) = (change.object.uid().to_owned(), change.gone);
        if let Some(inbox) = inboxes.get(&uid) {
            inbox.send_replace(change);
        } else {
            let (inbox, latest) = watch::channel(change);
            tasks.spawn(keep_one(latest, knobs.clone(), step.clone()));
            inboxes.insert(uid.clone(), inbox);
        }
        if gone {
            inboxes.remove(&uid);
        }
        while tasks.try_join_next().is_some() {}
    }
}

async fn keep_one<F: Future<Output = Again>>(
    mut latest: watch::Receiver<Change>,
    mut knobs: watch::Receiver<()>,
    step: impl Fn(Change) -> F,
) {
    loop {
        knobs.mark_unchanged();
        let change = latest.borrow_and_update().clone();
        let (gone, kind, object) = (change.gone, change.kind, change.object.clone());
        let again = step(change).await.unwrap_or_else(|error| {
            if std::env::var_os("BED_TRACE").is_some() {
                eprintln!("simulating {} {}: {error:#}", kind.name, object.name());
            }
            Some(RETRY)
        });
        if gone {
            return;
        }
        tokio::select! {
            _ = latest.changed() => {}
            Ok(()) = knobs.changed() => {}
            () = tokio::time::sleep(again.unwrap_or_default()), if again.is_some() => {}
        }
    }
}
