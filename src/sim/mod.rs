//! A deterministic simulator: the controller's real loop against a model of the API server and of Cluster API.
//!
//! One seed makes one [`schedule`]: a small fleet, some requests, and what goes wrong when. Time is
//! virtual and every message is an event with a delay of its own, so a seed always replays exactly.
//!
//! - [`server`]: the objects, their versions and their watches.
//! - [`pools`]: what all kinds of pool have in common.
//! - [`capi`]: Cluster API's controllers, on their own caches.
//! - [`process`] and [`requests`]: the controller's own passes, and what the server does with their requests.
//! - [`patches`]: the patches that we ship, applied to its objects.
//! - [`workload`]: Nodes, pods, disruption budgets and volumes.
//! - [`remediator`]: a provider that reboots, for `tryFirst`.
//! - [`acts`] and [`faults`]: everyone else, and what breaks.
//! - [`stock`]: the same faults without us, under Cluster API's own remediation.
//! - [`judge`]: the promises, checked against the server's objects and never against a cache.
//!
//! # What is modelled
//!
//! - API server: versions, preconditions, finalizers, and a watch for each reader and kind that lags on its own.
//! - Cluster API: the MachineDeployment (`RollingUpdate`, `OnDelete`), MachineSet, Machine and MachineHealthCheck
//!   controllers of 1.14, on lagging caches.
//! - Control planes: the KubeadmControlPlane controller of 1.14, with 1 or 3 replicas: `UpToDate` from a cache of
//!   infrastructure machines that wakes nothing, preflight checks, the choice of the Machine to delete, etcd's quorum,
//!   remediation and `remediation-in-progress`, the pre-drain and pre-terminate hooks. Some have `maxSurge: 0`, and
//!   some ignore the changed name.
//! - Their surroundings: with and without our admission policy, `--control-planes` and our template in the health
//!   check; the flag changed and `machine-refresh release` run at any step; a failing API server, a spare whose Node
//!   is not Ready, and the Cluster's deletion.
//! - Other pools: a neighbouring set that adopts any Machine with no controller; a stand-alone MachineSet; a
//!   MachinePool whose group refills once a VM is gone.
//! - The controller: not a model: each request and timer of a real pass is an event, and a pool gets a pass only when
//!   the real code wakes it.
//! - Workload cluster: in every fifth schedule, under every kind of pool: Nodes with a start-up taint, Deployments,
//!   StatefulSets with local, zonal or network volumes, disruption budgets with and without an operator, protected
//!   pods, the scheduler, kubelets, evictions and Cluster API's drain.
//! - Our task there: a model of `src/workload`: one write at a time, live reads, and a watch up to 20 s behind. The
//!   real queries choose what it reads.
//! - Faults: a crash before, during or after a request; a lost reply; a refusal; a write that lands late; a panic; a
//!   stalled cache; dropped events and a relist; two leaders.
//! - Users: every trigger, cancel and retry; `keep`, discards, `cordon`, `guardDeletes` and closed gates; scaling, a
//!   new template, pauses set and lifted, `delete-machine` on a sibling; the autoscaler's removal of a Machine with no
//!   Node; deleting a Machine, spare, record or pool; `clusterctl move`; a policy that is changed, paused or made
//!   invalid; applications that come and go.
//! - Infrastructure: spares that never boot, blocked creation, a failing preflight check, hung drains, sick, flapping
//!   and dead Nodes, VMs that are lost for good or taken back, pods that never start, new Nodes that run none, lost
//!   contact, a reused name.
//! - Repairs: a remediator that reboots and gives up as Metal3 or Hetzner does, a missing template, and VMs that die
//!   young.
//! - Fleets: up to three pools in two Clusters, with all three strategies, batches, all three budgets, zones and
//!   `maxMachineAge`. A schedule with workloads has one Cluster.
//!
//! Not modelled: HTTP, a restore that drops owner references, the Lease, maintenance windows, `machine-refresh
//! release` for workers, in-place updates, clock skew, a step that is refused for good, the removal of empty
//! MachineSets, and delays of more than 20 s to a request or a watch. Nor are DaemonSets, extended resources,
//! MachineDrainRules, Services, topology spread, `skip-workload-checks`, `alsoFence`, or a workload cluster that keeps
//! refusing a write. A live read there covers all Nodes and volumes, which the controller leaves to its watches. Names
//! end in five random characters, so the model does not reuse that of a Machine that went before a move, nor that of
//! an unflagged Machine while a claim or an attempt lists it.
//!
//! A control plane is the only pool of its schedule, and shares the caches of Cluster API's core manager. Not modelled
//! there: other kinds of control plane, zones, external etcd, etcd's learners and leader, the limits on retries of a
//! remediation, a change of `maxSurge`, `delete-for-move`, and the loss of contact that follows from a lost quorum.

mod acts;
mod capi;
mod clock;
mod coverage;
mod faults;
mod infrastructure;
mod install;
mod judge;
mod moving;
mod objects;
mod patches;
mod pools;
mod process;
mod remediator;
mod requests;
mod safeguard;
mod schedule;
mod server;
mod setup;
mod stock;
mod tests;
mod transcript;
mod workload;
mod world;

use self::acts::Act;
use self::clock::{DAY, Millis, SECOND, millis, timestamp};
use self::coverage::Reached;
use self::objects::{Objects, Stored, Table, is_ready, named, revision, set_finalizer};
use self::pools::{cluster_of, name_of};
use self::requests::{Request, Sender};
use self::safeguard::Safeguard;
use self::world::{Simulation, Vm, Who, World};

/// With the system's allocator, a schedule spends a third of its time there.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
