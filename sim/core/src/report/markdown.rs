//! A report as Markdown, for the summary page of a CI job.

use std::fmt::{self, Formatter};

use super::{
    Count, Report, Verdict,
    skipped::AllSkipped,
    text::{AllDoubts, Stories},
};

/// Whatever a user wrote appears only in code blocks.
pub(crate) struct Markdown<'a>(pub &'a Report);

impl fmt::Display for Markdown<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let report = self.0;
        write!(f, "## {} Pinfall: {}", mark(report.verdict), report.verdict)?;
        if let Some(share) = &report.shard {
            write!(f, ", shard {}", share.part)?;
        }
        writeln!(f, "\n\n{}.", report.effort())?;
        if let Some(cause) = report.unfinished() {
            writeln!(f, "\n**Unfinished:** {cause}.")?;
        }

        let requirements = report.requirements();
        if requirements.is_empty() {
            code(f, &report.totals())?;
        } else {
            writeln!(f, "\n| | Requirement | Result |\n|---|---|---|")?;
        }
        for need in requirements {
            let mark = mark(need.verdict);
            writeln!(f, "| {mark} | {} | {} |", need.name, need.detail)?;
        }

        let groups = report.failure_groups();
        if !groups.is_empty() {
            let kinds = Count(groups.len() as u64, "kind");
            writeln!(f, "\n### {kinds} of failure")?;
        }
        for group in &groups {
            code(f, &Stories(report, group))?;
        }
        let doubts = AllDoubts(report).to_string();
        if !doubts.is_empty() {
            writeln!(f, "\n### Inconclusive")?;
            code(f, &doubts)?;
        }
        let skipped = AllSkipped(report).to_string();
        if !skipped.is_empty() {
            writeln!(f, "\n### Skipped")?;
            code(f, &skipped)?;
        }
        if report.gate.is_none() && !report.guards_missed().is_empty() {
            writeln!(f, "\n### Guards that nothing caught")?;
            code(f, &report.guards_missed().join("\n"))?;
        }
        Ok(())
    }
}

fn mark(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Pass => "✅",
        Verdict::Inconclusive => "⚠️",
        Verdict::Violated => "❌",
    }
}

/// The fence is longer than any run of backticks inside, so nothing can close it early.
fn code(f: &mut Formatter<'_>, text: &dyn fmt::Display) -> fmt::Result {
    let text = text.to_string();
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    writeln!(f, "\n{fence}text\n{}\n{fence}", text.trim_matches('\n'))
}
