//! The JSON Schema of a scenario file, for editors. It is derived from the types that read one.
//!
//! It knows each value's shape. Whether names agree and limits hold is for the reader to say.

use std::{borrow::Cow, collections::BTreeSet, fmt::Display};

use schemars::{JsonSchema, Schema, SchemaGenerator, generate::SchemaSettings, json_schema};
use serde_json::json;
use strum::VariantNames;

use super::{
    Count, Drawn, FaultStep, Format, Jump, Node, Party, Span, StepKeys, Vocabulary, file::Header,
    keys_of,
};

const NODES: [&str; 5] = ["leader", "follower", "here", "any", "all"];

/// In draft 7, which TOML editors know best.
pub fn of<S: Format>() -> Schema {
    let mut generator = SchemaSettings::draft07().into_generator();
    let vocabulary = S::vocabulary();
    let mut keys = Header::json_schema(&mut generator).to_value()["properties"].take();
    keys["catches"] = one_or_many(one_of(vocabulary.guard_names())).into();
    keys["step"] = steps::<S>(&mut generator, &vocabulary).into();
    let mut schema = generator.into_root_schema_for::<S::Settings>().to_value();
    for (key, shape) in keys.as_object().into_iter().flatten() {
        schema["properties"][key] = shape.clone();
    }
    schema["title"] = "Pinfall scenario".into();
    schema.try_into().expect("it is still an object")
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
    "description": "A node's name, a role, or `owner:<name>`.",
    "type": "string",
    "examples": NODES,
});
written_as!(Party, "Party", {
    "description": "A node, something outside the cluster, or `rest` for all the others.",
    "type": "string",
    "examples": ([&NODES[..], &["rest"]].concat()),
});

/// A step is its own keys and exactly one action, side by side in one table.
fn steps<S: Format>(generator: &mut SchemaGenerator, vocabulary: &Vocabulary) -> Schema {
    let mut step = StepKeys::json_schema(generator).to_value();
    let keys = &mut step["properties"];
    keys["when"] = one_of(vocabulary.points()).into();
    keys["expect"] = generator
        .subschema_for::<<S::Expect as Drawn>::Written>()
        .into();
    let names = BTreeSet::from_iter(
        [
            keys_of::<<S::Action as Drawn>::Written>(),
            <FaultStep>::VARIANTS,
        ]
        .concat(),
    );
    for name in &names {
        keys[name] = json!({ "type": "object", "additionalProperties": false });
    }
    for actions in [
        FaultStep::<Span>::json_schema(generator),
        <S::Action as Drawn>::Written::json_schema(generator),
    ] {
        for action in actions.as_value()["oneOf"].as_array().into_iter().flatten() {
            for (name, fields) in action["properties"].as_object().into_iter().flatten() {
                keys[name] = match action.get("description") {
                    Some(description) => json!({ "description": description, "allOf": [fields] }),
                    None => fields.clone(),
                };
            }
        }
    }
    let one_action = Vec::from_iter(names.iter().map(|name| json!({ "required": [name] })));
    step["description"] = "A trigger and one action.".into();
    step["oneOf"] = one_action.into();
    json_schema!({ "type": "array", "items": step })
}

pub fn several<T: JsonSchema>(generator: &mut SchemaGenerator) -> Schema {
    one_or_many(generator.subschema_for::<T>())
}

pub fn one_or_many(one: Schema) -> Schema {
    json_schema!({ "anyOf": [one, { "type": "array", "items": one }] })
}

pub fn one_of(names: impl IntoIterator<Item: Display>) -> Schema {
    let names: Vec<_> = names.into_iter().map(|name| name.to_string()).collect();
    json_schema!({ "type": "string", "enum": names })
}
