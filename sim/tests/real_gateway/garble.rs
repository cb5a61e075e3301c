//! Seeded bytes for the decoders: arbitrary ones, and valid JSON with something wrong.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

/// `PINFALL_SEED` tries other bytes.
pub fn draw<S: Strategy>(count: usize, strategy: S) -> Vec<S::Value> {
    let seed = std::env::var("PINFALL_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut runner = TestRunner::new(Config {
        rng_seed: RngSeed::Fixed(seed),
        ..Config::default()
    });
    let cases = vec(strategy, count).new_tree(&mut runner);
    cases.unwrap().current()
}

/// Noise, or one of `valid` with a few bytes or one value changed.
pub fn garbled(valid: Vec<Value>) -> impl Strategy<Value = Vec<u8>> {
    let edits = vec((any::<Index>(), 0..4_usize, vec(any::<u8>(), 0..3)), 1..4);
    let respelt = (select(valid.clone()), edits).prop_map(|(value, edits)| {
        let mut bytes = value.to_string().into_bytes();
        for (at, removed, added) in edits {
            let at = at.index(bytes.len() + 1);
            bytes.splice(at..bytes.len().min(at + removed), added);
        }
        bytes
    });
    let cut = (select(valid.clone()), any::<Index>()).prop_map(|(value, at)| {
        let bytes = value.to_string().into_bytes();
        bytes[..at.index(bytes.len())].to_vec()
    });
    prop_oneof![
        1 => vec(any::<u8>(), 0..200),
        1 => cut,
        2 => respelt,
        4 => reshaped(valid).prop_map(|value| value.to_string().into_bytes()),
    ]
}

/// One of `valid` with one value, at any depth, replaced by an awkward one.
pub fn reshaped(valid: Vec<Value>) -> impl Strategy<Value = Value> {
    let nested = (0..200).fold(json!([]), |inner, _| json!([inner]));
    let awkward = json!([
        null,
        true,
        0,
        -1,
        0.5,
        1e300,
        i64::MIN,
        i64::MAX,
        u64::MAX,
        [],
        {},
        nested,
        "",
        " ",
        "\u{0}",
        "../x",
        "/restore",
        "/restore é 😀",
        "d:",
        "😀".repeat(1100),
    ]);
    let awkward = select(awkward.as_array().unwrap().clone());
    (select(valid), any::<Index>(), awkward).prop_map(|(mut value, at, awkward)| {
        let pointer = at.get(&pointers(&value, "")).clone();
        *value.pointer_mut(&pointer).unwrap() = awkward;
        value
    })
}

/// A JSON pointer to everything below `value`.
fn pointers(value: &Value, at: &str) -> Vec<String> {
    let children: Vec<(String, &Value)> = match value {
        Value::Object(fields) => fields.iter().map(|(key, it)| (key.clone(), it)).collect(),
        Value::Array(items) => (0..).map(|i: u32| i.to_string()).zip(items).collect(),
        _ => Vec::new(),
    };
    let below = children.into_iter().flat_map(|(key, child)| {
        let at = format!("{at}/{key}");
        pointers(child, &at).into_iter().chain([at])
    });
    below.collect()
}
