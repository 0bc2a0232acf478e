//! What the pools of one Cluster share: its client, its quota and its watches.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};

use super::kubeconfig::Credentials;
use super::list::List;
use super::query::Query;
use crate::api::reason::Note;
use crate::error::Error;
use crate::pass::lock;
use crate::runtime::api::Api;
use crate::runtime::quota::MemoryQuota;

pub struct Connector {
    quota: MemoryQuota,
    /// It lasts while a pool uses it.
    current: Mutex<Weak<Connection>>,
}

pub struct Connection {
    pub credentials: Credentials,
    pub api: Api,
    pub quota: MemoryQuota,
    /// The latest list for each query. It lasts while a pool follows it.
    watched: Mutex<BTreeMap<Query, Weak<List>>>,
}

impl Connector {
    pub fn new(quota: MemoryQuota) -> Self {
        Self { quota, current: Mutex::default() }
    }

    /// Other credentials may be for another server, so they get a connection of their own.
    pub fn connect(&self, management: &Api, credentials: &Credentials) -> Result<Arc<Connection>, Note> {
        let mut current = lock(&self.current);
        if let Some(connection) = current.upgrade().filter(|it| it.credentials == *credentials) {
            return Ok(connection);
        }
        let (api, quota) = (credentials.connect(management, &self.quota)?, self.quota.clone());
        let connection =
            Arc::new(Connection { credentials: credentials.clone(), api, quota, watched: Mutex::default() });
        *current = Arc::downgrade(&connection);
        Ok(connection)
    }

    /// After a failure, since its other sockets and watches may be dead too.
    pub fn forget(&self) {
        *lock(&self.current) = Weak::new();
    }
}

impl Connection {
    /// The list that a pool follows already, if that will do. Otherwise the one that `read` brings.
    pub async fn list(
        &self,
        query: &Query,
        must_be_live: bool,
        read: impl Future<Output = Result<List, Error>>,
    ) -> Result<Arc<List>, Error> {
        if let Some(known) = self.known(query).filter(|_| !must_be_live) {
            return Ok(known);
        }
        let list = Arc::new(read.await?);
        // A watch that has kept up goes on, which saves the request for another.
        if let Some(known) = self.known(query).filter(|known| !must_be_live || known.has_same_objects(&list)) {
            return Ok(known);
        }
        let mut watched = lock(&self.watched);
        watched.retain(|_, list| list.strong_count() > 0);
        watched.extend(query.is_watched().then(|| (query.clone(), Arc::downgrade(&list))));
        Ok(list)
    }

    fn known(&self, query: &Query) -> Option<Arc<List>> {
        let known = lock(&self.watched).get(query)?.upgrade();
        known.filter(|list| list.catch_up())
    }
}
