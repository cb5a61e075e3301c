//! A report as JUnit XML. A violation is a failure there, and an inconclusive result an error.

use std::time::Duration;

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::{Outcome, Report, Verdict, skipped::Skipped, text::Doubts};

impl Report {
    pub(crate) fn to_junit(&self) -> String {
        let scenarios = self
            .outcomes()
            .map(|(name, outcome)| (name.as_str(), self.scenario_status(name, outcome)));
        let skipped = self.outcomes().filter(|(_, one)| !one.skipped.is_empty());
        let skipped = skipped.map(|(name, outcome)| {
            let mut status = TestCaseStatus::skipped();
            status.set_description(xml(&Skipped(outcome).to_string()));
            (name.as_str(), status)
        });
        let guards = self.guards.iter().map(|(name, catch)| {
            let status = status(catch.verdict(), &catch.to_string(), "");
            (name.as_str(), status)
        });
        let gate = self.requirements().into_iter();
        let gate = gate.map(|need| (need.name, status(need.verdict, &need.detail, "")));
        // Otherwise a report with no cases, or cut short after good ones, would read as green.
        let whole = self.unfinished().into_iter();
        let whole = whole.map(|cause| ("finished", status(Verdict::Inconclusive, cause, "")));

        let suites = [
            suite("scenarios", scenarios),
            suite("skipped", skipped),
            suite("guards", guards),
            suite("gate", gate),
            suite("pinfall", whole),
        ];
        document(self.wall, suites)
    }

    fn scenario_status(&self, name: &str, outcome: &Outcome) -> TestCaseStatus {
        let mut story = String::new();
        for failure in self.first_failures().filter(|kept| kept.scenario == name) {
            story += &failure.to_string();
        }
        story += &Doubts(name, outcome).to_string();
        let broken = outcome
            .failed
            .keys()
            .map(|broken| format!("{broken} broke"));
        let causes: Vec<_> = broken.chain(outcome.inconclusive.keys().cloned()).collect();
        status(outcome.verdict, &causes.join("; "), &story)
    }
}

/// One suite. Each case is a name, a verdict, a line that says why, and the whole story.
pub fn junit<'a>(
    name: &str,
    wall: Duration,
    cases: impl Iterator<Item = (&'a str, Verdict, &'a str, String)>,
) -> String {
    let cases =
        cases.map(|(case, verdict, message, story)| (case, status(verdict, message, &story)));
    document(wall, [suite(name, cases)])
}

fn document(wall: Duration, suites: impl IntoIterator<Item = TestSuite>) -> String {
    let mut junit = quick_junit::Report::new("pinfall");
    junit
        .set_time(wall)
        .add_test_suites(suites.into_iter().filter(|suite| suite.tests > 0));
    junit.to_string().expect("writing to memory cannot fail")
}

fn suite<'a>(name: &str, cases: impl Iterator<Item = (&'a str, TestCaseStatus)>) -> TestSuite {
    let mut suite = TestSuite::new(name);
    for (case, status) in cases {
        let mut case = TestCase::new(xml(case), status);
        case.set_classname(name);
        suite.add_test_case(case);
    }
    suite
}

fn status(verdict: Verdict, message: &str, story: &str) -> TestCaseStatus {
    let mut status = TestCaseStatus::non_success(match verdict {
        Verdict::Pass => return TestCaseStatus::success(),
        Verdict::Inconclusive => NonSuccessKind::Error,
        Verdict::Violated => NonSuccessKind::Failure,
    });
    status
        .set_type(verdict.to_string())
        .set_message(xml(message))
        .set_description(xml(story));
    status
}

/// quick-junit drops control characters, but not these two, which XML forbids as well.
fn xml(text: &str) -> String {
    text.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
