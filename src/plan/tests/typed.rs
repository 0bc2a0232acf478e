//! The values that people give the annotation.

use serde_json::json;

use super::fixture::World;
use crate::api::keys;
use crate::view::Kind;

/// Whether the Machine is queued, and else our condition on what is annotated, as "reason: message".
fn outcome(kind: Kind, value: &str) -> String {
    let mut world = World::with_pool_of(1);
    world.annotate(kind, if kind == Kind::Machine { "md-0" } else { "md" }, keys::REFRESH, value);
    if !world.settle("md").queue.is_empty() {
        return "queued".to_owned();
    }
    world.next_condition(kind).map_or("nothing".to_owned(), |it| format!("{}: {}", it.reason, it.message))
}

#[track_caller]
fn assert_outcomes(kind: Kind, table: &[(&[&str], &str)]) {
    for (values, expected) in table {
        for value in *values {
            let outcome = outcome(kind, value);
            assert!(outcome.contains(expected), "{value:?} on a {kind} gives {outcome:?}");
        }
    }
}

const AT_TWO: &[&str] =
    &["2099-03-01T02:00:00Z", " 2099-03-01t03:00+01:00\n", "2099-03-01 02:00", "2099-03-01 02:00 utc"];
const NO: &[&str] = &["never", "None", " DISABLED "];
const UNCLEAR: &[&str] =
    &["03/01/2099", "1.3.2099 02:00", "2099/03/01", "2099-3-1", "2099-02-30", "2099-03-01 02:00 CET"];

#[test]
fn a_time_on_a_machine_waits_for_that_time() {
    assert_outcomes(
        Kind::Machine,
        &[
            (AT_TWO, "Scheduled: At 2099-03-01T02:00:00Z"),
            (&["2099-03-01"], "Scheduled: At 2099-03-01T00:00:00Z"),
            (NO, "nothing"),
            (UNCLEAR, "Write a time like"),
            (&["2026-01-31", "2099-03-01 bad NIC", "20990301", "10.0.0.5", "5.15.0-91", "never boots"], "queued"),
        ],
    );

    let mut world = World::with_pool_of(1);
    world.annotate(Kind::Machine, "md-0", keys::REFRESH, "2026-03-01");
    world.post();
    world.now = world.plan("md").wake_at.unwrap();
    assert_eq!((json!(world.now), world.settle("md").queue), (json!("2026-03-01T00:00:00Z"), vec!["md-0".to_owned()]));
}

#[test]
fn a_value_on_a_pool_works_or_the_message_names_the_cause() {
    assert_outcomes(
        Kind::MachineDeployment,
        &[
            (AT_TWO, "Scheduled: At 2099-03-01T02:00:00Z"),
            (&["2026-01-05", "2026-01-05T10:00:00", " ALL "], "queued"),
            (NO, "nothing"),
            (UNCLEAR, "Write a time like"),
            (&[" yes ", "On", "*", "all,"], "For the whole pool, write \"all\" alone"),
        ],
    );
}

#[test]
fn a_value_that_is_a_time_as_a_whole_is_kept_to_or_reported_and_a_refusal_asks_for_nothing() {
    let at_midnight = ["March 1 2099", "1 march 2099", "Mar. 1st, 2099", "1-MAR-2099", "on the 1st of March 2099"];
    let at_two = [
        "March 1 2099 02:00",
        "20990301T0200",
        "March 1, 2099 at 2 AM",
        "Sun Mar  1 02:00:00 UTC 2099",
        "Sun, 01 Mar 2099 03:00:00 +0100",
        "not before 1 March 2099 2:00",
    ];
    let unclear = [
        "Saturday 02:00",
        "tomorrow",
        " Tonight! ",
        "later",
        "next week",
        "in 2 hours",
        "+2h",
        "2 h",
        "2099-03-01_02:00",
        "2099-03-01T25:00:00Z",
        "20990301 02:00",
        "02:00",
        "2am",
        "today 22:00",
        "March 1",
        "March 2099",
        "3/1/99",
        "wait until Monday",
        "after the weekend",
        "0 2 * * 6",
        "February 30 2099",
        "Monday March 1 2099",
        "March 1 2099 02:00 CET",
        "2099-03-01 2pm Berlin time",
        "\"2099-03-01\"",
    ];
    let refusals =
        ["not yet", "Not now.", "NOT_YET", "\"false\"", "n", "on hold", "don’t", "do not refresh before the audit"];
    for kind in [Kind::Machine, Kind::MachineDeployment] {
        assert_outcomes(
            kind,
            &[
                (&at_midnight, "Scheduled: At 2099-03-01T00:00:00Z"),
                (&at_two, "Scheduled: At 2099-03-01T02:00:00Z"),
                (&unclear, "TimeUnclear"),
                (&refusals, "nothing"),
                (&["not yet, the backup runs"], "nothing"),
            ],
        );
    }
    let reasons = [
        "bad NIC since March 1",
        "failed on Saturday 02:00",
        "may be broken",
        "not ready",
        "not yet patched",
        "no node",
        "now",
        "today",
        "y",
        "10.10.10.10",
        "2",
        "1.30.10",
        "INC-2099",
        "Sat Jan 31 12:00:00 UTC 2026",
    ];
    assert_outcomes(Kind::Machine, &[(&reasons, "queued")]);
    assert_outcomes(Kind::MachineDeployment, &[(&["sun-1", "n-0", "node/monday"], "NameNotFound")]);
}
