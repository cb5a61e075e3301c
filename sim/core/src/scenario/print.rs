//! Plan -> scenario file. Reading the file back gives a plan that runs exactly alike.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use serde::Serialize;
use toml_edit::{ArrayOfTables, DocumentMut, InlineTable, Table, Value, ser::ValueSerializer};

use super::{
    Action, Armed, Drawn, Format, OwnAction, Plan, Span, Step, StepId, StepKeys, file::Header,
    limits,
};

impl<S: Format> Plan<S> {
    /// The plan as a scenario file, which tries `seed` first.
    pub fn to_scenario_file(&self, description: &str, seed: u64) -> String {
        let mut file = table(&Header {
            version: Some(limits::FORMAT_VERSION),
            description: description.to_owned(),
            seeds: None,
            seed: None,
            duration: Some(self.duration.into()),
            catches: Vec::new(),
            network: self.network,
        });
        file.extend(table(&S::write(&self.setup)));
        let mut sections = DocumentMut::new();
        let names: Vec<String> = file.iter().map(|(name, _)| name.to_owned()).collect();
        for name in names {
            if let Ok(section) = file[&name].clone().into_table() {
                file.remove(&name);
                sections[&name] = section.into();
            }
        }
        let names = self.step_names();
        let steps = self.steps.iter().zip(1..);
        let steps = steps.map(|(step, position)| step_table(step, position, &names));
        sections["step"] = ArrayOfTables::from_iter(steps).into();
        // A document holds only signed integers, so the seed goes in as text.
        format!("{}seed = {seed}\n\n{sections}", DocumentMut::from(file))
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

impl<S: Format> Step<S> {
    /// What reports call the step.
    pub fn label(&self) -> String {
        match &self.name {
            Some(name) => format!("step `{name}`"),
            None => format!("step {}", self.id),
        }
    }

    /// The step in one line, in its file's words.
    pub fn summary(&self) -> String {
        const CHARS: usize = 160;
        let action = action_table(&self.action, &mut |step| step.to_string());
        let mut summary = action.to_string().trim_end().replace('\n', "\\n");
        if let Some((cut, _)) = summary.char_indices().nth(CHARS) {
            summary.replace_range(cut.., "…");
        }
        summary
    }

    /// The steps that this one waits for, answers or is compared with.
    fn refers_to(&self) -> Vec<StepId> {
        let mut steps = Vec::new();
        let mut note = |step| {
            steps.push(step);
            String::new()
        };
        if let Armed::After { step, .. } = self.trigger.armed {
            note(step);
        }
        if let Some(action) = self.own() {
            action.clone().write(&mut note);
        }
        if let Some(expect) = &self.expect {
            expect.clone().write(&mut note);
        }
        steps
    }
}

fn step_table<S: Format>(step: &Step<S>, position: u64, names: &BTreeMap<StepId, String>) -> Table {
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
    entries.extend(action_table(&step.action, &mut name_of));
    if let Some(expect) = step.expect.clone() {
        entries["expect"] = table(&expect.write(&mut name_of))
            .into_inline_table()
            .into();
    }
    entries
}

fn action_table<A: OwnAction>(
    action: &Action<A>,
    name_of: &mut dyn FnMut(StepId) -> String,
) -> Table {
    match action {
        Action::Fault(fault) => table(&fault.clone().map(Span::from)),
        Action::Own(action) => table(&action.clone().write(name_of)),
    }
}

fn table(value: &impl Serialize) -> Table {
    match value.serialize(ValueSerializer::new()) {
        Ok(Value::InlineTable(entries)) => entries.into_table(),
        // An action without fields.
        Ok(Value::String(key)) => Table::from_iter([(key.value(), InlineTable::new())]),
        other => panic!("a part of a plan is no TOML table: {other:?}"),
    }
}
