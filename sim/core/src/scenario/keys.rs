//! Asks a type that serde reads for the keys that it takes.

use serde::de::{self, DeserializeOwned, Deserializer, Visitor, value::Error};

type Keys = &'static [&'static str];

/// A struct's fields, or an enum's variants, as a file spells them.
pub(crate) fn keys_of<T: DeserializeOwned>() -> Keys {
    let mut keys: Keys = &[];
    drop(T::deserialize(Asker(&mut keys)));
    keys
}

struct Asker<'a>(&'a mut Keys);

impl<'de> Deserializer<'de> for Asker<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        Err(de::Error::custom("only the keys are wanted"))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        keys: Keys,
        visitor: V,
    ) -> Result<V::Value, Error> {
        *self.0 = keys;
        self.deserialize_any(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        keys: Keys,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_struct("", keys, visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map identifier ignored_any
    }
}
