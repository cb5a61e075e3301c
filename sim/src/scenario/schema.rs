//! The JSON Schema of a scenario file, for editors. It is derived from the types that read one.
//!
//! It knows each value's shape. Whether names agree and limits hold is for the reader to say.

use std::{borrow::Cow, fmt::Display};

use pinfall_gateway::{config::Tuning, env::Guard, protocol::IssueKind};
use schemars::{JsonSchema, Schema, SchemaGenerator, generate::SchemaSettings, json_schema};
use serde_json::{Map, Value, json};
use strum::{IntoEnumIterator, VariantArray};

use super::{
    Action, Count, Jump, Node, Party, Point, Span,
    file::{Header, StepKeys},
};
use crate::telegram::{ApiFault, Method};

const NODES: [&str; 5] = ["leader", "follower", "here", "any", "all"];

/// In draft 7, which TOML editors know best.
pub(crate) fn schema() -> Schema {
    let generator = SchemaSettings::draft07().into_generator();
    let mut schema = generator.into_root_schema_for::<Header>();
    schema.insert("title".into(), "Pinfall scenario".into());
    schema.remove("description");
    schema
}

/// Gives a type that is written as one value its schema.
macro_rules! written_as {
    ($type:ty, $name:literal, $schema:tt) => {
        impl JsonSchema for $type {
            fn schema_name() -> Cow<'static, str> {
                $name.into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    };
}

written_as!(Span, "Duration", {
    "description": "A duration, or a range that the seed draws from.",
    "type": "string",
    "examples": ["5s", "500ms", "2s..8s"],
});
written_as!(Jump<Span>, "Jump", {
    "description": "A duration or a range. A leading `-` means backward.",
    "type": "string",
    "examples": ["90s", "-90s"],
});
written_as!(Count, "Count", {
    "description": "A count, or inclusive bounds such as [1, 3].",
    "type": ["integer", "array"],
    "minimum": 0,
    "items": { "type": "integer", "minimum": 0 },
    "minItems": 2,
    "maxItems": 2,
});
written_as!(Node, "Node", {
    "description": "A node's name, a role, or `owner:<session>`.",
    "type": "string",
    "examples": NODES,
});
written_as!(Party, "Party", {
    "description": "A node, `telegram`, `authority`, or `rest` for all the others.",
    "type": "string",
    "examples": ([&NODES[..], &["telegram", "authority", "rest"]].concat()),
});

/// A step is its own keys and exactly one action, side by side in one table.
pub(super) fn steps(generator: &mut SchemaGenerator) -> Schema {
    let mut step = StepKeys::json_schema(generator).to_value();
    let actions = Action::<Span, String>::json_schema(generator).to_value();
    let mut one_action = Vec::new();
    for action in actions["oneOf"].as_array().into_iter().flatten() {
        for (name, fields) in action["properties"].as_object().into_iter().flatten() {
            step["properties"][name] = match action.get("description") {
                Some(description) => json!({ "description": description, "allOf": [fields] }),
                None => fields.clone(),
            };
            one_action.push(json!({ "required": [name] }));
        }
    }
    step["description"] = "A trigger and one action.".into();
    step["oneOf"] = one_action.into();
    json_schema!({ "type": "array", "items": step })
}

/// The keys are those of the gateway's defaults.
pub(super) fn gateway(generator: &mut SchemaGenerator) -> Schema {
    let defaults = toml::Table::try_from(Tuning::default()).expect("settings have a TOML form");
    let keys = defaults.into_iter().map(|(key, default)| {
        let shape = match default {
            toml::Value::String(_) => generator.subschema_for::<Span>(),
            toml::Value::Boolean(_) => generator.subschema_for::<bool>(),
            _ => generator.subschema_for::<u64>(),
        };
        (key, json!({ "default": default, "allOf": [shape] }))
    });
    table(keys.collect())
}

pub(super) fn calls(generator: &mut SchemaGenerator) -> Schema {
    count_of_each(Method::iter(), generator)
}

pub(super) fn counts<K: VariantArray + Display>(generator: &mut SchemaGenerator) -> Schema {
    count_of_each(K::VARIANTS.iter(), generator)
}

fn count_of_each(keys: impl Iterator<Item: Display>, generator: &mut SchemaGenerator) -> Schema {
    let count = generator.subschema_for::<Count>().to_value();
    table(keys.map(|key| (key.to_string(), count.clone())).collect())
}

pub(super) fn point(_: &mut SchemaGenerator) -> Schema {
    one_of(Point::all())
}

pub(super) fn method(_: &mut SchemaGenerator) -> Schema {
    one_of(Method::iter())
}

pub(super) fn api_fault(_: &mut SchemaGenerator) -> Schema {
    one_of(ApiFault::iter())
}

pub(super) fn guards(_: &mut SchemaGenerator) -> Schema {
    one_or_many(one_of(Guard::VARIANTS))
}

pub(super) fn issues(_: &mut SchemaGenerator) -> Schema {
    one_or_many(one_of(IssueKind::VARIANTS))
}

pub(super) fn several<T: JsonSchema>(generator: &mut SchemaGenerator) -> Schema {
    one_or_many(generator.subschema_for::<T>())
}

fn one_or_many(one: Schema) -> Schema {
    json_schema!({ "anyOf": [one, { "type": "array", "items": one }] })
}

fn one_of(names: impl IntoIterator<Item: Display>) -> Schema {
    let names: Vec<_> = names.into_iter().map(|name| name.to_string()).collect();
    json_schema!({ "type": "string", "enum": names })
}

fn table(keys: Map<String, Value>) -> Schema {
    json_schema!({ "type": "object", "properties": keys, "additionalProperties": false })
}

#[cfg(test)]
mod tests {
    use strum::VariantNames;

    use super::*;
    use crate::scenario::{Scenario, source::built_in_files};

    /// Judges the keywords that say which keys and which kinds of value may appear.
    fn fits(value: &Value, schema: &Value, root: &Value) -> bool {
        let list = |rule: &Value| rule.as_array().cloned().unwrap_or(vec![rule.clone()]);
        let fitting = |rule| {
            list(rule)
                .iter()
                .filter(|one| fits(value, one, root))
                .count()
        };
        let Some(rules) = schema.as_object() else {
            return schema == true;
        };
        let keys_fit = value.as_object().into_iter().flatten().all(|(key, value)| {
            let rule = schema["properties"]
                .get(key)
                .or(schema.get("additionalProperties"));
            rule.is_none_or(|rule| fits(value, rule, root))
        });
        keys_fit
            && rules.iter().all(|(keyword, rule)| match &**keyword {
                "$ref" => fits(
                    value,
                    root.pointer(&rule.as_str().unwrap()[1..]).unwrap(),
                    root,
                ),
                "allOf" => fitting(rule) == list(rule).len(),
                "anyOf" => fitting(rule) > 0,
                "oneOf" => fitting(rule) == 1,
                "const" => rule == value,
                "enum" => list(rule).contains(value),
                "required" => list(rule)
                    .iter()
                    .all(|key| value.get(key.as_str().unwrap()).is_some()),
                "items" => value
                    .as_array()
                    .into_iter()
                    .flatten()
                    .all(|item| fits(item, rule, root)),
                "type" => list(rule).iter().any(|kind| match value {
                    Value::Number(number) => {
                        kind == "number" || (kind == "integer" && !number.is_f64())
                    }
                    Value::String(_) => kind == "string",
                    Value::Bool(_) => kind == "boolean",
                    Value::Array(_) => kind == "array",
                    _ => kind == "object",
                }),
                _ => true,
            })
    }

    fn accepts(schema: &Schema, text: &str) -> bool {
        fits(
            &toml::from_str(text).unwrap(),
            schema.as_value(),
            schema.as_value(),
        )
    }

    #[test]
    fn every_built_in_scenario_and_a_printed_plan_fit() {
        let schema = schema();
        for (name, text) in built_in_files() {
            assert!(accepts(&schema, text), "{name}");
        }
        let plan = Scenario::find("everything").unwrap()[0].plan(0);
        assert!(accepts(&schema, &plan.to_scenario_file("", 0)));
    }

    #[test]
    fn what_the_reader_refuses_for_its_shape_does_not_fit() {
        let schema = schema();
        for rest in [
            "durration = '5s'",
            "duration = 5",
            "catches = 'nothing'",
            "gateway = { leese = '5s' }",
            "chaos = { faults = ['fire'] }",
            "expect = { calls = { getupdate = 1 } }",
            "step = [{ at = '1s' }]",
            "step = [{ at = '1s', crash = {} }]",
            "step = [{ at = '1s', crash = { node = 'a', pwer = true } }]",
            "step = [{ at = '1s', crash = { node = 'a' }, reset = { node = 'a' } }]",
            "step = [{ when = 'nowhere', crash = { node = 'a' } }]",
        ] {
            let text = format!("cluster = {{ nodes = ['a'] }}\n{rest}");
            assert!(Scenario::parse("bad", &text).is_err(), "{rest}");
            assert!(!accepts(&schema, &text), "{rest}");
        }
    }

    #[test]
    fn a_step_has_the_keys_that_the_reader_knows() {
        let schema = schema();
        let keys = schema.pointer("/properties/step/items/properties").unwrap();
        let mut keys: Vec<_> = keys.as_object().unwrap().keys().collect();
        let mut known = [&StepKeys::NAMES[..], <Action>::VARIANTS].concat();
        keys.sort_unstable();
        known.sort_unstable();
        assert_eq!(keys, known);
    }
}
