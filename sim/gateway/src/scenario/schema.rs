//! The JSON Schema of those of the gateway's keys whose types do not derive one.

use std::fmt::Display;

use pinfall_core::scenario::schema::{one_of, one_or_many};
use pinfall_gateway::{config::Tuning, protocol::IssueKind};
use schemars::{Schema, SchemaGenerator, json_schema};
use serde_json::{Map, Value, json};
use strum::{IntoEnumIterator, VariantArray};

use super::{Count, Span};
use crate::telegram::Method;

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

pub(super) fn issues(_: &mut SchemaGenerator) -> Schema {
    one_or_many(one_of(IssueKind::VARIANTS))
}

fn table(keys: Map<String, Value>) -> Schema {
    json_schema!({ "type": "object", "properties": keys, "additionalProperties": false })
}

#[cfg(test)]
mod tests {
    use strum::VariantNames;

    use super::*;
    use crate::scenario::{Action, FaultStep, Scenario, built_in::files as built_in_files};

    fn schema() -> Schema {
        pinfall_core::scenario::schema::of::<crate::Gateway>()
    }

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
        let mut known = [
            &[
                "id", "name", "at", "after", "delay", "when", "nth", "on", "fallback", "repeat",
                "every", "optional", "expect",
            ],
            <Action>::VARIANTS,
            <FaultStep>::VARIANTS,
        ]
        .concat();
        keys.sort_unstable();
        known.sort_unstable();
        known.dedup();
        assert_eq!(keys, known);
    }
}
