//! The user's way of writing numbers and the local time, which only the C library knows.

use std::ffi::{CStr, OsString};
use std::{env, mem, ptr};

/// The separator of thousands, which is often empty, and the decimal point of the user's locale.
///
/// There are none if the locale is not set, is not installed or is a variant of `C`.
pub fn number_punctuation() -> Option<(String, String)> {
    // Even `C.UTF-8` is read from several files, which a short run would feel.
    if locale_name()?.as_encoded_bytes().starts_with(b"C.") {
        return None;
    }
    let from_environment = c"".as_ptr();
    // SAFETY: the name is a C string, and a null base asks for a new locale.
    let locale =
        unsafe { libc::newlocale(libc::LC_NUMERIC_MASK, from_environment, ptr::null_mut()) };
    if locale.is_null() {
        return None;
    }
    // SAFETY: the locale is valid, so each answer is a C string that it owns. Both are copied
    // before it is freed.
    unsafe {
        let thousands = CStr::from_ptr(libc::nl_langinfo_l(libc::THOUSEP, locale));
        let thousands = thousands.to_string_lossy().into_owned();
        let point = CStr::from_ptr(libc::nl_langinfo_l(libc::RADIXCHAR, locale));
        let point = point.to_string_lossy().into_owned();
        libc::freelocale(locale);
        Some((thousands, point))
    }
}

/// The name of the locale for numbers, from the variables in the order that POSIX gives them.
fn locale_name() -> Option<OsString> {
    ["LC_ALL", "LC_NUMERIC", "LANG"]
        .into_iter()
        .filter_map(env::var_os)
        .find(|name| !name.is_empty())
}

/// The local time, laid out as in `Sat Mar  7 14:05:09 2026`.
pub fn date() -> String {
    let layout = c"%a %b %e %H:%M:%S %Y";
    let mut text = [0u8; 64];
    // SAFETY: all zeros is a valid `tm`, every pointer outlives its call, and `strftime` writes no
    // more than the length that it is given.
    let length = unsafe {
        let now = libc::time(ptr::null_mut());
        let mut parts: libc::tm = mem::zeroed();
        libc::localtime_r(&now, &mut parts);
        libc::strftime(
            text.as_mut_ptr().cast(),
            text.len(),
            layout.as_ptr(),
            &parts,
        )
    };
    String::from_utf8_lossy(&text[..length]).into_owned()
}
