//! What a pool is told about a workload cluster whose API server misbehaves.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use axum::response::Response;
use futures::{StreamExt, stream};
use k8s_openapi::ByteString;
use serde_json::{Value, json};
use tokio::sync::{Notify, mpsc};
use tokio::time::sleep;

use super::{WorkloadWrite, Workloads};
use crate::api::reason::Reason;
use crate::plan::{Access, Snapshot, Subject, WatchList};
use crate::runtime::api::{Verb, Write};
use crate::runtime::mock::{Server, kubeconfig, reply, streamed, too_many_requests};
use crate::view::Machine;
use crate::view::workload::Focus;

const MIB: usize = 1 << 20;

/// One server is both the management cluster and each workload cluster.
struct Fixture {
    workloads: Workloads,
    woken: Arc<Notify>,
}

impl Fixture {
    /// Only attachments are read, so `answer` gets the queries of one list and its watch.
    async fn new(answer: impl Fn(&str) -> Response + Clone + Send + Sync + 'static) -> Self {
        Self::with_discovery(|| reply(200, json!({"resources": [{"name": "volumeattachments"}]})), answer).await
    }

    async fn with_discovery(
        discover: fn() -> Response,
        answer: impl Fn(&str) -> Response + Clone + Send + Sync + 'static,
    ) -> Self {
        let secret = Arc::new(OnceLock::<Value>::new());
        let served = secret.clone();
        let server = Server::start(move |request| match request.uri().query() {
            None if request.uri().path().ends_with("/v1") => discover(),
            None => reply(200, served.get().unwrap()),
            Some(query) => answer(query),
        });
        let server = server.await;
        secret.set(json!({"data": {"value": ByteString(kubeconfig(&server.url).to_string().into())}})).unwrap();
        let woken = Arc::new(Notify::new());
        let wake = woken.clone();
        Self { workloads: Workloads::new(Some(server.api().await), move |_| wake.notify_one()), woken }
    }

    /// Starts to watch for a pool, and returns what it is told once `is_awaited` holds or the cluster is lost.
    async fn watch(&self, cluster: &str, pool: &str, is_awaited: impl Fn(usize) -> bool) -> Result<(), String> {
        self.watch_as(false, cluster, pool, is_awaited).await
    }

    async fn watch_as(
        &self,
        live: bool,
        cluster: &str,
        pool: &str,
        is_awaited: impl Fn(usize) -> bool,
    ) -> Result<(), String> {
        let machine = Arc::new(Machine { cluster: cluster.into(), ..Machine::default() });
        let (subject, machines) = (Subject::pool("demo", pool), [("m".into(), machine)].into());
        let snapshot = Snapshot { subject, machines, ..Snapshot::default() };
        let focus = Focus { attachments: true, ..Focus::default() };
        self.workloads.watch(&snapshot, Some(WatchList { focus, live }));
        let told = async {
            loop {
                self.woken.notified().await;
                match self.workloads.access(&snapshot.subject) {
                    Access::Open(view) if is_awaited(view.attachments.all().count()) => return Ok(()),
                    Access::Lost(why) if why.reason == Reason::WorkloadUnreachable => return Err(why.message),
                    _ => {}
                }
            }
        };
        tokio::time::timeout(Duration::from_secs(60), told).await.expect("the pool is told nothing")
    }
}

async fn assert_unreachable(cause: &str, answer: impl Fn(&str) -> Response + Clone + Send + Sync + 'static) {
    let message = Fixture::new(answer).await.watch("prod", "md-0", |_| false).await.unwrap_err();
    assert!(message.contains(cause), "{message}");
}

fn object(number: usize, bytes: usize) -> String {
    let padding = "x".repeat(bytes);
    format!(r#"{{"metadata":{{"name":"{number}","resourceVersion":"{}","uid":"{padding}"}}}}"#, number + 2)
}

fn page(items: &str, next: &str) -> Response {
    reply(200, format!(r#"{{"metadata":{{"resourceVersion":"1","continue":"{next}"}},"items":[{items}]}}"#))
}

fn event(number: usize, bytes: usize) -> String {
    format!("{{\"type\":\"ADDED\",\"object\":{}}}\n", object(number, bytes))
}

/// An empty list, and then a watch that sends these chunks and stays open.
fn watch_of(query: &str, code: u16, chunks: impl Iterator<Item = String> + Send + 'static) -> Response {
    let events = stream::iter(chunks).chain(stream::pending());
    if query.contains("watch=true") { streamed(code, events) } else { page("", "") }
}

fn spaces(mebibytes: usize) -> impl Iterator<Item = String> {
    std::iter::repeat_n(" ".repeat(MIB), mebibytes)
}

#[tokio::test]
async fn a_reply_has_a_limit_whatever_its_status() {
    for code in [200, 500] {
        assert_unreachable("a reply is larger than 16 MiB", move |_| streamed(code, stream::iter(spaces(17)))).await;
    }
    assert_unreachable("a reply is larger than 16 MiB", |query| {
        watch_of(query, 500, spaces(17).map(|line| line + "\n"))
    })
    .await;
}

#[tokio::test]
async fn a_reply_that_stalls_or_trickles_has_a_deadline() {
    let trickle = || stream::iter(0..).then(|_| sleep(Duration::from_secs(1))).map(|()| " ".to_owned());
    tokio::join!(
        assert_unreachable("did not answer within 10 s", |_| streamed(200, stream::pending())),
        assert_unreachable("did not answer within 10 s", move |_| streamed(200, trickle())),
    );
}

#[tokio::test]
async fn a_small_reply_cannot_parse_into_a_huge_one() {
    let nested = |open: &str, close: &str| open.repeat(100) + "0" + &close.repeat(100);
    for (value, count) in [("{}".into(), 300_000), (nested("[", "]"), 20_000), (nested(r#"{"":"#, "}"), 2_000)] {
        let item = format!(r#"{{"metadata":{{"creationTimestamp":[{}]}}}}"#, vec![value; count].join(","));
        assert_unreachable("more than 500000 JSON values", move |_| page(&item, "")).await;
    }
}

#[tokio::test]
async fn the_limit_of_a_watch_is_on_each_event() {
    assert_unreachable("a watch event is larger than 4 MiB", |query| watch_of(query, 200, spaces(5))).await;

    let events = || (0..7).map(|number| " ".repeat(3 * MIB) + &event(number, 1));
    let busy = Fixture::new(move |query| watch_of(query, 200, events())).await;
    busy.watch("prod", "md-0", |count| count == 7).await.unwrap();
}

#[tokio::test]
async fn what_pages_and_events_add_up_to_has_a_limit() {
    let count = Arc::new(AtomicUsize::new(0));
    assert_unreachable("more than 64 MiB", move |_| page(&object(count.fetch_add(1, Ordering::Relaxed), MIB), "more"))
        .await;

    assert_unreachable("more than 64 MiB", |query| watch_of(query, 200, (0..70).map(|number| event(number, MIB))))
        .await;
}

#[tokio::test]
async fn the_pools_of_a_cluster_share_its_limit_and_other_clusters_do_not() {
    let fixture = Fixture::new(|query| watch_of(query, 200, (0..35).map(|number| event(number, MIB)))).await;
    fixture.watch("prod", "md-0", |count| count == 35).await.unwrap();
    // Its list is empty, so it does not follow the other's.
    let told = fixture.watch_as(true, "prod", "md-2", |count| count == 35).await;
    assert!(told.unwrap_err().contains("more than 64 MiB"));
    fixture.watch("test", "md-1", |count| count == 35).await.unwrap();
}

#[tokio::test]
async fn the_pools_of_a_cluster_share_a_watch_which_outlasts_the_first_of_them() {
    let (requests, second_event) = (Arc::new(AtomicUsize::new(0)), Arc::new(Notify::new()));
    let (count, due) = (requests.clone(), second_event.clone());
    let fixture = Fixture::new(move |query| {
        count.fetch_add(1, Ordering::Relaxed);
        let due = due.clone();
        let later = stream::once(async move { due.notified().await }).map(|()| event(1, 0));
        match query.contains("watch=true") {
            true => streamed(200, stream::iter([event(0, 0)]).chain(later).chain(stream::pending())),
            false => page("", ""),
        }
    });
    let fixture = fixture.await;
    fixture.watch("prod", "md-0", |count| count == 1).await.unwrap();
    fixture.watch("prod", "md-1", |count| count == 1).await.unwrap();
    fixture.workloads.watch(&Snapshot { subject: Subject::pool("demo", "md-0"), ..Snapshot::default() }, None);
    second_event.notify_one();
    fixture.watch("prod", "md-1", |count| count == 2).await.unwrap();
    assert_eq!(requests.load(Ordering::Relaxed), 2);
}

#[tokio::test]
async fn more_clusters_do_not_give_a_namespace_more_memory() {
    let fixture = Fixture::new(|query| watch_of(query, 200, (0..35).map(|number| event(number, MIB)))).await;
    fixture.watch("a", "md-0", |count| count == 35).await.unwrap();
    fixture.watch("b", "md-1", |count| count == 35).await.unwrap();
    assert!(fixture.watch("c", "md-2", |count| count == 35).await.unwrap_err().contains("more than 96 MiB"));
}

#[tokio::test]
async fn text_in_place_of_a_list_makes_a_short_message() {
    let fixture = Fixture::new(|_| reply(200, json!({"metadata": {}, "items": "x".repeat(5 * MIB)}))).await;
    let message = fixture.watch("prod", "md-0", |_| false).await.unwrap_err();
    assert!(message.len() < 1000 && message.ends_with("until they can."), "{}", message.len());
}

/// The time between the first two requests with this parameter, each of which gets this answer.
async fn pause_after(parameter: &'static str, answer: fn() -> Response) -> Duration {
    let (asked, mut times) = mpsc::unbounded_channel();
    let fixture = Fixture::new(move |query| {
        if !query.contains(parameter) {
            return page("", "");
        }
        asked.send(Instant::now()).unwrap();
        answer()
    });
    let fixture = fixture.await;
    drop(fixture.watch("prod", "md-0", |_| true).await);
    let (first, second) = (times.recv().await.unwrap(), times.recv().await.unwrap());
    second - first
}

#[tokio::test]
async fn a_busy_workload_cluster_is_not_asked_again_before_it_allows() {
    for busy_with in ["limit=", "watch=true"] {
        let pause = pause_after(busy_with, || too_many_requests("3")).await;
        assert!(pause >= Duration::from_secs(3), "{busy_with}: {pause:?}");
    }
}

#[tokio::test]
async fn a_watch_that_ends_at_once_is_not_reopened_at_once() {
    let pause = pause_after("watch=true", || reply(200, "")).await;
    assert!(pause >= Duration::from_millis(500), "{pause:?}");
}

#[tokio::test]
async fn a_kind_has_no_objects_only_if_discovery_says_that_it_is_not_served() {
    type Discover = fn() -> Response;
    let cases: [(Discover, bool); 4] = [
        (|| reply(404, "404 page not found"), true),
        (|| reply(200, json!({"resources": [{"name": "csidrivers"}]})), true),
        (|| reply(200, json!({"resources": [{"name": "volumeattachments"}]})), false),
        (|| reply(500, "not now"), false),
    ];
    for (discover, is_not_served) in cases {
        for code in [404, 500] {
            let fixture = Fixture::with_discovery(discover, move |_| reply(code, "no such kind")).await;
            assert_eq!(fixture.watch("prod", "md-0", |count| count == 0).await.is_ok(), is_not_served, "{code}");
            let access = fixture.workloads.access(&Subject::pool("demo", "md-0"));
            assert_eq!(
                matches!(access, Access::Open(view) if view.not_served.contains("volumeattachments")),
                is_not_served
            );
        }
    }
}

#[tokio::test]
async fn a_write_that_is_asked_for_again_while_it_is_on_its_way_is_sent_once_and_the_watch_goes_on() {
    let (sent, mut queries) = mpsc::unbounded_channel();
    let released = Arc::new(Notify::new());
    let release = released.clone();
    let fixture = Fixture::new(move |query| {
        sent.send(query.to_owned()).unwrap();
        let release = release.clone();
        match query.contains("fieldManager") {
            true => streamed(200, stream::once(async move { release.notified().await }).map(|()| "{}".to_owned())),
            false => watch_of(query, 200, [].into_iter()),
        }
    });
    let (fixture, pool) = (fixture.await, Subject::pool("demo", "md-0"));
    fixture.watch("prod", "md-0", |_| true).await.unwrap();
    let mut next_is = async |part| assert!(queries.recv().await.is_some_and(|it| it.contains(part)), "{part}");
    next_is("limit=").await;
    next_is("watch=true").await;

    let write = |name: &str| WorkloadWrite {
        is_optional: false,
        eviction: None,
        write: Write { verb: Verb::MergePatch, path: format!("/{name}"), body: json!({}) },
        what: name.to_owned(),
    };
    fixture.workloads.queue_writes(&pool, vec![write("first")]);
    next_is("fieldManager").await;
    fixture.workloads.queue_writes(&pool, vec![write("first")]);
    released.notify_one();
    next_is("limit=").await;
    fixture.woken.notified().await;
    assert!(matches!(fixture.workloads.access(&pool), Access::Open(view) if view.read_live_at.is_some()));

    // No list follows an optional write, though the last read no longer counts as live.
    fixture.workloads.queue_writes(&pool, vec![WorkloadWrite { is_optional: true, ..write("second") }]);
    next_is("fieldManager").await;
    released.notify_one();
    fixture.woken.notified().await;
    assert!(matches!(fixture.workloads.access(&pool), Access::Open(view) if view.read_live_at.is_none()));
    fixture.workloads.queue_writes(&pool, vec![write("third")]);
    next_is("fieldManager").await;
}
