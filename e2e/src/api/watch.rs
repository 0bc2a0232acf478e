//! Every change to a kind, in order, across dropped connections and restarts of the server.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use anyhow::Result;
use http_body_util::BodyExt;
use kube::client::Body;
use serde_json::Value;

use super::{Api, Object, kinds::Kind};

#[derive(Clone, Debug)]
pub struct Change {
    pub kind: Kind,
    pub object: Object,
    /// The object is no more, and this is how it was last seen.
    pub gone: bool,
}

pub struct Watch {
    api: Api,
    kind: Kind,
    /// Where to resume; none if a list must come first.
    revision: Option<u64>,
    stream: Option<Body>,
    unparsed: Vec<u8>,
    known: HashMap<String, Object>,
    ready: VecDeque<Change>,
}

impl Api {
    /// Gives the present objects first, as they are when this returns, and then every change.
    pub async fn watch(&self, kind: Kind) -> Result<Watch> {
        let mut watch = Watch {
            api: self.clone(),
            kind,
            revision: None,
            stream: None,
            unparsed: Vec::new(),
            known: HashMap::new(),
            ready: VecDeque::new(),
        };
        watch.list().await?;
        Ok(watch)
    }
}

impl Watch {
    pub async fn next(&mut self) -> Change {
        loop {
            if let Some(change) = self.ready.pop_front() {
                return change;
            }
            if self.advance().await.is_err() {
                self.stream = None;
                tokio::time::sleep(Duration::from_millis(250)).await;
            }
        }
    }

    async fn advance(&mut self) -> Result<()> {
        let Some(revision) = self.revision else { return self.list().await };
        let Some(stream) = &mut self.stream else { return self.connect(revision).await };
        let frame = stream.frame().await.ok_or_else(|| anyhow::anyhow!("the watch ended"))??;
        self.unparsed.extend_from_slice(&frame.into_data().unwrap_or_default());
        while let Some(mut event) = self.take_event()? {
            let object = Object::from(event["object"].take());
            if event["type"] == "ERROR" {
                self.revision = self.revision.filter(|_| object["code"] != 410);
                anyhow::bail!("{}", object.text("/message"));
            }
            self.revision = Some(object.revision());
            if event["type"] != "BOOKMARK" {
                self.push(object, event["type"] == "DELETED");
            }
        }
        Ok(())
    }

    /// The in-memory API server spreads an event over many lines, so a line break does not end one.
    fn take_event(&mut self) -> Result<Option<Value>> {
        let mut events = serde_json::Deserializer::from_slice(&self.unparsed).into_iter();
        let event = match events.next().transpose() {
            Err(error) if error.is_eof() => return Ok(None),
            event => event?,
        };
        let end = events.byte_offset();
        self.unparsed.drain(..end);
        Ok(event)
    }

    async fn connect(&mut self, revision: u64) -> Result<()> {
        let collection = self.api.collection(self.kind);
        let path = format!("{collection}?watch=true&allowWatchBookmarks=true&resourceVersion={revision}");
        let response = self.api.client.send(http::Request::get(path).body(Body::empty())?).await?;
        anyhow::ensure!(response.status().is_success(), "watching {collection}: {}", response.status());
        self.unparsed.clear();
        self.stream = Some(response.into_body());
        Ok(())
    }

    /// Catches up by listing, and reports the difference from what was known.
    async fn list(&mut self) -> Result<()> {
        let (objects, revision) = self.api.snapshot(self.kind, "").await?;
        let mut missing = self.known.clone();
        for object in objects {
            if missing.remove(&identity(&object)).is_none_or(|known| known.revision() != object.revision()) {
                self.push(object, false);
            }
        }
        for object in missing.into_values() {
            let mut last = (*object).clone();
            last["metadata"]["resourceVersion"] = revision.to_string().into();
            self.push(last.into(), true);
        }
        self.revision = Some(revision);
        Ok(())
    }

    fn push(&mut self, object: Object, gone: bool) {
        if gone {
            self.known.remove(&identity(&object));
        } else {
            self.known.insert(identity(&object), object.clone());
        }
        self.ready.push_back(Change { kind: self.kind, object, gone });
    }
}

/// The in-memory API server gives its objects no UID.
fn identity(object: &Object) -> String {
    format!("{}/{}/{}", object.namespace(), object.name(), object.uid())
}
