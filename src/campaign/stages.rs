//! What a campaign's stages mean for a number of targets.

use jiff::SignedDuration;

use crate::api::campaign::{Approval, Stage};
use crate::api::quantity::parse_duration;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SizedStage {
    pub machines: usize,
    pub soak: SignedDuration,
    pub needs_approval: bool,
}

/// Never empty.
pub struct Stages(Vec<SizedStage>);

impl Stages {
    pub fn new(stages: &[Stage], targets: usize) -> Result<Self, String> {
        let sized = |(index, stage): (usize, &Stage)| {
            let at = |field: &str, fault: String| format!("spec.stages[{index}].{field}: {fault}");
            let soak = stage.soak.as_ref().map(|soak| parse_duration(&soak.0)).transpose();
            Ok(SizedStage {
                machines: stage.count.parse().map_err(|fault| at("count", fault))?.of(targets).max(1),
                soak: soak.map_err(|fault| at("soak", fault))?.unwrap_or_default(),
                needs_approval: stage.approval == Some(Approval::Manual),
            })
        };
        let mut all = stages.iter().enumerate().map(sized).collect::<Result<Vec<_>, String>>()?;
        if all.is_empty() {
            all.push(SizedStage { machines: targets.max(1), soak: SignedDuration::ZERO, needs_approval: false });
        }
        Ok(Self(all))
    }

    /// Numbers count from 1. The last stage repeats.
    pub fn get(&self, number: u32) -> SizedStage {
        self.0[(number as usize).clamp(1, self.0.len()) - 1]
    }

    /// The stages after this one that the pending targets fill.
    pub fn after(&self, number: u32, mut pending: usize) -> impl Iterator<Item = SizedStage> {
        (number + 1..).map_while(move |number| {
            let stage = self.get(number);
            let machines = stage.machines.min(pending);
            pending -= machines;
            (machines > 0).then_some(SizedStage { machines, ..stage })
        })
    }
}
