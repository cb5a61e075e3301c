//! How the parts of a report that have no obvious JSON form are written, and read back to be merged.

use serde::{Deserialize, Serialize};

/// The version of the JSON report's layout. Adding a key does not raise it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "u32")]
pub(super) struct Format(u32);

impl Default for Format {
    fn default() -> Self {
        Self(1)
    }
}

impl TryFrom<u32> for Format {
    type Error = String;

    fn try_from(number: u32) -> Result<Self, String> {
        match Self::default() {
            Self(known) if known == number => Ok(Self(known)),
            Self(known) => Err(format!(
                "it has format {number}, and this build reads format {known}"
            )),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Version(pub String);

impl Default for Version {
    fn default() -> Self {
        Self(env!("CARGO_PKG_VERSION").into())
    }
}

pub(super) mod seconds {
    use std::time::Duration;

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(duration: &Duration, to: S) -> Result<S::Ok, S::Error> {
        duration.as_secs_f64().serialize(to)
    }

    /// Rounds to the microsecond, so that simulated times come back exactly and their sums agree.
    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Duration, D::Error> {
        f64::deserialize(from).map(|seconds| Duration::from_micros((seconds * 1e6).round() as u64))
    }
}

/// Many readers of JSON would round a 64-bit number.
pub(super) mod hexadecimal {
    use serde::{Deserialize, Deserializer, Serializer, de};

    pub fn serialize<S: Serializer>(digest: &u64, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(&format_args!("{digest:016x}"))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<u64, D::Error> {
        u64::from_str_radix(&String::deserialize(from)?, 16).map_err(de::Error::custom)
    }
}
