//! `campaign create --dry-run`: the controller's own choice, made with the user's rights.

use std::collections::BTreeSet;
use std::iter::repeat_n;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use kube::core::Expression;

use crate::api::campaign::RefreshCampaignSpec;
use crate::api::keys::capi;
use crate::api::pool::PoolKind;
use crate::campaign::labels;
use crate::campaign::stages::Stages;
use crate::campaign::targets::{Choice, Criteria};
use crate::fleet::Store;
use crate::plugin::Exit;
use crate::plugin::screen::{Tone, count, print_notice};
use crate::plugin::session::Session;
use crate::plugin::table::{self, Column};
use crate::text::listed;
use crate::view::{Kind, Machine, Pool};

pub async fn run(mut session: Session, spec: &RefreshCampaignSpec, watch_filter: Option<&str>) -> Result<Exit> {
    let mut criteria = Criteria::parse(&spec.targets).map_err(|fault| anyhow!(fault))?;
    if let Some(value) = watch_filter {
        criteria.machines.get_or_insert_default().extend([Expression::Equal(capi::WATCH_FILTER.into(), value.into())]);
    }
    session.namespace = if let [only] = &criteria.namespaces[..] { Some(only.clone()) } else { None };
    session.load(&[Kind::Cluster, Kind::MachineDeployment, Kind::MachineSet, Kind::Machine]).await?;
    let matching = labels::matching(&session.api, &criteria, criteria.candidates(&session.fleet.store)).await;
    let matching = matching.map_err(|unread| anyhow!("the targets cannot be listed. {}", unread.message))?;
    let members = matching.iter().filter(|machine| machine.is_in_control_plane());
    let namespaces = BTreeSet::from_iter(members.map(|machine| machine.meta.namespace.as_str()));
    session.look_for_control_planes_flag(Vec::from_iter(namespaces)).await;

    let choice = Choice::among(matching, spec, &session.fleet, session.now());
    let stored = match choice.to_stored("") {
        Ok(stored) => stored,
        Err(refusal) => {
            session.screen.say(&format!("The campaign would be refused. {}", refusal.message));
            return Ok(Exit::BadNews);
        }
    };
    let total = choice.targets.len();
    let stages = Vec::from_iter(Stages::new(&spec.stages, total).map_err(|fault| anyhow!(fault))?.after(0, total));
    let numbers =
        stages.iter().zip(1..).flat_map(|(stage, number): (_, u32)| repeat_n(number.to_string(), stage.machines));
    let column = |title, cell: fn(&Machine) -> &str| {
        let cells = choice.targets.iter().map(|machine| (Tone::PLAIN, cell(machine).to_owned()));
        Column { title, cells: cells.collect(), is_optional: matches!(title, "CLUSTER" | "POOL") }
    };
    let columns = vec![
        Column { title: "STAGE", cells: numbers.map(|number| (Tone::PLAIN, number)).collect(), is_optional: false },
        column("NAMESPACE", |it| &it.meta.namespace),
        column("CLUSTER", |it| &it.cluster),
        column("POOL", |it| it.pool().map_or("", |key| PoolKind::of(key).1)),
        column("MACHINE", Machine::name),
        column("NODE", |it| it.node.as_deref().unwrap_or_default()),
    ];
    session.screen.show(&table::render(&session.screen, columns));
    let approvals = stages.iter().filter(|stage| stage.needs_approval).count();
    session.screen.say(&format!(
        "Would refresh {} in {}, with {}. Nothing was changed.",
        count(total, "Machine"),
        count(stages.len(), "stage"),
        count(approvals, "approval")
    ));
    let holds_back = stages.len() > 1 || approvals > 0 || spec.paused == Some(true);
    rollouts(&session.fleet.store, &choice.targets, holds_back).inspect(|warning| print_notice("warning", warning));
    if stored.left_out == 0 {
        return Ok(Exit::Done);
    }
    print_notice("warning", &format!("It would not end as a success. {}", stored.left_out_message));
    Ok(Exit::BadNews)
}

/// A rollout knows nothing of stages, soaks and approvals. One that has yet to begin matters only to a campaign that
/// holds some of its targets back.
pub fn rollouts(store: &Store, targets: &[Arc<Machine>], holds_back: bool) -> Option<String> {
    let rolls_by_itself = |machine: &Arc<Machine>| match store.pool(&machine.meta.namespace, machine.pool()?)? {
        Pool::MachineSet(_) => None,
        Pool::MachineDeployment(pool) if pool.on_delete => None,
        pool => Some(format!("{} {}/{}", pool.kind(), pool.meta().namespace, pool.meta().name)),
    };
    let rolling = BTreeSet::from_iter(targets.iter().filter(|it| it.outdated).filter_map(rolls_by_itself));
    let mut others = BTreeSet::from_iter(targets.iter().filter(|_| holds_back).filter_map(rolls_by_itself));
    others.retain(|pool| !rolling.contains(pool));
    let sentences = [
        ("A rollout is under way, and goes first", rolling),
        ("A new template would start a rollout, which goes first", others),
    ]
    .into_iter()
    .filter(|(_, pools)| !pools.is_empty())
    .map(|(lead, pools)| format!("{lead}, in {}. ", listed(pools)));
    Some(String::from_iter(sentences)).filter(|text| !text.is_empty()).map(|text| {
        text + "Cluster API then replaces every Machine, with no canary, soak or approval. To leave that to the \
                campaign, set a MachineDeployment's spec.rollout.strategy.type to OnDelete before its template changes."
    })
}
