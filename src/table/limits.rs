//! Keeps the memory that a table takes within bounds, however its JSON is shaped.

use std::fmt;
use std::path::Path;

use serde::de::{Deserialize, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::files::read_json;
use super::record::Record;
use super::{Cause, Error};

/// This is many times what the largest of Linux's tables has.
pub const MAX_RECORDS: usize = 100_000;
/// The text of an architected record counts again for each record that inherits it.
pub const MAX_TEXT_BYTES: usize = 64 << 20;

/// A budget is what one table has used of its limits, over all of its files.
#[derive(Default)]
pub(super) struct Budget {
    records: usize,
    text_bytes: usize,
}

impl Budget {
    pub fn read_records(&mut self, file: &Path) -> Result<Vec<Record>, Error> {
        let FirstRecords(records) = read_json(file)?;
        self.records += records.len();
        if self.records > MAX_RECORDS {
            return Err(Error::new(file, Cause::TooManyRecords));
        }
        Ok(records)
    }

    pub fn charge_for(&mut self, record: &Record, file: &Path) -> Result<(), Error> {
        self.text_bytes += record.text_bytes();
        if self.text_bytes > MAX_TEXT_BYTES {
            return Err(Error::new(file, Cause::TooMuchText));
        }
        Ok(())
    }
}

/// These are a file's records, up to the first that is past the limit.
struct FirstRecords(Vec<Record>);

impl<'de> Deserialize<'de> for FirstRecords {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for FirstRecords {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a sequence")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<Self, A::Error> {
        while let Some(record) = list.next_element()? {
            self.0.push(record);
            if self.0.len() > MAX_RECORDS {
                while list.next_element::<IgnoredAny>()?.is_some() {}
                break;
            }
        }
        Ok(self)
    }
}

/// A field is the value of one of a record's keys. Of a list or an object nothing is kept, since
/// as a tree it could take sixteen times the size of its file.
pub(super) enum Field {
    Text(String),
    Null,
    Nested,
}

impl<'de> Deserialize<'de> for Field {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(FieldVisitor)
    }
}

/// Reads any JSON value as a [`Field`].
struct FieldVisitor;

impl<'de> Visitor<'de> for FieldVisitor {
    type Value = Field;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value")
    }

    fn visit_str<E>(self, text: &str) -> Result<Field, E> {
        Ok(Field::Text(text.trim().to_owned()))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Field, E> {
        Ok(Field::Text(number.to_string()))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Field, E> {
        Ok(Field::Text(number.to_string()))
    }

    /// It stays spelt as a fraction, so that `1.0` is not taken for a whole number.
    fn visit_f64<E>(self, number: f64) -> Result<Field, E> {
        Ok(Field::Text(serde_json::Value::from(number).to_string()))
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Field, E> {
        Ok(Field::Text(u8::from(flag).to_string()))
    }

    fn visit_unit<E>(self) -> Result<Field, E> {
        Ok(Field::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Field, A::Error> {
        while list.next_element::<Field>()?.is_some() {}
        Ok(Field::Nested)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Field, A::Error> {
        while map.next_entry::<IgnoredAny, Field>()?.is_some() {}
        Ok(Field::Nested)
    }
}
