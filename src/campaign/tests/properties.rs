//! What holds for any order of events, and for a large fleet.

use std::collections::BTreeSet;

use serde_json::json;

use super::fixture::World;
use crate::api::campaign_reason::CampaignReason::{Completed, QueryFiring};
use crate::campaign::decide::{Action, MAX_OPEN};
use crate::campaign::hold::Answer;
use crate::view::Kind;

#[test]
fn through_any_crash_and_any_edit_no_target_is_asked_for_twice_or_past_a_hold_and_the_campaign_ends() {
    for seed in 0..300 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (total, size) = (rng.usize(1..12), rng.usize(1..4));
        let stages = json!([{"count": 1, "soak": "5m"}, {"count": size, "approval": "Manual"}]);
        let mut world = World::new(total, json!({"stages": stages, "maxFailures": rng.u32(0..2)}));
        for _ in 0..120 {
            let open = rng.choice(world.open());
            match (rng.u8(0..14), open) {
                (0, _) => world.set(json!({"paused": rng.u8(0..4) == 0})),
                (1, _) => {
                    world.answer = if rng.u8(0..4) == 0 { Answer::Holds(QueryFiring.note("")) } else { Answer::Clear }
                }
                (2, _) => world.set(json!({"approvedStage": world.status().unapproved_stage})),
                (3, _) => world.pass(3),
                (4 | 5, Some(machine)) => world.replace(&machine),
                (6, Some(machine)) if rng.bool() => world.fail(&machine),
                (6, Some(machine)) => world.end(&machine, "Cancelled", "Cancelled"),
                (7, _) if rng.u8(0..4) == 0 => world.delete(Kind::Machine, &format!("m{}", rng.usize(0..total))),
                _ if !world.status().has_ended() => decide_and_crash(&mut world, &mut rng, seed, size),
                _ => {}
            }
        }

        world.answer = Answer::Clear;
        world.set(json!({"paused": false, "maxFailures": total}));
        let has_ended = (0..3 * total + 3).any(|_| {
            world.replace_all_open();
            world.pass(5);
            world.set(json!({"approvedStage": world.status().unapproved_stage}));
            world.settle().is_ending()
        });
        assert!(has_ended, "seed {seed}: {:?}", world.status());
        assert_eq!(world.created.len(), BTreeSet::from_iter(&world.created).len(), "seed {seed}");
        let no_target_is_left = world.store.machines.all().all(|machine| machine.name().starts_with("new-"));
        assert!(world.status().reason() != Some(Completed) || no_target_is_left, "seed {seed}");
    }
}

/// Makes some of one decision's writes.
fn decide_and_crash(world: &mut World, rng: &mut fastrand::Rng, seed: u64, size: usize) {
    let (plan, spec) = (world.plan(), &world.campaign.spec);
    let status = &plan.status;
    let is_held = spec.paused == Some(true)
        || world.answer != Answer::Clear
        || status.failed.unwrap() as u32 > spec.max_failures.unwrap();
    let starts_stage = status.stage > world.status().stage.or(Some(0));
    let goes_on = plan.actions.iter().any(|action| matches!(action, Action::Create(_) | Action::LetGo(_)));
    assert!(!(is_held && (goes_on || starts_stage)), "seed {seed}: {plan:?}");
    assert!(!starts_stage || status.stage == Some(1) || status.stage == spec.approved_stage, "seed {seed}: {plan:?}");
    assert!(status.active.unwrap() as usize <= if status.stage == Some(1) { 1 } else { size }, "seed {seed}: {plan:?}");
    let counts = [status.pending, status.active, status.replaced, status.gone, status.failed, status.skipped];
    assert_eq!(counts.into_iter().sum::<Option<i32>>(), status.targets, "seed {seed}");

    let landed = rng.usize(0..=plan.actions.len() + 2);
    plan.actions.iter().take(landed).for_each(|action| world.act(action));
    if landed > plan.actions.len() {
        world.campaign.status = plan.status;
    }
}

#[test]
fn ten_thousand_targets_take_about_one_write_each_and_a_wait_takes_none() {
    let mut world = World::new(10_000, json!({"stages": [{"count": 1, "soak": "1h"}, {"count": "50%"}]}));
    let mut rounds = 0;
    while world.settle() != Completed {
        assert!(world.open().len() <= MAX_OPEN && json!(world.status()).to_string().len() < 1000);
        let before = world.writes;
        world.pass(20);
        world.settle();
        // Only the end of the soak is a change.
        assert!(world.writes == before || rounds == 3, "round {rounds}");
        if rounds != 3 {
            world.replace_all_open();
        }
        rounds += 1;
    }
    assert_eq!((world.created.len(), world.status().stage), (10_000, Some(3)));
    // Each of the 100 pages of the report is written when its stage starts, and when its targets end.
    assert!(world.writes < 10_350, "{}", world.writes);
}
