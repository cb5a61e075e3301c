//! A report as text for a terminal.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::{self, Formatter},
};

use super::{Coverage, Outcome, Report, Verdict};

/// Shown even at zero, since a zero here says that the runs proved little.
const ALWAYS_COUNTED: [&str; 5] = [
    "decisions-answered",
    "sessions-moved",
    "topics-closed",
    "unknown-outcomes",
    "operator-actions",
];

/// A number of things, such as `1 run` or `12,000 runs`.
pub(crate) struct Count(pub u64, pub &'static str);

impl fmt::Display for Count {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let plural = if self.0 == 1 { "" } else { "s" };
        write!(f, "{} {}{plural}", indicatif::HumanCount(self.0), self.1)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.guards.is_empty() {
            self.scenario_table(f)?;
        } else {
            self.guard_table(f)?;
        }
        self.doubts(f)?;
        self.stories(f)?;
        writeln!(f)?;
        if self.guards.is_empty() {
            self.totals(f)?;
        } else {
            let caught = self
                .guards
                .values()
                .filter(|catch| catch.caught_by.is_some())
                .count();
            writeln!(f, "guards:   {caught} of {} caught", self.guards.len())?;
        }
        writeln!(
            f,
            "{:<9} {}, {} in {:.1} s, digest {:016x}",
            format!("{}:", self.verdict),
            Count(self.runs, "run"),
            Count(self.simulated.as_secs(), "simulated second"),
            self.wall.as_secs_f64(),
            self.digest,
        )
    }
}

impl Report {
    fn scenario_table(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let width = self.scenarios.keys().map(String::len).max().unwrap_or(0);
        for (
            name,
            Outcome {
                verdict,
                runs,
                failed,
                ..
            },
        ) in &self.scenarios
        {
            let mark = match verdict {
                Verdict::Pass => "ok",
                Verdict::Inconclusive => "UNSURE",
                Verdict::Violated => "FAILED",
            };
            write!(f, "{mark:<6}  {name:<width$}  {}", Count(*runs, "run"))?;
            failed
                .iter()
                .try_for_each(|(broken, runs)| write!(f, ", {runs} broke {broken}"))?;
            writeln!(f)?;
        }
        Ok(())
    }

    fn guard_table(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let width = self.guards.keys().map(|name| name.len()).max().unwrap_or(0);
        for (name, catch) in &self.guards {
            let runs = Count(catch.runs, "run");
            let (Some(invariant), Some(scenario), Some(seed)) =
                (catch.caught_by, &catch.scenario, catch.seed)
            else {
                writeln!(f, "MISSED  {name:<width$}  nothing broke in {runs}")?;
                continue;
            };
            write!(f, "caught  {name:<width$}  by {invariant}")?;
            if invariant != catch.expected {
                write!(f, " (ahead of {})", catch.expected)?;
            }
            writeln!(f, " in {runs}: {scenario}, seed {seed}")?;
        }
        Ok(())
    }

    fn doubts(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (name, outcome) in &self.scenarios {
            for (cause, doubt) in &outcome.inconclusive {
                writeln!(f, "\n{name} is inconclusive: {cause}")?;
                if let Some(replay) = &doubt.replay {
                    writeln!(f, "  in {} of {}", doubt.runs, Count(outcome.runs, "run"))?;
                    writeln!(f, "  replay:   {replay}")?;
                }
            }
        }
        Ok(())
    }

    /// Each broken thing gets one full story, its shortest. Its other scenarios get a command each.
    fn stories(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut by_invariant: BTreeMap<&str, Vec<_>> = BTreeMap::new();
        let mut kinds = BTreeSet::new();
        for failure in self
            .failures
            .iter()
            .filter(|failure| kinds.insert(failure.kind()))
        {
            by_invariant
                .entry(&failure.invariant)
                .or_default()
                .push(failure);
        }
        for failures in by_invariant.values_mut() {
            failures.sort_by_key(|failure| failure.plan.len());
            write!(f, "\n{}", failures[0])?;
            failures[1..]
                .iter()
                .try_for_each(|other| writeln!(f, "  likewise: {}", other.replay))?;
        }
        Ok(())
    }

    fn totals(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Coverage {
            windows,
            faults,
            recoveries,
            judged,
            seen,
            ..
        } = &self.coverage;
        let counts = ALWAYS_COUNTED.map(|name| {
            let count = indicatif::HumanCount(seen.get(name).copied().unwrap_or(0));
            format!("{} {count}", name.replace('-', " "))
        });
        writeln!(
            f,
            "seen:     {}, faults {}",
            counts.join(", "),
            indicatif::HumanCount(faults.values().sum())
        )?;
        let some = |counts: &BTreeMap<_, u64>| counts.values().filter(|count| **count > 0).count();
        writeln!(
            f,
            "covered:  {} of {} windows reached and {} crashed in, {} of {} recovery branches, {} of {} invariants",
            windows.values().filter(|visits| visits.reached > 0).count(),
            windows.len(),
            windows.values().filter(|visits| visits.crashed > 0).count(),
            some(recoveries),
            recoveries.len(),
            some(judged),
            judged.len(),
        )?;
        if let Some(points) = self.sweep {
            let found = Count(points.found, "point");
            let [tried, left, routine] =
                [points.tried, points.left, points.routine].map(indicatif::HumanCount);
            writeln!(
                f,
                "swept:    {found} found, {tried} tried, {left} left ({routine} of them routine)"
            )?;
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
