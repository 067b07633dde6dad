//! What an x86 CPU says of itself through the CPUID instruction. On other CPUs all is `None`.

/// A way to ask CPUID for a leaf, which answers with EAX, EBX, ECX and EDX.
type Cpuid<'a> = &'a dyn Fn(u32) -> Option<[u32; 4]>;

#[cfg(target_arch = "x86_64")]
fn cpuid(leaf: u32) -> Option<[u32; 4]> {
    #[allow(
        unused_unsafe,
        reason = "the intrinsic is safe only in newer compilers"
    )]
    // SAFETY: every x86-64 CPU has the instruction.
    let result = unsafe { std::arch::x86_64::__cpuid(leaf) };
    Some([result.eax, result.ebx, result.ecx, result.edx])
}

#[cfg(not(target_arch = "x86_64"))]
fn cpuid(_leaf: u32) -> Option<[u32; 4]> {
    None
}

/// Reads the text that registers hold, four letters to each, without its padding.
fn letters(registers: &[u32]) -> String {
    let bytes: Vec<u8> = registers
        .iter()
        .flat_map(|register| register.to_le_bytes())
        .collect();
    String::from_utf8_lossy(&bytes)
        .trim_matches(['\0', ' '])
        .to_owned()
}

/// The vendor, family, model and stepping, as in `AuthenticAMD-25-11-1`.
///
/// /proc/cpuinfo says the same, but at a cost that grows with the number of CPUs.
pub fn x86_id() -> Option<String> {
    let [_, ebx, ecx, edx] = cpuid(0)?;
    let vendor = letters(&[ebx, edx, ecx]);

    let [signature, ..] = cpuid(1)?;
    let stepping = signature & 0xf;
    let mut model = (signature >> 4) & 0xf;
    let mut family = (signature >> 8) & 0xf;
    // Both fields ran out of numbers, and were given more bits further up.
    if family == 0xf {
        family += (signature >> 20) & 0xff;
    }
    if family >= 6 {
        model |= ((signature >> 16) & 0xf) << 4;
    }
    Some(format!("{vendor}-{family}-{model:X}-{stepping:X}"))
}

/// The name of the hypervisor, if this is a virtual machine.
pub fn x86_hypervisor() -> Option<String> {
    const HAS_HYPERVISOR: u32 = 1 << 31;
    let [_, _, features, _] = cpuid(1)?;
    if features & HAS_HYPERVISOR == 0 {
        return None;
    }
    let [_, ebx, ecx, edx] = cpuid(0x4000_0000)?;
    Some(letters(&[ebx, ecx, edx]).replace("KVMKVMKVM", "KVM"))
}

/// The rate of the time-stamp counter, which Intel's CPUs state in one of three ways.
pub fn x86_tsc_hertz() -> Option<f64> {
    tsc_hertz(&cpuid)
}

fn tsc_hertz(cpuid: Cpuid) -> Option<f64> {
    let [highest_leaf, ..] = cpuid(0)?;
    // The exact rate is a ratio to the crystal's, but some models leave the crystal's at 0.
    if highest_leaf >= 0x15 {
        let [denominator, numerator, crystal_hertz, _] = cpuid(0x15)?;
        if denominator != 0 && numerator != 0 && crystal_hertz != 0 {
            return Some(f64::from(crystal_hertz) * f64::from(numerator) / f64::from(denominator));
        }
    }
    // Otherwise the counter runs at the base frequency.
    if highest_leaf >= 0x16 {
        let megahertz = cpuid(0x16)?[0] & 0xffff;
        if megahertz != 0 {
            return Some(f64::from(megahertz) * 1e6);
        }
    }
    // CPUs before Skylake, and many virtual ones, give that only at the end of the model's name.
    hertz_in_name(&model_name(cpuid)?)
}

/// The name that /proc/cpuinfo shows too.
fn model_name(cpuid: Cpuid) -> Option<String> {
    let [highest_leaf, ..] = cpuid(0x8000_0000)?;
    if highest_leaf < 0x8000_0004 {
        return None;
    }
    let mut registers = Vec::new();
    for leaf in 0x8000_0002..=0x8000_0004 {
        registers.extend(cpuid(leaf)?);
    }
    Some(letters(&registers))
}

/// Reads the frequency in `Intel(R) Xeon(R) CPU X5670 @ 2.93GHz`.
fn hertz_in_name(name: &str) -> Option<f64> {
    let (_, frequency) = name.rsplit_once('@')?;
    let gigahertz: f64 = frequency.strip_suffix("GHz")?.trim().parse().ok()?;
    let hertz = (gigahertz * 1e9).round();
    if hertz.is_finite() && hertz > 0.0 {
        Some(hertz)
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The rate for a CPU with these answers to CPUID. Like Intel's, it answers a leaf that it does
    /// not have with another leaf's data.
    fn rate(highest_leaf: u32, ratio: [u32; 4], base_megahertz: u32, name: &str) -> Option<f64> {
        let mut name = name.as_bytes().to_vec();
        name.resize(48, 0);
        let word = |at: usize| u32::from_le_bytes(name[at..at + 4].try_into().unwrap());
        tsc_hertz(&|leaf| match leaf {
            0 => Some([highest_leaf, 0, 0, 0]),
            0x8000_0000 => Some([0x8000_0008, 0, 0, 0]),
            0x8000_0002..=0x8000_0004 => {
                let start = 16 * (leaf - 0x8000_0002) as usize;
                Some([
                    word(start),
                    word(start + 4),
                    word(start + 8),
                    word(start + 12),
                ])
            }
            _ if leaf > highest_leaf => Some([1, 2, 0x100, 0]),
            0x15 => Some(ratio),
            _ => Some([base_megahertz, 0, 0, 0]),
        })
    }

    #[test]
    fn the_tsc_rate_comes_from_the_best_source_that_the_cpu_has() {
        let ice_lake = "Intel(R) Xeon(R) Platinum 8380 CPU @ 2.30GHz";
        assert_eq!(
            rate(0x1b, [2, 184, 25_000_000, 0], 2300, ice_lake),
            Some(2.3e9)
        );
        assert_eq!(
            rate(0x16, [2, 168, 0, 0], 2100, "Intel Xeon Processor (Skylake)"),
            Some(2.1e9)
        );
        assert_eq!(rate(0x1b, [0; 4], 0, ice_lake), Some(2.3e9));
        assert_eq!(
            rate(
                0xb,
                [0; 4],
                0,
                "Intel(R) Xeon(R) CPU           X5670  @ 2.93GHz"
            ),
            Some(2.93e9)
        );
        assert_eq!(
            rate(0x10, [0; 4], 0, "AMD EPYC 9654 96-Core Processor"),
            None
        );
        assert_eq!(
            rate(0xd, [0; 4], 0, "Genuine Intel(R) CPU 0000 @ 0.00GHz"),
            None
        );
    }
}
