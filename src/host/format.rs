//! Where a term's value goes in the config words: sysfs's `config:0-7,32-35`.

use std::fmt::{self, Display};

use super::cpu_list::{ranges, write_ranges};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Field {
    pub name: String,
    /// 0 for `config`, 1 for `config1` and so on.
    pub word: usize,
    pub mask: u64,
}

impl Field {
    pub const WORDS: [&str; 5] = ["config", "config1", "config2", "config3", "config4"];

    pub fn parse(name: &str, format: &str) -> Option<Self> {
        let (word, bits) = format.trim().split_once(':')?;
        let mask = ranges(bits, 63)?.into_iter().fold(0, |mask, (low, high)| {
            mask | (u64::MAX >> (63 - high)) & (u64::MAX << low)
        });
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

    /// Replaces the field's bits, filling them from the lowest up; `None` if the value is too wide.
    pub fn set(&self, config: &mut [u64; 5], value: u64) -> Option<()> {
        let scattered = self
            .bits()
            .enumerate()
            .fold(0, |all, (from, to)| all | (value >> from & 1) << to);
        (value <= self.max())
            .then(|| config[self.word] = config[self.word] & !self.mask | scattered)
    }

    pub fn get(&self, config: &[u64; 5]) -> u64 {
        self.bits().enumerate().fold(0, |all, (to, from)| {
            all | (config[self.word] >> from & 1) << to
        })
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
