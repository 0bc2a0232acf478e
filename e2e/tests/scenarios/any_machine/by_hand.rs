//! The manual's steps that release a control plane without the program.

use bed::prelude::*;

use super::{give_up, start_with_control_planes, with_a_dead_machine};
use crate::as_typed::page::shell_blocks;
use crate::as_typed::shell::Shell;

#[test]
fn the_steps_by_hand_keep_a_held_machine_and_remove_its_spare() {
    provider_scenario(async |s| {
        let plane = s.control_plane_of(1).await?;
        let (old, controller) = (&plane.originals[0], start_with_control_planes(s).await?);
        s.cloud.join_next_as(Health::NotReady);
        s.flag(old).await?;
        let spare = plane.new_machine().await?;
        s.api.wait(MACHINE, &spare, "is a member of etcd", |it| it.is("EtcdMemberHealthy")).await?;
        controller.kill();

        let shell = Shell::on(&s.api)?.with("OLD", old).with("SPARE", &spare);
        shell.run(&shell_blocks("Release a control plane")?.concat()).await?;
        // As deleting the CRDs would.
        shell.run("kubectl delete machinerefreshes --all").await?;
        s.api.unannotate(MACHINE, old, keys::REFRESH).await?;
        plane.is_as_it_was().await.map(drop)
    });
}

#[test]
fn the_steps_by_hand_take_back_a_machine_that_was_handed_back() {
    provider_scenario(async |s| {
        // A control plane does not remediate its only Machine. It writes its own reason over ours, and the request stands.
        let (plane, dead) = with_a_dead_machine(s, 1).await?;
        let controller = start_with_control_planes(s).await?;
        give_up(s, &dead).await?;
        s.api.wait(MACHINE, &dead, "is refused", |it| it.reason("OwnerRemediated") == "CannotBeRemediated").await?;
        controller.kill();

        let shell = Shell::on(&s.api)?.with("OLD", &dead);
        shell.run(&shell_blocks("Take back a control-plane Machine")?.concat()).await?;
        shell.run("kubectl delete machinerefreshes --all").await?;
        let machine = s.api.get(MACHINE, &dead).await?;
        assert_eq!([machine.reason("OwnerRemediated"), machine.reason("HealthCheckSucceeded")], ["", ""]);
        assert_eq!(machine.annotation(keys::SKIP_REMEDIATION), None);
        plane.is_unmarked().await
    });
}
