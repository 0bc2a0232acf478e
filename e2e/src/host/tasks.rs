//! Background tasks that end with their owner.

use std::sync::Mutex;

use tokio::task::JoinSet;

use super::lock;

#[derive(Default)]
pub struct Tasks(Mutex<JoinSet<()>>);

impl Tasks {
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        lock(&self.0).spawn(task);
    }

    pub fn stop(&self) {
        lock(&self.0).abort_all();
    }
}
