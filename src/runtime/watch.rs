//! kube's watcher, parsing straight into our views.

use std::borrow::Cow;
use std::fmt::Debug;
use std::marker::PhantomData;
use std::sync::OnceLock;

use futures::StreamExt;
use futures::stream::BoxStream;
use kube::api::ObjectMeta;
use kube::runtime::watcher::{self, Config, Event};
use kube::{Api, Client, Resource};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::view::Meta;

/// Lists and then watches the collection at a path. Each object is parsed as the view `V`, and handed on as a `T`.
pub fn watch<V, T>(client: &Client, path: &str, config: Config) -> BoxStream<'static, watcher::Result<Event<T>>>
where
    V: DeserializeOwned + Into<T> + Clone + Debug + Send + 'static,
    T: AsRef<Meta> + Clone + Debug + Send + 'static,
{
    let unwrap = |event: Event<Watched<V, T>>| match event {
        Event::Init => Event::Init,
        Event::InitApply(watched) => Event::InitApply(watched.object),
        Event::InitDone => Event::InitDone,
        Event::Apply(watched) => Event::Apply(watched.object),
        Event::Delete(watched) => Event::Delete(watched.object),
    };
    watcher::watcher(Api::all_with(client.clone(), &path.to_owned()), config)
        .map(move |event| event.map(unwrap))
        .boxed()
}

/// An object in the form that the watcher needs.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "V", bound = "V: DeserializeOwned + Into<T>")]
struct Watched<V, T> {
    object: T,
    /// Made on demand: the watcher reads it only from watch events, and it would double the memory of a list's page.
    meta: OnceLock<Box<ObjectMeta>>,
    view: PhantomData<V>,
}

impl<V: Into<T>, T> From<V> for Watched<V, T> {
    fn from(view: V) -> Self {
        Self { object: view.into(), meta: OnceLock::new(), view: PhantomData }
    }
}

/// kube asks for the names of a kind only to make its path, which we have already.
impl<V, T: AsRef<Meta>> Resource for Watched<V, T> {
    type DynamicType = String;
    type Scope = kube::core::DynamicResourceScope;

    fn url_path(path: &String, _: Option<&str>) -> String {
        path.clone()
    }

    fn kind(_: &String) -> Cow<'_, str> {
        Cow::default()
    }

    fn group(_: &String) -> Cow<'_, str> {
        Cow::default()
    }

    fn version(_: &String) -> Cow<'_, str> {
        Cow::default()
    }

    fn plural(_: &String) -> Cow<'_, str> {
        Cow::default()
    }

    fn meta(&self) -> &ObjectMeta {
        let resource_version = Some(self.object.as_ref().version.to_string());
        self.meta.get_or_init(|| Box::new(ObjectMeta { resource_version, ..ObjectMeta::default() }))
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        unreachable!("the watcher changes no object")
    }
}
