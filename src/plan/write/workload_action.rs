//! The writes to a workload cluster.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;

use crate::api::drain::NodeDrain;
use crate::view::workload::{Attachment, Deployment, Lifecycle, Node, Pod};

#[derive(Clone, Debug)]
pub enum WorkloadAction {
    Node(Arc<Node>, NodeMark),
    /// Stores or removes the note of our drain. Until that has returned, the same write cordons the Node.
    NoteDrain(Arc<Node>, Option<NodeDrain>),
    /// Gives the Node these lifecycle conditions, and no others of ours.
    Announce {
        node: Arc<Node>,
        wanted: BTreeSet<Lifecycle>,
        at: Timestamp,
    },
    Evict {
        pod: Arc<Pod>,
        /// Of the disruption budget that has room for it, or zero. A refused eviction is sent again when this changes.
        budget_version: u64,
    },
    /// Sets or removes the label by which Cluster API's drain skips the pod.
    SkipInDrain(Arc<Pod>, bool),
    /// Takes `pod-template-hash` off, so that the ReplicaSet makes another while this one serves.
    Detach(Arc<Pod>),
    /// Puts it back, so that the ReplicaSet adopts the pod and trims itself.
    Reattach(Arc<Pod>),
    /// Deletes a detached pod whose Deployment is gone.
    DeleteDetached(Arc<Pod>),
    Restart {
        deployment: Arc<Deployment>,
        at: String,
    },
    /// Deletes a pod without waiting for its kubelet.
    ForceDelete(Arc<Pod>),
    DeleteAttachment(Arc<Attachment>),
}

#[derive(Clone, Copy, Debug)]
pub enum NodeMark {
    /// Keeps cluster-autoscaler from removing a new Node that is still empty.
    Shield(bool),
    /// Cordons it, unless someone else has, and notes when.
    StartMoving(Timestamp),
    /// Undoes that. The cordon stays if it is someone else's, or still wanted.
    StopMoving {
        keeps_cordon: bool,
    },
    Cordon(bool),
    /// Removes our note of a cordon that is now someone else's, and leaves that cordon.
    ForgetCordon,
    /// Our soft taint.
    NextToGo(bool),
    Fence(bool),
    OutOfService(Timestamp),
}
