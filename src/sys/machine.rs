//! Facts about this machine that no file gives.

use std::ffi::CStr;
use std::mem::zeroed;
use std::os::fd::{AsRawFd, OwnedFd};
#[cfg(feature = "cli")]
use std::ptr;

use super::{Errno, check, own};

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

fn letters(registers: [u32; 3]) -> String {
    String::from_utf8_lossy(registers.map(u32::to_le_bytes).as_flattened())
        .trim_matches(['\0', ' '])
        .to_owned()
}

/// `AuthenticAMD-25-11-1`. /proc/cpuinfo says the same, at a cost that grows with the CPUs.
pub fn x86_id() -> Option<String> {
    let ([_, b, c, d], [signature, ..]) = (cpuid(0)?, cpuid(1)?);
    let field = |shift: u32, mask: u32| signature >> shift & mask;
    let family = field(8, 0xf)
        + if field(8, 0xf) == 0xf {
            field(20, 0xff)
        } else {
            0
        };
    let model = field(4, 0xf) | if family >= 6 { field(16, 0xf) << 4 } else { 0 };
    Some(format!(
        "{}-{family}-{model:X}-{:X}",
        letters([b, d, c]),
        field(0, 0xf)
    ))
}

pub fn x86_hypervisor() -> Option<String> {
    let [_, b, c, d] = cpuid(1)
        .filter(|[_, _, features, _]| features >> 31 == 1)
        .and_then(|_| cpuid(0x4000_0000))?;
    Some(letters([b, c, d]).replace("KVMKVMKVM", "KVM"))
}

/// The rate of the time-stamp counter, which Intel's CPUs state in one of three ways.
pub fn x86_tsc_hertz() -> Option<f64> {
    tsc_hertz(&cpuid)
}

fn tsc_hertz(cpuid: &dyn Fn(u32) -> Option<[u32; 4]>) -> Option<f64> {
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
fn model_name(cpuid: &dyn Fn(u32) -> Option<[u32; 4]>) -> Option<String> {
    let [highest_leaf, ..] = cpuid(0x8000_0000)?;
    if highest_leaf < 0x8000_0004 {
        return None;
    }
    let mut bytes = Vec::new();
    for leaf in 0x8000_0002..=0x8000_0004 {
        for register in cpuid(leaf)? {
            bytes.extend(register.to_le_bytes());
        }
    }
    Some(
        String::from_utf8_lossy(&bytes)
            .trim_matches(['\0', ' '])
            .to_owned(),
    )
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

/// The SVE vector length that this process, and so a command that it starts, begins with.
pub fn sve_bits() -> Option<u32> {
    const PR_SVE_GET_VL: libc::c_int = 51;
    // SAFETY: this prctl takes no pointers.
    check(unsafe { libc::prctl(PR_SVE_GET_VL, 0, 0, 0, 0) })
        .ok()
        .map(|length| (length as u32 & 0xffff) * 8)
}

/// The host's name and the kernel's release.
pub fn uname() -> (String, String) {
    // SAFETY: utsname is plain arrays, which uname fills with NUL-terminated strings.
    unsafe {
        let mut names: libc::utsname = zeroed();
        libc::uname(&mut names);
        (text(names.nodename.as_ptr()), text(names.release.as_ptr()))
    }
}

/// # Safety
/// `pointer` must be a NUL-terminated string.
unsafe fn text(pointer: *const libc::c_char) -> String {
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(pointer) }
        .to_string_lossy()
        .into_owned()
}

/// The user's locale's separator of thousands (often none) and decimal point.
#[cfg(feature = "cli")]
pub fn number_punctuation() -> Option<(String, String)> {
    // Even the plainest locale is read from several files, which a short run would feel.
    let name = ["LC_ALL", "LC_NUMERIC", "LANG"]
        .into_iter()
        .filter_map(std::env::var_os)
        .find(|name| !name.is_empty())?;
    if name.as_encoded_bytes().starts_with(b"C.") {
        return None;
    }
    // SAFETY: the strings belong to the locale, and are copied before it is freed.
    unsafe {
        let locale = libc::newlocale(libc::LC_NUMERIC_MASK, c"".as_ptr(), ptr::null_mut());
        (!locale.is_null()).then(|| {
            let marks = (
                text(libc::nl_langinfo_l(libc::THOUSEP, locale)),
                text(libc::nl_langinfo_l(libc::RADIXCHAR, locale)),
            );
            libc::freelocale(locale);
            marks
        })
    }
}

/// The local time in `ctime`'s layout.
#[cfg(feature = "cli")]
pub fn date() -> String {
    let mut buffer = [0; 64];
    // SAFETY: tm is plain data, and strftime terminates what it writes within the buffer.
    unsafe {
        let mut parts: libc::tm = zeroed();
        libc::localtime_r(&libc::time(ptr::null_mut()), &mut parts);
        libc::strftime(
            buffer.as_mut_ptr(),
            buffer.len(),
            c"%a %b %e %H:%M:%S %Y".as_ptr(),
            &parts,
        );
        text(buffer.as_ptr())
    }
}

#[cfg(feature = "cli")]
pub fn sync() {
    // SAFETY: sync takes nothing and cannot fail.
    unsafe { libc::sync() };
}

/// Mounts tracefs nowhere: only the returned descriptor reaches it, and the system is unchanged.
pub fn private_tracefs() -> Result<OwnedFd, Errno> {
    const CLOEXEC: libc::c_long = 1;
    const FSCONFIG_CMD_CREATE: libc::c_long = 6;
    let none: libc::c_long = 0;
    // SAFETY: the only pointer is a C string; fsopen and fsmount return new descriptors.
    unsafe {
        let context = own(libc::syscall(
            libc::SYS_fsopen,
            c"tracefs".as_ptr(),
            CLOEXEC,
        ))?;
        check(libc::syscall(
            libc::SYS_fsconfig,
            context.as_raw_fd(),
            FSCONFIG_CMD_CREATE,
            none,
            none,
            none,
        ))?;
        own(libc::syscall(
            libc::SYS_fsmount,
            context.as_raw_fd(),
            CLOEXEC,
            none,
        ))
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
