//! Turns a file's text into its header and steps, keeping track of where each value was written.

use std::ops::Range;

use serde::{Deserialize, de::IntoDeserializer};
use strum::VariantNames;
use toml::{
    Spanned,
    de::{DeTable, DeValue},
};
use toml_parser::{Source, lexer::TokenKind};

use super::{
    Action, Drawn, FaultStep, Format, Problem, Scenario, StepId, StepKeys, WrittenStep,
    file::Header, keys_of, limits, validate,
};

/// Reads and checks a whole file.
pub(super) fn read<S: Format>(name: &str, text: &str) -> Result<Scenario<S>, Problem> {
    // Parsing takes memory for every table, so far too many steps are refused ahead of it.
    if let Some(opening) = step_openings(text).nth(limits::STEPS as usize) {
        let cause = format!("this step is past the limit of {}", limits::STEPS);
        return Err(Problem::new(opening, cause));
    }
    let document = DeTable::parse(text)?;
    let root = Spanned::new(0..0, DeValue::Table(document.into_inner()));
    let file = Place(&root);

    // First, because a newer format may have keys that this build would call unknown.
    if let Some(version) = file.get("version") {
        let number: u32 = version.deserialize()?;
        if number != limits::FORMAT_VERSION {
            let cause = format!(
                "this file has format version {number}, and this build reads version {}",
                limits::FORMAT_VERSION
            );
            return Err(Problem::new(version.span(), cause));
        }
    }
    let places = match file.get("step") {
        None => Vec::new(),
        Some(Place(value)) => match value.get_ref() {
            DeValue::Array(steps) => steps.iter().map(Place).collect(),
            _ => return Err(not_a_step(value.span())),
        },
    };
    let (general, own) = (keys_of::<Header>(), keys_of::<S::Settings>());
    file.refuse_all_but(&[general, own, &["step"]].concat())?;
    let header = file.only(|key| general.contains(&key))?;
    let settings = file.only(|key| own.contains(&key))?;
    let steps = places
        .iter()
        .zip(1..)
        .map(|(place, position)| read_step(*place, position));
    let steps = steps.collect::<Result<Vec<_>, _>>()?;
    let scenario = Scenario {
        name: name.to_owned(),
        header,
        settings,
        steps,
    };
    validate::file(&scenario, file, &places)?;
    Ok(scenario)
}

/// Each `[[step]]`, and the `{` of each table in an array such as `step = [...]`.
fn step_openings(text: &str) -> impl Iterator<Item = Range<usize>> {
    const HEADER: &str = "[[step]]";
    let (mut depth, mut in_array) = (0_usize, false);
    Source::new(text).lex().filter_map(move |token| {
        let start = token.span().start();
        match token.kind() {
            TokenKind::LeftSquareBracket => {
                depth += 1;
                in_array |= depth == 1;
                let is_header = depth == 1 && text[start..].starts_with(HEADER);
                is_header.then_some(start..start + HEADER.len())
            }
            TokenKind::LeftCurlyBracket => {
                depth += 1;
                (in_array && depth == 2).then_some(start..start + 1)
            }
            TokenKind::RightSquareBracket | TokenKind::RightCurlyBracket => {
                depth = depth.saturating_sub(1);
                in_array &= depth > 0;
                None
            }
            _ => None,
        }
    })
}

fn read_step<S: Format>(place: Place, position: u64) -> Result<WrittenStep<S>, Problem> {
    let table = place
        .0
        .get_ref()
        .as_table()
        .ok_or_else(|| not_a_step(place.span()))?;
    let (keys, own) = (
        keys_of::<StepKeys>(),
        keys_of::<<S::Action as Drawn>::Written>(),
    );
    let action_names = [own, <FaultStep>::VARIANTS].concat();
    place.refuse_all_but(&[&action_names, keys, &["expect"]].concat())?;
    let name_of = |key: &str| action_names.iter().copied().find(|name| *name == key);
    let mut actions: Vec<_> = table
        .keys()
        .filter(|key| name_of(key.get_ref()).is_some())
        .collect();
    actions.sort_by_key(|key| key.span().start);
    match actions[..] {
        [] => Err(Problem::new(place.span(), "this step has no action")
            .help(format!("add one, such as `{}`", action_names[0]))),
        [key] => {
            let name = name_of(key.get_ref()).expect("only those were kept");
            let keys: StepKeys = place.only(|key| keys.contains(&key))?;
            let action = match own.contains(&name) {
                true => Action::Own(place.only(|key| key == name)?),
                false => Action::Fault(place.only(|key| key == name)?),
            };
            let expect = place.get("expect").map(Place::deserialize).transpose()?;
            Ok(WrittenStep {
                id: keys.id.unwrap_or(StepId(position)),
                keys,
                name,
                action,
                expect,
            })
        }
        [first, second, ..] => {
            let cause = format!("this step has two actions, `{first}` and `{second}`");
            Err(Problem::new(second.span(), cause).help("start another `[[step]]` for the second"))
        }
    }
}

fn not_a_step(span: Range<usize>) -> Problem {
    Problem::new(
        span,
        "each step is a table that starts with `[[step]]`, in double brackets",
    )
}

/// A value in the file, kept so that later checks can point at it.
#[derive(Clone, Copy)]
pub struct Place<'a>(&'a Spanned<DeValue<'a>>);

impl<'a> Place<'a> {
    pub fn span(self) -> Range<usize> {
        self.0.span()
    }

    fn get(self, key: &str) -> Option<Self> {
        self.0.get_ref().get(key).map(Self)
    }

    /// The value under `key`. A key that was left to its default is blamed on its table.
    pub fn key(self, key: &str) -> Self {
        self.get(key).unwrap_or(self)
    }

    /// Where `text` stands within this value, as a string or as a key.
    pub fn find(self, text: &str) -> Range<usize> {
        fn search(value: &Spanned<DeValue>, text: &str) -> Option<Range<usize>> {
            match value.get_ref() {
                DeValue::String(string) => (string == text).then(|| value.span()),
                DeValue::Array(items) => items.iter().rev().find_map(|item| search(item, text)),
                DeValue::Table(table) => table.iter().find_map(|(key, item)| {
                    search(item, text).or_else(|| (key.get_ref() == text).then(|| key.span()))
                }),
                _ => None,
            }
        }
        search(self.0, text).unwrap_or_else(|| self.span())
    }

    pub fn problem(self, cause: impl Into<String>) -> Problem {
        Problem::new(self.span(), cause)
    }

    fn refuse_all_but(self, valid: &[&str]) -> Result<(), Problem> {
        let keys = self
            .0
            .get_ref()
            .as_table()
            .into_iter()
            .flat_map(DeTable::keys);
        let unknown = keys.filter(|key| !valid.contains(&key.get_ref().as_ref()));
        match unknown.min_by_key(|key| key.span().start) {
            Some(key) => Err(Problem::unknown(
                key.span(),
                "key",
                key.get_ref(),
                valid.iter().copied(),
            )),
            None => Ok(()),
        }
    }

    fn deserialize<T: Deserialize<'a>>(self) -> Result<T, Problem> {
        Ok(T::deserialize(self.0.clone().into_deserializer())?)
    }

    /// Deserialises those of this table's entries whose key is `wanted`.
    fn only<T: Deserialize<'a>>(self, wanted: impl Fn(&str) -> bool) -> Result<T, Problem> {
        let entries = self.0.get_ref().as_table().into_iter().flatten();
        let entries = entries.filter(|(key, _)| wanted(key.get_ref()));
        let table = entries
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect();
        Ok(T::deserialize(
            Spanned::new(self.span(), DeValue::Table(table)).into_deserializer(),
        )?)
    }
}
