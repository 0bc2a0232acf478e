//! Which pool a name means. Pools of two kinds may have the same name.

use crate::api::pool::PoolKind;
use crate::fleet::Store;
use crate::view::{Kind, Pool};

pub const KINDS: [Kind; 4] = [Kind::MachineDeployment, Kind::MachineSet, Kind::ControlPlane, Kind::MachinePool];

/// By any name that kubectl has for the resource, in lower case.
pub fn kind_of(resource: &str) -> Option<PoolKind> {
    Some(match resource {
        "machinedeployment" | "machinedeployments" | "md" => PoolKind::MachineDeployment,
        "machineset" | "machinesets" | "ms" => PoolKind::MachineSet,
        "kubeadmcontrolplane" | "kubeadmcontrolplanes" | "kcp" => PoolKind::KubeadmControlPlane,
        "machinepool" | "machinepools" | "mp" => PoolKind::MachinePool,
        _ => return None,
    })
}

/// With no kind a MachineDeployment comes first, so that a script keeps its meaning when another pool takes the name.
pub fn fitting<'a>(store: &'a Store, kind: Option<PoolKind>, name: &str) -> Vec<Pool<'a>> {
    let fits = |pool: &Pool| pool.meta().name == name && kind.is_none_or(|kind| kind == pool.kind());
    let (deployments, others): (Vec<_>, Vec<_>) =
        store.pools().filter(fits).partition(|pool| pool.kind() == PoolKind::MachineDeployment);
    if deployments.is_empty() { others } else { deployments }
}

/// "machineset/gpu": what means this pool alone in its namespace, to every command.
pub fn with_kind(pool: Pool) -> String {
    match pool.kind() {
        PoolKind::MachineDeployment => format!("pool/{}", pool.meta().name),
        _ => pool.key().to_lowercase(),
    }
}

/// For completion: each pool of the kind by its name, or with its kind where the name could mean another.
pub fn spellings(store: &Store, kind: Option<PoolKind>) -> impl Iterator<Item = String> {
    store.pools().filter(move |pool| kind.is_none_or(|kind| kind == pool.kind())).map(move |pool| {
        let is_clear = pool.kind() == PoolKind::MachineDeployment
            || fitting(store, kind, &pool.meta().name).iter().all(|other| other.kind() == pool.kind());
        if is_clear { pool.meta().name.clone() } else { with_kind(pool) }
    })
}
