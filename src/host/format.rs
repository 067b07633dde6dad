//! Where a term's value goes in the config words: sysfs's `config:0-7,32-35`.

use std::fmt::{self, Display};

use super::cpu_list::{ranges, write_ranges};

/// The bits of one config word that hold a term's value. They need not be next to each other.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Field {
    pub name: String,
    /// 0 for `config`, 1 for `config1` and so on.
    pub word: usize,
    pub mask: u64,
}

impl Field {
    /// The names of an attr's config words.
    pub const WORDS: [&str; 5] = ["config", "config1", "config2", "config3", "config4"];

    pub fn parse(name: &str, format: &str) -> Option<Self> {
        let (word, bits) = format.trim().split_once(':')?;
        let mut mask = 0;
        for bit in ranges(bits, 63)?.into_iter().flatten() {
            mask |= 1 << bit;
        }
        Some(Self {
            name: name.to_owned(),
            word: Self::WORDS.iter().position(|known| *known == word)?,
            mask,
        })
    }

    fn bits(&self) -> impl Iterator<Item = u32> {
        (0..64).filter(|bit| self.mask >> bit & 1 == 1)
    }

    pub fn max(&self) -> u64 {
        u64::MAX >> (64 - self.mask.count_ones())
    }

    /// Replaces the field's bits, filling them from the lowest up. If the value is too wide, it
    /// changes nothing and returns `None`.
    pub fn set(&self, config: &mut [u64; 5], value: u64) -> Option<()> {
        if value > self.max() {
            return None;
        }
        config[self.word] &= !self.mask;
        for (from, to) in self.bits().enumerate() {
            config[self.word] |= (value >> from & 1) << to;
        }
        Some(())
    }

    pub fn get(&self, config: &[u64; 5]) -> u64 {
        let mut value = 0;
        for (to, from) in self.bits().enumerate() {
            value |= (config[self.word] >> from & 1) << to;
        }
        value
    }
}

impl Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:", Self::WORDS[self.word])?;
        write_ranges(f, &self.bits().collect::<Vec<_>>())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn amds_event_code_continues_at_bit_32() {
        let event = Field::parse("event", "config:0-7,32-35\n").unwrap();
        let mut config = [0xff00, 0, 0, 0, 0];
        assert_eq!(event.set(&mut config, 0x28f), Some(()));
        assert_eq!(config[0], 0x2_0000_ff8f);
        assert_eq!(event.set(&mut config, 0x1000), None);
        assert_eq!(event.get(&config), 0x28f);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_printed_format_parses_back_and_holds_any_value(word in 0..5usize, mask in 1..=u64::MAX, value: u64, before: [u64; 5]) {
            let field = Field { name: "f".into(), word, mask };
            prop_assert_eq!(Field::parse("f", &field.to_string()), Some(field.clone()));
            let (mut config, value) = (before, value & field.max());
            field.set(&mut config, value).unwrap();
            prop_assert_eq!(field.get(&config), value);
            prop_assert_eq!(config[word] & !mask, before[word] & !mask);
        }

        #[test]
        fn whatever_parses_has_bits(text in "(config[0-9]?:?)?[0-9,é-]{0,10}") {
            prop_assert!(Field::parse("f", &text).is_none_or(|field| field.max() > 0));
        }
    }
}
