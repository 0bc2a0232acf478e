//! Machines that belong to no MachineDeployment, and those of real providers.

mod by_hand;
mod control_planes;
mod other_pools;
mod repairs;
mod rollbacks;

use bed::controller::Controller;
use bed::prelude::*;

async fn start_with_control_planes(s: &Scenario) -> Result<Controller> {
    s.controller().flag("--control-planes").start().await
}

/// A control plane, and the Machine whose VM has died. Its health check has yet to fail that Machine.
async fn with_a_dead_machine(s: &Scenario, replicas: usize) -> Result<(ControlPlane, String)> {
    let plane = s.control_plane_of(replicas).await?;
    let dead = plane.originals[0].clone();
    // Not with our template: a check that has one writes nothing on a Machine that has never failed it.
    plane.health_check().after(secs(3600)).create().await?;
    s.api.wait(MACHINE, &dead, "passes the check", |it| it.is("HealthCheckSucceeded")).await?;
    s.cloud.set_health(&dead, Health::Dead)?;
    s.api.wait(MACHINE, &dead, "is known to be down", |it| !it.is("NodeReady") && !it.is("EtcdPodHealthy")).await?;
    Ok((plane, dead))
}

async fn give_up(s: &Scenario, machine: &str) -> Result<Object> {
    let spec = json!({"machineName": machine, "strategy": "DeleteFirst"});
    s.api.create(json!({"kind": "MachineRefresh", "metadata": {"name": machine}, "spec": spec})).await
}

/// The writes of a control plane's `Surge`, in order.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Write {
    Begin,
    Hold,
    Outdate,
    Touch,
    LiftHold,
    RemoveFinalizer,
}

impl Write {
    const ALL: [Self; 6] = [Self::Begin, Self::Hold, Self::Outdate, Self::Touch, Self::LiftHold, Self::RemoveFinalizer];

    fn on(self, old: &str) -> Match {
        let of_old = Match::verb("patch").of(MACHINE).named(old).except_status();
        match self {
            Self::Begin => of_old.containing(keys::ATTEMPT),
            Self::Hold => of_old.containing(&format!(r#""{}":"true""#, keys::HELD)),
            Self::Outdate => Match::verb("patch").of(DEV_MACHINE).containing(keys::OURS),
            Self::Touch => {
                of_old.containing("outdating").containing("baseline").when(|it| !it.body.contains(keys::HELD))
            }
            Self::LiftHold => of_old.containing("replaced-by"),
            Self::RemoveFinalizer => of_old.containing("finalizers").when(|it| !it.body.contains("annotations")),
        }
    }
}
