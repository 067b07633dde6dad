//! Keeps a table from exhausting memory, however its JSON is shaped.
//!
//! A table may be as large as the machine can hold. An allocation that fails would abort the
//! process, so the room for what is still to come is asked for beforehand, in a way that can fail.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use serde::de::{Deserialize, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::contents::GroupEntry;
use super::doubt::{Doubts, Slip};
use super::files::{parse_json, read_json, read_text};
use super::record::Record;
use super::{Cause, Error};

/// About what one record takes beside its text, on its way to a compiled table.
const BYTES_OF_RECORD: usize = 1024;
/// The same for the name of a metric group.
const BYTES_OF_GROUP: usize = 400;
/// A record's text is copied this often on that way.
const COPIES_OF_TEXT: usize = 3;
/// Room is asked for each time that the need has grown by this much.
const STEP: usize = 8 << 20;

/// Whether the process could have this much more memory, and some to spare.
pub(super) fn has_room(bytes: usize) -> bool {
    // Its pages are never touched, so this costs next to nothing.
    let mut room: Vec<u8> = Vec::new();
    let outcome = room.try_reserve_exact(bytes.saturating_add(2 * STEP));
    std::hint::black_box(room);
    outcome.is_ok()
}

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
        if has_room(self.needed) {
            return Ok(());
        }
        Err(Cause::OutOfMemory {
            needed_bytes: self.needed,
        })
    }

    fn charge_for(&mut self, record: &Record) -> Result<(), Cause> {
        let groups = BYTES_OF_GROUP * record.group_count();
        self.charge(BYTES_OF_RECORD + COPIES_OF_TEXT * record.text_bytes() + groups)
    }

    /// The records of a file that say anything, each with its number from 1.
    pub fn read_records(
        &mut self,
        file: &Path,
        doubts: &mut Doubts,
    ) -> Result<Vec<(usize, Record)>, Error> {
        let read: Records = read_json(file)?;
        // Each record may keep the file's name, for messages.
        let names = read.kept.len() * file.as_os_str().len();
        let charged = match read.shortage {
            Some(cause) => Err(cause),
            None => self.charge(read.budget.needed + names),
        };
        charged.map_err(|cause| Error::new(file, cause))?;
        if let Some(slip) = read.first_nameless {
            doubts.add_many(file, slip, read.nameless);
        }
        Ok(read.kept)
    }

    /// The descriptions in a `metricgroups.json`, in order of name.
    pub fn read_groups(&mut self, file: &Path) -> Result<Vec<GroupEntry>, Error> {
        let text = read_text(file)?;
        // An entry is two strings, so it has at least four quotes.
        let most_groups = text.matches('"').count() / 4;
        self.charge(BYTES_OF_GROUP * most_groups + COPIES_OF_TEXT * text.len())
            .map_err(|cause| Error::new(file, cause))?;
        let briefs: BTreeMap<String, String> = parse_json(file, &text)?;
        let entries = briefs.into_iter();
        Ok(entries
            .map(|(name, brief)| GroupEntry { name, brief })
            .collect())
    }
}

/// What a record takes for all that it inherits from an architected one.
pub(super) fn bytes_to_inherit(architected: &Record) -> usize {
    // One long description may serve as the brief one too.
    2 * architected.text_bytes() + BYTES_OF_GROUP * architected.group_count()
}

/// These are a file's records, as far as there was room for them.
#[derive(Default)]
struct Records {
    kept: Vec<(usize, Record)>,
    budget: Budget,
    shortage: Option<Cause>,
    /// How many were skipped that have unknown keys, one of which may be a misspelt name.
    nameless: usize,
    first_nameless: Option<Slip>,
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
                if let Some(keys) = record.unknown_keys() {
                    self.nameless += 1;
                    self.first_nameless
                        .get_or_insert(Slip::Nameless { number, keys });
                }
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
