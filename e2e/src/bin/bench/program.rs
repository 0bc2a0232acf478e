//! Starts the controller as `deploy/` does, and reads from Linux what a process has cost.

use std::fs;
use std::path::Path;

use bed::controller::NAMESPACE;
use bed::host::{Process, scratch_dir, tools::product};
use bed::prelude::*;
use bed::wait::DEADLINE;

/// Returns when its caches are full. It has leader election, and watches every namespace unless a flag says otherwise.
pub async fn start_controller(kubeconfig: &Path, flags: &[&str]) -> Result<Process> {
    let mut args = vec![
        "run".to_owned(),
        format!("--kubeconfig={}", kubeconfig.display()),
        format!("--leader-elect-namespace={NAMESPACE}"),
        "--health-addr=127.0.0.1:0".to_owned(),
        "--metrics-addr=127.0.0.1:0".to_owned(),
    ];
    args.extend(flags.iter().map(|&flag| flag.to_owned()));
    let controller = Process::start(&product("machine-refresh")?, &args, &[], &scratch_dir("controller")?)?;
    // Not with `until`, whose pauses grow too long to time a start by.
    let started = Instant::now();
    while !controller.log().contains("Watching") {
        let may_yet = controller.exit_status().is_none() && started.elapsed() < DEADLINE;
        ensure!(may_yet, "the controller did not start:\n{}", controller.log_tail(20));
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    Ok(controller)
}

/// Lets it give up its Lease, so that the next one need not wait.
pub async fn stop_controller(controller: Process) -> Result<()> {
    controller.signal("TERM")?;
    ensure!(controller.exited().await?.success(), "the controller failed:\n{}", controller.log_tail(20));
    Ok(())
}

/// The time that its living threads have spent on a CPU.
pub fn cpu_time(process: &Process) -> Result<Duration> {
    let mut total = Duration::ZERO;
    for thread in fs::read_dir(format!("/proc/{}/task", process.id()))? {
        let counters = fs::read_to_string(thread?.path().join("schedstat"))?;
        total += Duration::from_nanos(counters.split(' ').next().unwrap_or_default().parse()?);
    }
    Ok(total)
}

/// The time that the machine's average core has had nothing to do.
pub fn idle_time() -> Result<Duration> {
    let all_cores: f64 = fs::read_to_string("/proc/uptime")?.split_whitespace().nth(1).unwrap_or_default().parse()?;
    Ok(Duration::from_secs_f64(all_cores / std::thread::available_parallelism()?.get() as f64))
}

/// The most that it has had resident, in MiB, its program text included.
pub fn peak_memory(process: &Process) -> Result<f64> {
    Ok(kibibytes(&format!("/proc/{}/status", process.id()), "VmHWM")? / 1024.0)
}

/// The most file descriptors that it has had open during `work`, looked at every 10 ms.
pub async fn peak_descriptors(process: &Process, work: impl Future<Output = Result<()>>) -> Result<usize> {
    let (mut work, mut most) = (std::pin::pin!(work), 0);
    loop {
        most = most.max(fs::read_dir(format!("/proc/{}/fd", process.id()))?.count());
        if let Ok(done) = tokio::time::timeout(Duration::from_millis(10), &mut work).await {
            return done.map(|()| most);
        }
    }
}

pub fn hardware() -> Result<String> {
    let cores = std::thread::available_parallelism()?;
    let memory = kibibytes("/proc/meminfo", "MemTotal")? / 1024.0 / 1024.0;
    let model = field("/proc/cpuinfo", "model name").unwrap_or_else(|_| std::env::consts::ARCH.to_owned());
    Ok(format!("{cores} cores of {model}, {memory:.0} GiB. Figures are medians, with the least and the most."))
}

fn kibibytes(file: &str, name: &str) -> Result<f64> {
    Ok(field(file, name)?.trim_end_matches(" kB").parse()?)
}

fn field(file: &str, name: &str) -> Result<String> {
    let text = fs::read_to_string(file).with_context(|| format!("reading {file}; the benchmark needs Linux"))?;
    let found = text.lines().filter_map(|line| line.split_once(':')).find(|(key, _)| key.trim() == name);
    Ok(found.with_context(|| format!("{file} has no {name}"))?.1.trim().to_owned())
}
