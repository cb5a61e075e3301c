//! A report as text for a terminal.

use std::{
    collections::BTreeMap,
    fmt::{self, Formatter},
};

use super::{Coverage, Failure, Outcome, Report, Verdict, skipped::AllSkipped};

/// Of the scenarios that share a doubt, this many are named.
const DOUBTS_LISTED: usize = 3;

/// A number of things, such as `1 run` or `12,000 runs`.
pub struct Count(pub u64, pub &'static str);

impl fmt::Display for Count {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let plural = if self.0 == 1 { "" } else { "s" };
        write!(f, "{} {}{plural}", indicatif::HumanCount(self.0), self.1)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.gate.is_none() && !self.guards.is_empty() {
            self.guard_table(f)?;
        } else {
            self.scenario_table(f)?;
        }
        write!(f, "{}{}", AllSkipped(self), AllDoubts(self))?;
        for group in self.failure_groups() {
            write!(f, "\n{}", Stories(self, &group))?;
        }
        writeln!(f)?;
        if self.gate.is_some() {
            self.gate_table(f)?;
        }
        write!(f, "{}", self.totals())?;
        if let Some(share) = &self.shard {
            writeln!(f, "shard:    {}", share.part)?;
        }
        if let Some(cause) = self.unfinished() {
            writeln!(f, "note:     {cause}")?;
        }
        writeln!(f, "{:<9} {}", format!("{}:", self.verdict), self.effort())
    }
}

impl Report {
    /// A gate has many scenarios, and shows only those that did not pass.
    fn scenario_table(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let width = self.scenarios.keys().map(String::len).max().unwrap_or(0);
        for (name, outcome) in self.outcomes() {
            if self.gate.is_some() && outcome.verdict != Verdict::Violated {
                continue;
            }
            let (mark, runs) = (mark(outcome.verdict), Count(outcome.runs, "run"));
            write!(f, "{mark:<6}  {name:<width$}  {runs}")?;
            for (broken, runs) in &outcome.failed {
                write!(f, ", {runs} broke {broken}")?;
            }
            if !outcome.skipped.is_empty() {
                write!(
                    f,
                    ", {} skipped",
                    Count(outcome.skipped.len() as u64, "part")
                )?;
            }
            writeln!(f)?;
        }
        Ok(())
    }

    fn guard_table(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let width = self.guards.keys().map(String::len).max().unwrap_or(0);
        for (name, catch) in &self.guards {
            let mark = match catch.verdict() {
                Verdict::Pass => "caught",
                _ => "MISSED",
            };
            writeln!(f, "{mark}  {name:<width$}  {catch}")?;
        }
        Ok(())
    }

    fn gate_table(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for need in self.requirements() {
            let mark = mark(need.verdict);
            writeln!(f, "{mark:<6}  {:<11}  {}", need.name, need.detail)?;
        }
        writeln!(f)
    }

    pub(super) fn guards_missed(&self) -> Vec<&str> {
        let guards = self.guards.iter();
        let missed = guards.filter(|(_, catch)| catch.verdict() != Verdict::Pass);
        missed.map(|(name, _)| name.as_str()).collect()
    }

    pub(super) fn guards_caught(&self) -> String {
        let (missed, all) = (self.guards_missed(), self.guards.len());
        let mut caught = format!("{} of {all} caught", all - missed.len());
        if self.gate.is_some() && !missed.is_empty() {
            caught += &format!("; missed: {}", missed.join(", "));
        }
        caught
    }

    pub(super) fn effort(&self) -> String {
        format!(
            "{}, {} in {:.1} s, digest {:016x}",
            Count(self.runs, "run"),
            Count(self.simulated.as_secs(), "simulated second"),
            self.wall.as_secs_f64(),
            self.digest,
        )
    }

    pub(super) fn totals(&self) -> String {
        if self.gate.is_none() && !self.guards.is_empty() {
            return format!("guards:   {}\n", self.guards_caught());
        }
        let Coverage {
            windows,
            faults,
            recoveries,
            judged,
            seen,
            ..
        } = &self.coverage;
        let counts = self.headlines.iter().map(|name| {
            let count = indicatif::HumanCount(seen.get(*name).copied().unwrap_or(0));
            format!("{} {count}, ", name.replace('-', " "))
        });
        let mut totals = self
            .people
            .iter()
            .map(|people| format!("people:   {people}\n"))
            .collect::<String>();
        for (invariant, waiting) in &self.waiting {
            let (count, example) = (indicatif::HumanCount(waiting.count), &waiting.example);
            totals +=
                &format!("waiting:  {count} of {invariant}, on a lost node. One is: {example}\n");
        }
        let faults = indicatif::HumanCount(faults.values().sum());
        totals += &format!("seen:     {}faults {faults}\n", counts.collect::<String>());
        let some = |counts: &BTreeMap<_, u64>| counts.values().filter(|count| **count > 0).count();
        let reached = windows.values().filter(|visits| visits.reached > 0).count();
        let crashed = windows.values().filter(|visits| visits.crashed > 0).count();
        let covered = [
            (
                reached,
                windows.len(),
                &*format!("windows reached and {crashed} crashed in"),
            ),
            (some(recoveries), recoveries.len(), "recovery branches"),
            (some(judged), judged.len(), "invariants"),
        ]
        .map(|(some, all, what)| (all > 0).then(|| format!("{some} of {all} {what}")));
        totals += &format!(
            "covered:  {}\n",
            Vec::from_iter(covered.into_iter().flatten()).join(", ")
        );
        if let Some(points) = self.sweep.filter(|_| self.gate.is_none()) {
            totals += &format!("swept:    {points}\n");
        }
        if let Some(explored) = &self.explored {
            totals += &format!("explored: {explored}\n");
        }
        if let Some(seeds) = &self.new_seeds {
            totals += &format!("seeds:    {seeds:?}\n");
        }
        if self.earlier_failures > 0 {
            totals += &format!(
                "earlier:  {} ran first\n",
                Count(self.earlier_failures, "saved failure")
            );
        }
        totals
    }
}

fn mark(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Pass => "ok",
        Verdict::Inconclusive => "UNSURE",
        Verdict::Violated => "FAILED",
    }
}

/// Failures of one kind. The first gets its full story, and the others a command each.
pub(super) struct Stories<'a>(pub &'a Report, pub &'a [&'a Failure]);

impl fmt::Display for Stories<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self(report, [first, others @ ..]) = self else {
            return Ok(());
        };
        write!(f, "{first}")?;
        if let Some(finding) = report.finding(&first.invariant) {
            write!(f, "{finding}")?;
        }
        others
            .iter()
            .try_for_each(|other| writeln!(f, "  likewise: {}", other.replay))
    }
}

/// Why one scenario is inconclusive.
pub(super) struct Doubts<'a>(pub &'a str, pub &'a Outcome);

impl Doubts<'_> {
    fn tell(&self, f: &mut Formatter<'_>, cause: &str) -> fmt::Result {
        let Self(name, outcome) = self;
        let doubt = &outcome.inconclusive[cause];
        writeln!(f, "\n{name} is inconclusive: {cause}")?;
        if let Some(replay) = &doubt.replay {
            writeln!(f, "  in {} of {}", doubt.runs, Count(outcome.runs, "run"))?;
            writeln!(f, "  replay:   {replay}")?;
        }
        Ok(())
    }
}

impl fmt::Display for Doubts<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut causes = self.1.inconclusive.keys();
        causes.try_for_each(|cause| self.tell(f, cause))
    }
}

/// Every doubt of a report, by cause.
pub(super) struct AllDoubts<'a>(pub &'a Report);

impl fmt::Display for AllDoubts<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut by_cause: BTreeMap<&str, Vec<_>> = BTreeMap::new();
        for (name, outcome) in &self.0.scenarios {
            for cause in outcome.inconclusive.keys() {
                by_cause
                    .entry(cause)
                    .or_default()
                    .push(Doubts(name, outcome));
            }
        }
        for (cause, doubts) in by_cause {
            let (listed, rest) = doubts.split_at(doubts.len().min(DOUBTS_LISTED));
            listed.iter().try_for_each(|doubts| doubts.tell(f, cause))?;
            if !rest.is_empty() {
                writeln!(
                    f,
                    "  likewise: {}",
                    Count(rest.len() as u64, "more scenario")
                )?;
            }
        }
        Ok(())
    }
}

/// Every count that a report holds, a line each.
pub(crate) struct CoverageTables<'a>(pub &'a Coverage);

impl fmt::Display for CoverageTables<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Coverage {
            windows,
            operations,
            faults,
            recoveries,
            judged,
            seen,
        } = self.0;
        for (title, table) in [("window", windows), ("operation", operations)] {
            writeln!(f, "{title:<42}{:>12}{:>12}", "reached", "crashed")?;
            for (name, visits) in table {
                writeln!(
                    f,
                    "  {name:<40}{:>12}{:>12}",
                    visits.reached, visits.crashed
                )?;
            }
            writeln!(f)?;
        }
        for (title, unit, table) in [
            ("fault", "fired", faults),
            ("recovery branch", "taken", recoveries),
            ("invariant", "judged", judged),
            ("happening", "seen", seen),
        ] {
            writeln!(f, "{title:<42}{unit:>12}")?;
            table
                .iter()
                .try_for_each(|(name, count)| writeln!(f, "  {name:<40}{count:>12}"))?;
            writeln!(f)?;
        }
        Ok(())
    }
}
