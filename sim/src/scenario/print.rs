//! Plan -> scenario file. Reading the file back gives a plan that runs exactly alike.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Write,
    time::Duration,
};

use serde::Serialize;
use toml::{Table, Value};

use super::{
    Action, Armed, Plan, Span, Step, StepId,
    file::{Header, RateLimit, StepKeys, Telegram},
    limits,
};

/// Keys that read best first. The others follow in alphabetical order.
const LEADING_KEYS: [&str; 20] = [
    "version",
    "description",
    "seed",
    "seeds",
    "duration",
    "nodes",
    "sessions",
    "do",
    "session",
    "node",
    "target",
    "between",
    "method",
    "id",
    "change",
    "fault",
    "choices",
    "choice",
    "text",
    "runs",
];

impl Plan {
    /// The plan as a scenario file, which tries `seed` first.
    pub fn to_scenario_file(&self, description: &str, seed: u64) -> String {
        let header = table(&Header {
            version: Some(limits::FORMAT_VERSION),
            description: description.to_owned(),
            seeds: None,
            // Written below: a `toml::Value` holds only signed integers.
            seed: None,
            duration: Some(self.duration.into()),
            catches: Vec::new(),
            cluster: self.cluster.clone(),
            gateway: self.gateway.clone(),
            network: self.network,
            telegram: Telegram {
                rate_limit: if self.rate_limit {
                    RateLimit::On
                } else {
                    RateLimit::Off
                },
            },
            expect: self.expect.clone(),
            traffic: None,
            chaos: None,
            _steps: serde::de::IgnoredAny,
        });
        let mut file = String::new();
        for (key, value) in in_order(&header).filter(|(_, value)| !value.is_table()) {
            line(&mut file, key, value);
        }
        let _ = writeln!(file, "seed = {seed}");
        for section in ["cluster", "gateway", "network", "telegram", "expect"] {
            if let Some(Value::Table(entries)) = header.get(section) {
                let _ = writeln!(file, "\n[{section}]");
                in_order(entries).for_each(|(key, value)| line(&mut file, key, value));
            }
        }
        let names = self.step_names();
        for (step, position) in self.steps.iter().zip(1..) {
            file.push_str("\n[[step]]\n");
            print_step(&mut file, step, position, &names);
        }
        file
    }

    /// A name for every step that has one, or that another step refers to.
    fn step_names(&self) -> BTreeMap<StepId, String> {
        let given = self
            .steps
            .iter()
            .filter_map(|step| Some((step.id, step.name.clone()?)));
        let mut names: BTreeMap<_, _> = given.collect();
        let taken: BTreeSet<_> = names.values().cloned().collect();
        for id in self.steps.iter().flat_map(Step::refers_to) {
            names.entry(id).or_insert_with(|| {
                let mut name = format!("step-{id}");
                while taken.contains(&name) {
                    name.push('_');
                }
                name
            });
        }
        names
    }
}

impl Step {
    /// What reports call the step.
    pub(crate) fn label(&self) -> String {
        match &self.name {
            Some(name) => format!("step `{name}`"),
            None => format!("step {}", self.id),
        }
    }

    /// The step in one line, in its file's words.
    pub(crate) fn summary(&self) -> String {
        const CHARS: usize = 160;
        let action = table(&self.action.clone().map(&mut Span::from, &mut |step| step));
        let mut summary =
            entry(self.action.name(), &action[self.action.name()]).replace('\n', "\\n");
        if let Some((cut, _)) = summary.char_indices().nth(CHARS) {
            summary.replace_range(cut.., "…");
        }
        summary
    }

    /// The steps that this one waits for, answers or is compared with.
    fn refers_to(&self) -> impl Iterator<Item = StepId> + use<> {
        let armed = match self.trigger.armed {
            Armed::After { step, .. } => Some(step),
            Armed::At(_) => None,
        };
        let question = match &self.action {
            Action::Press(press) => press.question,
            _ => None,
        };
        [
            armed,
            question,
            self.expect.as_ref().and_then(|expect| expect.after),
        ]
        .into_iter()
        .flatten()
    }
}

fn print_step(file: &mut String, step: &Step, position: u64, names: &BTreeMap<StepId, String>) {
    let mut name_of = |id: StepId| names[&id].clone();
    let watch = step.trigger.watch.as_ref();
    let mut keys = StepKeys {
        id: (step.id.0 != position).then_some(step.id),
        name: names.get(&step.id).cloned(),
        when: watch.map(|watch| watch.point.to_string()),
        nth: watch.map(|watch| watch.nth).filter(|nth| *nth != 1),
        on: watch.and_then(|watch| watch.on.clone()),
        fallback: watch.and_then(|watch| watch.fallback).map(Span::from),
        optional: step.optional,
        expect: step
            .expect
            .clone()
            .map(|expect| expect.map(&mut Span::from, &mut name_of)),
        ..StepKeys::default()
    };
    match step.trigger.armed {
        Armed::At(Duration::ZERO) if watch.is_some() => {}
        Armed::At(at) => keys.at = Some(at.into()),
        Armed::After { step, delay } => {
            keys.after = Some(name_of(step));
            keys.delay = (!delay.is_zero()).then(|| delay.into());
        }
    }
    let mut entries = table(&keys);
    entries.extend(table(
        &step.action.clone().map(&mut Span::from, &mut name_of),
    ));
    let [trigger @ .., expect] = StepKeys::NAMES;
    for key in trigger.into_iter().chain([step.action.name(), expect]) {
        if let Some(value) = entries.get(key) {
            line(file, key, value);
        }
    }
}

fn table(value: &impl Serialize) -> Table {
    Table::try_from(value).expect("every part of a plan has a TOML form")
}

fn in_order(table: &Table) -> impl Iterator<Item = (&String, &Value)> {
    let mut entries: Vec<_> = table.iter().collect();
    entries.sort_by_key(|(key, _)| {
        LEADING_KEYS
            .iter()
            .position(|leading| leading == key)
            .unwrap_or(usize::MAX)
    });
    entries.into_iter()
}

fn line(file: &mut String, key: &str, value: &Value) {
    let _ = writeln!(file, "{}", entry(key, value));
}

/// Every key is bare: it is the format's own, the gateway's, or a checked name.
fn entry(key: &str, value: &Value) -> String {
    match value {
        Value::Table(entries) if !entries.is_empty() => {
            let entries: Vec<_> = in_order(entries)
                .map(|(key, value)| entry(key, value))
                .collect();
            format!("{key} = {{ {} }}", entries.join(", "))
        }
        _ => format!("{key} = {value}"),
    }
}
