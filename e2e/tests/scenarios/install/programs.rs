//! The programs as `cargo install` leaves them.

use bed::controller::NAMESPACE as HOME;
use bed::prelude::*;

use super::page;
use super::pod::Pod;
use super::shell::Shell;

#[test]
#[ignore = "hack/test-install installs the programs, and runs this"]
fn installed_outside_the_checkout_both_programs_do_a_refresh() {
    let dirs = std::env::var_os("INSTALLED_DIRS").expect("run hack/test-install, which sets INSTALLED_DIRS");
    scenario_for_each(std::env::split_paths(&dirs), async |s, dir| {
        ensure!(dir.join("kubectl-refresh").exists(), "the plugin was not installed");
        let shell = Shell::on(&s.api)?.with_programs_from(&dir)?;
        let crds = shell.run("machine-refresh crds").await?;
        assert_eq!(crds, page::read("charts/machine-refresh/generated/crds.yaml")?);

        let pool = s.pool_of(1).await?;
        let old = &pool.originals[0];
        let deployment = s.api.within(HOME).get(DEPLOYMENT, "machine-refresh").await?;
        let _pod = Pod::start(s, &deployment, &dir.join("machine-refresh")).await?;
        shell.run(&format!("kubectl refresh machine {old} --wait")).await?;
        assert_eq!(s.api.get(MACHINE_REFRESH, old).await?.phase(), "Succeeded");
        s.promises.verdict().await
    });
}
