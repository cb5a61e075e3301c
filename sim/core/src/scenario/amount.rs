//! Durations and counts as files write them: one value, or a range.

use std::{fmt, str::FromStr, time::Duration};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{limits, names::serde_as_text};

/// A duration, or an inclusive range of them: `"5s"`, `"2s..8s"`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub min: Duration,
    pub max: Duration,
}

impl Span {
    pub const fn millis(min: u64, max: u64) -> Self {
        Self {
            min: Duration::from_millis(min),
            max: Duration::from_millis(max),
        }
    }
}

impl From<Duration> for Span {
    fn from(exactly: Duration) -> Self {
        Self {
            min: exactly,
            max: exactly,
        }
    }
}

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = |part: &str| {
            humantime::parse_duration(part.trim()).map_err(|cause| {
                format!("`{text}` is not a duration such as \"500ms\" or \"2s..8s\": {cause}")
            })
        };
        let (min, max) = text.split_once("..").unwrap_or((text, text));
        let span = Self {
            min: parse(min)?,
            max: parse(max)?,
        };
        if span.min > span.max {
            return Err(format!("the range `{text}` ends before it starts"));
        }
        if span.max > limits::DURATION {
            let limit = Self::from(limits::DURATION);
            return Err(format!("`{text}` is longer than the limit of {limit}"));
        }
        Ok(span)
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_duration(self.min).fmt(f)?;
        if self.max != self.min {
            write!(f, "..{}", humantime::format_duration(self.max))?;
        }
        Ok(())
    }
}
serde_as_text!(Span, "a duration in quotes, such as \"5s\"");

/// A step of a wall clock, in either direction: `"90s"`, `"-2s..8s"` (backward, by 2 to 8 s).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Jump<D = Duration> {
    pub backward: bool,
    pub by: D,
}

impl FromStr for Jump<Span> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let by = text.strip_prefix(['-', '+']).unwrap_or(text).parse()?;
        Ok(Self {
            backward: text.starts_with('-'),
            by,
        })
    }
}

impl fmt::Display for Jump<Span> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.backward { "-" } else { "" }, self.by)
    }
}
serde_as_text!(Jump<Span>, "a duration in quotes, such as \"-5s\"");

/// An expected number, or inclusive bounds on it: `1`, `[1, 20]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Count {
    pub min: u64,
    pub max: u64,
}

impl Count {
    pub const fn exactly(count: u64) -> Self {
        Self {
            min: count,
            max: count,
        }
    }

    pub fn contains(self, count: u64) -> bool {
        (self.min..=self.max).contains(&count)
    }
}

impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.min == self.max {
            write!(f, "{}", self.min)
        } else {
            write!(f, "{} to {}", self.min, self.max)
        }
    }
}

impl Serialize for Count {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        if self.min == self.max {
            self.min.serialize(to)
        } else {
            [self.min, self.max].serialize(to)
        }
    }
}

impl<'de> Deserialize<'de> for Count {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(
            untagged,
            expecting = "expected a count such as 1, or bounds such as [1, 3]"
        )]
        enum Written {
            One(u64),
            Bounds(Vec<u64>),
        }
        match Written::deserialize(from)? {
            Written::One(count) => Ok(Self::exactly(count)),
            Written::Bounds(bounds) => match bounds[..] {
                [min, max] if min <= max => Ok(Self { min, max }),
                _ => Err(de::Error::custom(
                    "bounds are two counts, the lower first, such as [1, 3]",
                )),
            },
        }
    }
}

/// Reads `"x"` as `["x"]`.
pub fn one_or_many<'de, D, T>(from: D) -> Result<Vec<T>, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de>,
{
    struct Names<T>(std::marker::PhantomData<T>);

    impl<'de, T: Deserialize<'de>> de::Visitor<'de> for Names<T> {
        type Value = Vec<T>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a name, or a list of names")
        }

        fn visit_str<E: de::Error>(self, name: &str) -> Result<Vec<T>, E> {
            T::deserialize(de::value::StrDeserializer::new(name)).map(|one| vec![one])
        }

        fn visit_seq<A: de::SeqAccess<'de>>(self, names: A) -> Result<Vec<T>, A::Error> {
            Vec::deserialize(de::value::SeqAccessDeserializer::new(names))
        }
    }

    from.deserialize_any(Names(std::marker::PhantomData))
}
