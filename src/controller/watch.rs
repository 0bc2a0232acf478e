//! One list-and-watch per kind, parsed straight into views.

use futures::stream::{self, BoxStream, select_all};
use futures::{Stream, StreamExt};
use kube::Client;
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event};
use strum::IntoEnumIterator;

use crate::api::keys::capi;
use crate::api::pool::PoolKind;
use crate::error::Error;
use crate::fleet::Change;
use crate::runtime::watch::watch;
use crate::view::{
    Cluster, ControlPlane, FleetPolicy, HealthCheck, Kind, Machine, MachineDeployment, MachinePool, MachineRefresh,
    MachineSet, Object, Policy, PoolRefresh, Remediation, View,
};

/// kube holds two or three copies of a page (0.7 MB of Machines) while it parses it, and each page costs the API server
/// time that grows with the whole list. kube's streaming list needs no pages, but may be served from a stale cache, and
/// a new leader must see every claim of the previous one.
const PAGE_SIZE: u32 = 100;

/// The part of the fleet that this instance looks after.
#[derive(Clone, Debug, Default)]
pub struct WatchScope {
    pub namespace: Option<String>,
    /// The value of the label `cluster.x-k8s.io/watch-filter`.
    pub filter: Option<String>,
    /// The kinds that are not watched, and count as having no objects.
    pub missing_kinds: Vec<Kind>,
}

impl WatchScope {
    pub fn unwatched_pools(&self) -> Vec<PoolKind> {
        PoolKind::iter().filter(|kind| self.missing_kinds.contains(&Kind::from(*kind))).collect()
    }

    /// A policy or a health check counts whether it has the label or not: to miss one would loosen the rules.
    pub(super) fn selector(&self, kind: Kind) -> Option<String> {
        let is_filtered = !matches!(kind, Kind::Policy | Kind::FleetPolicy | Kind::HealthCheck | Kind::Remediation);
        self.filter.as_ref().filter(|_| is_filtered).map(|value| format!("{}={value}", capi::WATCH_FILTER))
    }
}

/// Never ends. Each kind backs off on its own when its watch fails.
pub fn all_kinds(client: &Client, scope: &WatchScope) -> impl Stream<Item = Change> + Unpin + use<> {
    select_all([
        one_kind::<Cluster>(client, scope),
        one_kind::<MachineDeployment>(client, scope),
        one_kind::<MachineSet>(client, scope),
        one_kind::<MachinePool>(client, scope),
        one_kind::<ControlPlane>(client, scope),
        one_kind::<Machine>(client, scope),
        one_kind::<HealthCheck>(client, scope),
        one_kind::<MachineRefresh>(client, scope),
        one_kind::<PoolRefresh>(client, scope),
        one_kind::<Policy>(client, scope),
        one_kind::<Remediation>(client, scope),
        one_kind::<FleetPolicy>(client, scope),
    ])
}

fn one_kind<V: View>(client: &Client, scope: &WatchScope) -> BoxStream<'static, Change> {
    if scope.missing_kinds.contains(&V::KIND) {
        return stream::iter([Change::ListBegan(V::KIND), Change::ListEnded(V::KIND)]).boxed();
    }
    let path = V::KIND.path(scope.namespace.as_deref().unwrap_or_default());
    let config = watcher::Config { label_selector: scope.selector(V::KIND), ..Default::default() }.page_size(PAGE_SIZE);
    let change = async |event: watcher::Result<Event<Object>>| match event {
        Ok(Event::Init) => Some(Change::ListBegan(V::KIND)),
        Ok(Event::InitApply(object) | Event::Apply(object)) => Some(Change::Watched(object)),
        Ok(Event::InitDone) => Some(Change::ListEnded(V::KIND)),
        Ok(Event::Delete(object)) => Some(Change::Deleted(object)),
        Err(error) => {
            let error = Error::from(error);
            tracing::warn!(kind = %V::KIND, %error, "The watch failed, and is tried again");
            tokio::time::sleep(error.retry_after()).await;
            None
        }
    };
    watch::<V, _>(client, &path, config).default_backoff().filter_map(change).boxed()
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, Instant};

    use super::*;
    use crate::runtime::mock::{Server, too_many_requests};

    #[tokio::test]
    async fn a_list_is_not_tried_again_before_the_server_allows() {
        let (asked, mut times) = tokio::sync::mpsc::unbounded_channel();
        let server = Server::start(move |_| {
            asked.send(Instant::now()).unwrap();
            too_many_requests("3")
        });
        let api = server.await.api().await;
        tokio::spawn(one_kind::<Cluster>(api.client(), &WatchScope::default()).count());
        let (first, second) = (times.recv().await.unwrap(), times.recv().await.unwrap());
        assert!(second - first >= Duration::from_secs(3), "{:?}", second - first);
    }
}
