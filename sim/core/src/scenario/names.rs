//! The names a scenario gives to things, and the ways it points at a node.

use std::{fmt, str::FromStr};

/// Declares a name that is cheap to clone.
#[macro_export]
macro_rules! name {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(transparent)]
        pub struct $name(std::sync::Arc<str>);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl From<&str> for $name {
            fn from(name: &str) -> Self {
                Self(name.into())
            }
        }

        impl std::ops::Deref for $name {
            type Target = str;
            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl std::borrow::Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

/// Stores a type as the text its `Display` and `FromStr` agree on.
macro_rules! serde_as_text {
    ($type:ty, $expected:literal) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                to.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                let text = from.deserialize_str($crate::scenario::names::Text($expected))?;
                text.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}
pub(super) use serde_as_text;

/// Takes a string. Anything else is told what was expected, in the file's terms.
pub(super) struct Text(pub &'static str);

impl serde::de::Visitor<'_> for Text {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }

    fn visit_str<E>(self, text: &str) -> Result<String, E> {
        Ok(text.to_owned())
    }
}

name!(
    /// One of `cluster.nodes`.
    NodeName
);
name!(
    /// Something that one node owns at a time, and that `owner:<name>` follows.
    OwnedName
);

/// Which node or nodes a step means, resolved when it fires.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Node {
    Named(NodeName),
    Leader,
    Follower,
    Owner(OwnedName),
    /// The node standing at the step's `when`. After a fallback: the `on` node, or else any.
    Here,
    #[default]
    Any,
    All,
}

impl FromStr for Node {
    type Err = std::convert::Infallible;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(match text {
            "leader" => Self::Leader,
            "follower" => Self::Follower,
            "here" => Self::Here,
            "any" => Self::Any,
            "all" => Self::All,
            _ => match text.strip_prefix("owner:") {
                Some(name) => Self::Owner(name.into()),
                None => Self::Named(text.into()),
            },
        })
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(name) => name.fmt(f),
            Self::Leader => f.write_str("leader"),
            Self::Follower => f.write_str("follower"),
            Self::Owner(name) => write!(f, "owner:{name}"),
            Self::Here => f.write_str("here"),
            Self::Any => f.write_str("any"),
            Self::All => f.write_str("all"),
        }
    }
}
serde_as_text!(Node, "a node in quotes");

/// A member of one side of a partition, or the target of a disk fault.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Party {
    /// A name here may also be one of the system's [outsiders](super::Format::OUTSIDERS).
    Node(Node),
    /// Every node and outsider, less those on the other side.
    Rest,
}

impl FromStr for Party {
    type Err = std::convert::Infallible;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(match text {
            "rest" => Self::Rest,
            _ => Self::Node(text.parse()?),
        })
    }
}

impl fmt::Display for Party {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Node(node) => node.fmt(f),

            Self::Rest => f.write_str("rest"),
        }
    }
}
serde_as_text!(Party, "a name in quotes");

impl Party {
    pub fn named(name: &str) -> Self {
        Self::Node(Node::Named(name.into()))
    }

    pub fn node_mut(&mut self) -> Option<&mut Node> {
        match self {
            Self::Node(node) => Some(node),
            Self::Rest => None,
        }
    }
}
