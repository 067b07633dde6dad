//! What a CPU calls itself, and which mapfile patterns match it.

use std::fmt::{self, Display};
use std::str::FromStr;

use regex_lite::Regex;

use crate::text::{Printable, integer};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Arch {
    X86,
    Arm64,
}

impl Arch {
    pub const ALL: [Self; 2] = [Self::X86, Self::Arm64];

    pub fn folder(self) -> &'static str {
        match self {
            Self::X86 => "x86",
            Self::Arm64 => "arm64",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum CpuId {
    /// Vendor, decimal family, hex model and perhaps hex stepping: `AuthenticAMD-25-11-1`.
    X86(String),
    Midr(u64),
}

/// The variant (23:20) and revision (3:0) of a MIDR. Compared as one number, variant weighs more.
const MIDR_VERSION: u64 = 0x00f0_000f;

impl CpuId {
    pub fn arch(&self) -> Arch {
        match self {
            Self::X86(_) => Arch::X86,
            Self::Midr(_) => Arch::Arm64,
        }
    }

    /// Whether a mapfile pattern covers this CPU. An architecture's name covers all of its CPUs.
    pub fn matches(&self, pattern: &str) -> bool {
        if pattern == self.arch().folder() {
            return true;
        }
        match self {
            Self::Midr(midr) => integer(pattern).is_some_and(|row| {
                row & !MIDR_VERSION == midr & !MIDR_VERSION
                    && midr & MIDR_VERSION >= row & MIDR_VERSION
            }),
            // Compiling a regex costs more than all the rest of a lookup, so most rows are
            // dismissed by their first letters.
            Self::X86(id) => {
                id.starts_with(literal_prefix(pattern))
                    && X86Pattern::new(pattern).is_ok_and(|p| p.covers(id))
            }
        }
    }

    /// The first id that `pattern` covers and `wanted` accepts, so that a table's name can stand
    /// for a CPU.
    pub fn example(arch: Arch, pattern: &str, wanted: impl Fn(&Self) -> bool) -> Option<Self> {
        if arch == Arch::Arm64 {
            return integer(pattern).map(Self::Midr);
        }
        let compiled = X86Pattern::new(pattern).ok()?;
        let mut fields = pattern.split('-');
        let (vendor, family) = (fields.next()?, fields.next()?);
        (0..16)
            .flat_map(|stepping| {
                (0..=0xff).map(move |model| format!("{vendor}-{family}-{model:X}-{stepping:X}"))
            })
            .filter(|id| compiled.covers(id))
            .map(Self::X86)
            .find(wanted)
    }
}

/// The letters that every match of `pattern` starts with.
fn literal_prefix(pattern: &str) -> &str {
    let Some(end) = pattern.find(|c: char| !c.is_ascii_alphanumeric() && c != '-') else {
        return pattern;
    };
    let mut depth = 0;
    let alternatives = pattern.chars().any(|c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        c == '|' && depth == 0
    });
    // The last letter may be under a `?` or `*`.
    if alternatives {
        ""
    } else {
        &pattern[..end.saturating_sub(1)]
    }
}

pub(super) struct X86Pattern(Regex);

impl X86Pattern {
    pub(super) fn new(pattern: &str) -> Result<Self, regex_lite::Error> {
        Regex::new(&format!("^(?:{pattern})$")).map(Self)
    }

    /// A pattern may name the stepping or leave it out, but must cover all that comes before.
    fn covers(&self, id: &str) -> bool {
        let model = id
            .match_indices('-')
            .nth(2)
            .map_or(id, |(end, _)| &id[..end]);
        self.0.is_match(model) || self.0.is_match(id)
    }
}

impl FromStr for CpuId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let fields: Vec<&str> = text.split('-').collect();
        let is_hex =
            |field: &&str| !field.is_empty() && field.chars().all(|c| c.is_ascii_hexdigit());
        match (integer(text), fields.as_slice()) {
            (Some(midr), _) if text.starts_with('0') => Ok(Self::Midr(midr)),
            (_, [vendor, numbers @ ..])
                if matches!(numbers.len(), 2 | 3)
                    && numbers.iter().all(is_hex)
                    && !vendor.contains(char::is_control) =>
            {
                Ok(Self::X86(text.to_owned()))
            }
            _ => Err(format!(
                "`{}` is neither a CPUID string such as AuthenticAMD-25-11-1 nor a MIDR such as 0x410fd0c0",
                Printable(text)
            )),
        }
    }
}

impl Display for CpuId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::X86(id) => f.write_str(id),
            Self::Midr(midr) => write!(f, "{midr:#018x}"),
        }
    }
}
