//! What a CPU calls itself, and which mapfile patterns match it.

use std::fmt::{self, Display};
use std::str::FromStr;

use super::pattern::{X86Pattern, could_cover};
use crate::text::{Printable, integer};

/// The variant (23:20) and revision (3:0) of a MIDR. Compared as one number, variant weighs more.
const MIDR_VERSION: u64 = 0x00f0_000f;

/// The maker of an arm64 CPU is in the bits of its MIDR from here up.
const MIDR_IMPLEMENTER_SHIFT: u32 = 24;

/// An architecture for which there are tables.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Arch {
    X86,
    Arm64,
}

impl Arch {
    pub const ALL: [Self; 2] = [Self::X86, Self::Arm64];

    /// The name of its folder in Linux's tables.
    pub fn folder(self) -> &'static str {
        match self {
            Self::X86 => "x86",
            Self::Arm64 => "arm64",
        }
    }
}

/// The model and version of a CPU, in the form that Linux's mapfiles match.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum CpuId {
    /// Vendor, decimal family, hex model and perhaps hex stepping: `AuthenticAMD-25-11-1`.
    X86(String),
    /// The value of an arm64 CPU's main ID register.
    Midr(u64),
}

impl CpuId {
    pub fn arch(&self) -> Arch {
        match self {
            Self::X86(_) => Arch::X86,
            Self::Midr(_) => Arch::Arm64,
        }
    }

    /// Whether a mapfile pattern covers this CPU. Beyond Linux's patterns, an architecture's name
    /// covers all of its CPUs, and `0x61*` all those of the arm64 implementer 0x61.
    pub fn matches(&self, pattern: &str) -> bool {
        if pattern == self.arch().folder() {
            return true;
        }
        match self {
            Self::Midr(midr) => midr_matches(*midr, pattern),
            Self::X86(id) => {
                could_cover(pattern, id)
                    && X86Pattern::new(pattern).is_ok_and(|pattern| pattern.covers(id))
            }
        }
    }

    /// The first id that `pattern` covers and `wanted` accepts.
    pub fn example(arch: Arch, pattern: &str, wanted: impl Fn(&Self) -> bool) -> Option<Self> {
        if arch == Arch::Arm64 {
            return integer(pattern).map(Self::Midr);
        }
        let compiled = X86Pattern::new(pattern).ok()?;
        let mut fields = pattern.split('-');
        let vendor = fields.next()?;
        let family = fields.next()?;
        for stepping in 0..=0xf {
            for model in 0..=0xff {
                let text = format!("{vendor}-{family}-{model:X}-{stepping:X}");
                if !compiled.covers(&text) {
                    continue;
                }
                let id = Self::X86(text);
                if wanted(&id) {
                    return Some(id);
                }
            }
        }
        None
    }
}

/// A MIDR in a mapfile also covers later versions of the same part.
fn midr_matches(midr: u64, pattern: &str) -> bool {
    if let Some(implementer) = pattern.strip_suffix('*') {
        return integer(implementer) == Some(midr >> MIDR_IMPLEMENTER_SHIFT);
    }
    let Some(first) = integer(pattern) else {
        return false;
    };
    let is_same_part = first & !MIDR_VERSION == midr & !MIDR_VERSION;
    is_same_part && midr & MIDR_VERSION >= first & MIDR_VERSION
}

/// A text that was meant as a CPU's id has the form of neither architecture's.
#[derive(Debug, thiserror::Error)]
#[error(
    "`{}` is neither a CPUID string such as AuthenticAMD-25-11-1 nor a MIDR such as 0x410fd0c0",
    Printable(text)
)]
pub struct NotCpuId {
    pub text: String,
}

impl FromStr for CpuId {
    type Err = NotCpuId;

    fn from_str(text: &str) -> Result<Self, NotCpuId> {
        let text = text.trim();
        if text.starts_with('0')
            && let Some(midr) = integer(text)
        {
            return Ok(Self::Midr(midr));
        }
        if is_cpuid_string(text) {
            return Ok(Self::X86(text.to_owned()));
        }
        Err(NotCpuId {
            text: text.to_owned(),
        })
    }
}

fn is_cpuid_string(text: &str) -> bool {
    let Some((vendor, numbers)) = text.split_once('-') else {
        return false;
    };
    let is_hex = |field: &str| !field.is_empty() && field.chars().all(|c| c.is_ascii_hexdigit());
    !vendor.contains(char::is_control)
        && matches!(numbers.split('-').count(), 2 | 3)
        && numbers.split('-').all(is_hex)
}

impl Display for CpuId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::X86(id) => f.write_str(id),
            Self::Midr(midr) => write!(f, "{midr:#018x}"),
        }
    }
}
