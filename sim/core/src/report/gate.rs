//! What the release gate adds to a report: its stages, its requirements, and what it left behind.

use std::{collections::BTreeMap, fmt, path::PathBuf, time::Duration};

use serde::{Deserialize, Serialize};

use super::{Count, Coverage, Report, Verdict, json};

/// The gate's stages, in the order that they run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[derive(strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Stage {
    Scenarios,
    Guards,
    Sweep,
    FreshSeeds,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Gate {
    pub stages: BTreeMap<Stage, Effort>,
    /// One for each thing that broke, by its name.
    pub findings: BTreeMap<String, Finding>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Effort {
    pub verdict: Verdict,
    runs: u64,
    failed: u64,
    #[serde(rename = "wall_seconds", with = "json::seconds")]
    wall: Duration,
}

/// A failure, saved as a scenario file with its timeline beside it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Finding {
    pub steps: u64,
    /// A failure that does not come again, such as one of determinism, is saved whole.
    pub shrunk: bool,
    pub file: PathBuf,
    pub timeline: Option<PathBuf>,
    pub replay: String,
}

/// Something that the gate needs in order to pass, and how it stands.
pub(super) struct Requirement {
    pub name: &'static str,
    pub verdict: Verdict,
    pub detail: String,
}

impl Gate {
    pub fn absorb(&mut self, other: Self) {
        for (stage, more) in other.stages {
            let effort = self.stages.entry(stage).or_default();
            effort.verdict = effort.verdict.max(more.verdict);
            effort.runs += more.runs;
            effort.failed += more.failed;
            effort.wall = effort.wall.max(more.wall);
        }
        for (broken, finding) in other.findings {
            let kept = self.findings.entry(broken).or_insert(finding.clone());
            if (finding.steps, &finding.file) < (kept.steps, &kept.file) {
                *kept = finding;
            }
        }
    }
}

impl Report {
    /// Makes this a gate's report, and adds a stage to it.
    pub(crate) fn add_stage(&mut self, stage: Stage, mut report: Self) {
        let failures = report.scenarios.values();
        let effort = Effort {
            verdict: report.worst(),
            runs: report.runs,
            failed: failures.flat_map(|outcome| outcome.failed.values()).sum(),
            wall: report.wall,
        };
        if stage == Stage::Guards {
            // What a system with a guard off reaches says nothing about the real one.
            report.coverage = Coverage::default();
        }
        self.wall += report.wall;
        self.absorb(report);
        let gate = self.gate.get_or_insert_default();
        gate.stages.insert(stage, effort);
    }

    pub(crate) fn add_finding(&mut self, broken: &str, finding: Finding) {
        match &mut self.gate {
            Some(gate) => &mut gate.findings,
            None => &mut self.findings,
        }
        .insert(broken.to_owned(), finding);
    }

    pub(super) fn finding(&self, broken: &str) -> Option<&Finding> {
        self.gate
            .as_ref()
            .map_or(&self.findings, |gate| &gate.findings)
            .get(broken)
    }

    /// None, unless this is a gate's report.
    pub(super) fn requirements(&self) -> Vec<Requirement> {
        let Some(gate) = &self.gate else {
            return Vec::new();
        };
        let stages = gate.stages.iter();
        let stages = stages.map(|(stage, effort)| self.stage(*stage, effort));
        stages.chain([self.windows(), self.determinism()]).collect()
    }

    fn stage(&self, stage: Stage, effort: &Effort) -> Requirement {
        let mut detail = match stage {
            Stage::Scenarios => format!("{}; ", Count(self.scenarios.len() as u64, "scenario")),
            Stage::Guards => format!("{}; ", self.guards_caught()),
            Stage::Sweep => format!("{}; ", self.sweep.unwrap_or_default()),
            Stage::FreshSeeds => String::new(),
        };
        let (runs, seconds) = (Count(effort.runs, "run"), effort.wall.as_secs_f64());
        detail += &format!("{runs} in {seconds:.1} s");
        if effort.failed > 0 {
            detail += &format!(", {}", Count(effort.failed, "failure"));
        }
        Requirement {
            name: stage.into(),
            verdict: effort.verdict,
            detail,
        }
    }

    fn windows(&self) -> Requirement {
        let (missed, all) = (self.windows_missed(), self.coverage.windows.len());
        let mut detail = format!("{} of {all} crashed in", all - missed.len());
        if self.shard.is_none() && !missed.is_empty() {
            detail += &format!("; missed: {}", missed.join(", "));
        }
        self.of_the_whole("windows", missed.is_empty(), detail)
    }

    fn determinism(&self) -> Requirement {
        let outcomes = self.scenarios.values();
        let differed: u64 = outcomes
            .filter_map(|outcome| outcome.failed.get("determinism"))
            .sum();
        let detail = format!(
            "{} made twice, {differed} differed",
            Count(self.reruns, "run")
        );
        let mut requirement = self.of_the_whole("determinism", self.reruns > 0, detail);
        if differed > 0 {
            requirement.verdict = Verdict::Violated;
        }
        requirement
    }

    /// A requirement that the shards need only meet between them.
    fn of_the_whole(&self, name: &'static str, met: bool, detail: String) -> Requirement {
        let (verdict, detail) = match (met, &self.shard) {
            (true, _) => (Verdict::Pass, detail),
            (false, Some(_)) => (Verdict::Pass, detail + " in this shard; `merge` judges"),
            (false, None) => (Verdict::Inconclusive, detail),
        };
        Requirement {
            name,
            verdict,
            detail,
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let label = if self.shrunk { "shrunk:" } else { "saved:" };
        let steps = Count(self.steps, "step");
        writeln!(f, "  {label:<9} {steps}: {}", self.replay)?;
        let mut timeline = self.timeline.iter();
        timeline.try_for_each(|page| writeln!(f, "  timeline: {}", page.display()))
    }
}
