//! The schedules, and the tests that keep the simulator honest.

mod pass;
mod wrong_orders;

use std::collections::BTreeMap;
use std::time::Instant;

use super::coverage::Reached;
use super::safeguard::Safeguard;
use super::schedule::{self, Failure};

/// How many run with the unit tests, and how many it takes to reach all that `Coverage::gaps` asks for.
const SCHEDULES: u64 = 300;
const SCHEDULES_FOR_COVERAGE: u64 = 30_000;
const SEEDS_SHOWN: usize = 8;

fn number(variable: &str) -> Option<u64> {
    let text = std::env::var(variable).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("{variable} must be a whole number, not {text:?}")))
}

fn transcript(seed: u64) -> String {
    schedule::run(seed, None, true).transcript.unwrap().join("\n")
}

/// `hack/simulate` runs this test, and sets the variables.
#[test]
fn no_schedule_breaks_a_promise() {
    if let Some(seed) = number("SIM_REPLAY") {
        println!("{}", transcript(seed));
        return assert!(schedule::run(seed, None, false).judge.broken.is_empty(), "seed {seed} breaks a promise");
    }
    let (first, count) = (number("SIM_FIRST").unwrap_or(0), number("SIM_COUNT").unwrap_or(SCHEDULES));
    let started = Instant::now();
    let findings = schedule::run_all(first..first + count, None);
    println!("{count} schedules from seed {first} in {:.0?}: {} failed.", started.elapsed(), findings.failures.len());
    for (reached, times) in &findings.coverage.0 {
        if let Reached::Excused(race) = reached {
            println!("Excused {times} times: {race:?}");
        }
    }

    if let Some(failure) = findings.failures.first() {
        println!("\n{}\n", transcript(failure.seed));
        let mut by_rule: BTreeMap<&str, Vec<&Failure>> = BTreeMap::new();
        findings.failures.iter().for_each(|failure| by_rule.entry(failure.broken.rule).or_default().push(failure));
        for (rule, failures) in by_rule {
            println!("{} times, {rule}:", failures.len());
            failures.iter().take(SEEDS_SHOWN).for_each(|failure| println!("  {failure}"));
        }
        panic!("{failure}. To see it again: hack/simulate --replay {}", failure.seed);
    }
    if count >= SCHEDULES_FOR_COVERAGE {
        assert_eq!(findings.coverage.gaps(), [], "the schedules never reach these");
    }
}

#[test]
fn a_seed_replays_exactly() {
    for seed in 0..20 {
        assert_eq!(transcript(seed), transcript(seed));
    }
}

#[test]
fn each_safeguard_is_missed_when_it_is_taken_away() {
    use Safeguard::*;
    let expected = [
        (Finalizer, "a Machine too many is made"),
        (WaitForDeleting, "the wrong Machine is deleted"),
        (WaitForPaused, "the wrong Machine is deleted"),
        (WaitForSpare, "capacity is lost"),
        (Preconditions, "another's pause is taken over"),
        (LiveRead, "a paused Cluster is touched"),
        (ClusterPause, "a paused Cluster is touched"),
        (Contact, "a paused or unreachable Cluster is touched"),
        (FleetBudget, "a budget is exceeded"),
        (WorkloadLiveRead, "a sole replica goes down"),
        (LocalVolumes, "local data is lost"),
        (ZonalVolumes, "a volume is stranded"),
        (DisruptionBudgets, "a drain begins that a budget can never allow"),
        (SoleReplicas, "a sole replica goes down"),
        (DepartingNodes, "a sole replica goes down"),
        (StartupTaint, "the new Node cannot take pods"),
        (ScaleDownMark, "the autoscaler may remove the new Node"),
        (NodeMarked, "a mark is left in the workload cluster"),
        (DeadNodeAfter, "a drain is skipped too soon"),
        (WaitForVmGone, "pods are forced off a VM that may run"),
        (FenceFinalizer, "a mark is left in the workload cluster"),
    ];
    for (safeguard, rule) in expected {
        let failures = schedule::run_all(0..5 * SCHEDULES_FOR_COVERAGE, Some((safeguard, rule))).failures;
        let failure = failures.first().unwrap_or_else(|| panic!("without {safeguard:?}, never: {rule}"));
        println!("Without {safeguard:?}, {failure}");
        assert!(schedule::run(failure.seed, None, false).judge.broken.is_empty(), "{failure} with {safeguard:?} too");
    }
}
