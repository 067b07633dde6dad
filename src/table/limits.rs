//! Keeps a table from exhausting memory, however its JSON is shaped.
//!
//! A table may be as large as the machine can hold. An allocation that fails would abort the
//! process, so the room for what is still to come is asked for beforehand, in a way that can fail.

use std::fmt;
use std::path::Path;

use serde::de::{Deserialize, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::files::read_json;
use super::record::Record;
use super::{Cause, Error};

/// About what one record takes beside its text, on its way to a compiled table.
const BYTES_OF_RECORD: usize = 1024;
/// A record's text is copied this often on that way.
const COPIES_OF_TEXT: usize = 3;
/// Room is asked for each time that the need has grown by this much.
const STEP: usize = 8 << 20;

/// A budget is the memory that a table will need, by what has been read of it.
#[derive(Default)]
pub(super) struct Budget {
    needed: usize,
    /// What was needed when room was last asked for.
    granted: usize,
}

impl Budget {
    /// Adds to the need, and fails if the process could not have that much more.
    pub fn charge(&mut self, bytes: usize) -> Result<(), Cause> {
        self.needed = self.needed.saturating_add(bytes);
        if self.needed - self.granted < STEP {
            return Ok(());
        }
        self.granted = self.needed;
        // Its pages are never touched, so this costs next to nothing.
        let mut room: Vec<u8> = Vec::new();
        let outcome = room.try_reserve_exact(self.needed.saturating_add(2 * STEP));
        std::hint::black_box(room);
        outcome.map_err(|_| Cause::OutOfMemory {
            needed_bytes: self.needed,
        })
    }

    fn charge_for(&mut self, record: &Record) -> Result<(), Cause> {
        self.charge(BYTES_OF_RECORD + COPIES_OF_TEXT * record.text_bytes())
    }

    /// The records of a file that say anything, each with its number from 1.
    pub fn read_records(&mut self, file: &Path) -> Result<Vec<(usize, Record)>, Error> {
        let read: Records = read_json(file)?;
        let charged = match read.shortage {
            Some(cause) => Err(cause),
            None => self.charge(read.budget.needed),
        };
        charged.map_err(|cause| Error::new(file, cause))?;
        Ok(read.kept)
    }
}

/// These are a file's records, as far as there was room for them.
#[derive(Default)]
struct Records {
    kept: Vec<(usize, Record)>,
    budget: Budget,
    shortage: Option<Cause>,
}

impl<'de> Deserialize<'de> for Records {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self::default())
    }
}

impl<'de> Visitor<'de> for Records {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a sequence")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<Self, A::Error> {
        let mut number = 0;
        while let Some(record) = list.next_element::<Record>()? {
            number += 1;
            if record.says_nothing() {
                continue;
            }
            if let Err(cause) = self.budget.charge_for(&record) {
                self.shortage = Some(cause);
                while list.next_element::<IgnoredAny>()?.is_some() {}
                break;
            }
            self.kept.push((number, record));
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
