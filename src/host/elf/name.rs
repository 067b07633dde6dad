//! The names by which users ask for functions, and the symbols that those mean.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::path::Path;

use cpp_demangle::DemangleOptions;

use crate::host::is_same_file;

/// A compiler adds a dot and one of these to the symbol of a function's copy, which is called as the
/// function is. Other endings mark pieces of it, as `_omp_fn` does, or helpers, as `resolver` does.
const COPY_MARKS: [&str; 9] = [
    "__uniq",
    "constprop",
    "default",
    "isra",
    "llvm",
    "localalias",
    "lto_priv",
    "part",
    "specialized",
];

/// The mark of a copy for one kind of CPU starts with one of these. `_M` is for all those of arm64.
const TARGET_MARKS: [&str; 18] = [
    "_M", "aes", "amx", "arch_", "avx", "bmi", "cmov", "f16c", "fma", "gfni", "mmx", "pclmul",
    "popcnt", "sse", "ssse3", "vaes", "vpclmul", "xop",
];

/// This marks the rest of a function whose start may have been inlined into its callers.
pub(super) const PART_MARK: &str = ".part.";

/// A function's name is what a user has typed for it: `NAME`, or `FILE:NAME`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FunctionName {
    pub file: Option<String>,
    pub function: String,
    /// The function without its spaces, which demanglers and users place differently.
    squeezed: String,
    /// A word that is in every symbol that the name means, which saves demangling the others.
    keyword: String,
    /// The function as its source names it, even if it was given by its mangled symbol.
    source_path: String,
}

impl FunctionName {
    /// Splits a list at the commas that are not in a function's parameters or its type's.
    pub fn list(text: &str) -> Vec<Self> {
        let mut names = Vec::new();
        let mut depth = 0usize;
        let mut start = 0;
        for (at, letter) in text.char_indices() {
            match letter {
                '<' if ends_in_operator(&text[..at]) => {}
                '<' | '(' => depth += 1,
                '>' if text[..at].ends_with('-') => {}
                '>' | ')' => depth = depth.saturating_sub(1),
                ',' if depth == 0 => {
                    names.push(Self::new(&text[start..at]));
                    start = at + 1;
                }
                _ => {}
            }
        }
        names.push(Self::new(&text[start..]));
        names
    }

    fn new(text: &str) -> Self {
        let (file, function) = match text.trim().split_once(':') {
            Some((file, rest)) if !rest.starts_with(':') && !file.contains(['<', '[']) => {
                (Some(file.to_owned()), rest)
            }
            _ => (None, text.trim()),
        };
        let source_path = match Demangled::of(function) {
            Some(demangled) => plain(&demangled.name),
            None => plain(function),
        };
        Self {
            file,
            function: function.to_owned(),
            squeezed: squeezed(function),
            keyword: keyword(function),
            source_path,
        }
    }

    /// The file, if it is given by a path and not by a name.
    pub fn path(&self) -> Option<&Path> {
        let file = self.file.as_ref()?;
        file.contains('/').then(|| Path::new(file))
    }

    /// Whether the function is to be looked for in a file. `libc` and `c` both mean `libc.so.6`.
    pub fn accepts(&self, path: &Path, soname: Option<&str>) -> bool {
        let Some(file) = &self.file else {
            return true;
        };
        if let Some(given) = self.path() {
            return is_same_file(given, path);
        }
        let own = path.file_name().unwrap_or_default().to_string_lossy();
        for name in [&*own, soname.unwrap_or_default()] {
            let short = name.strip_prefix("lib").unwrap_or(name);
            if is_version_of(name, file) || is_version_of(short, file) {
                return true;
            }
        }
        false
    }

    /// Whether a symbol is the function, an overload or an instance of it, or a copy of one of those.
    pub fn means(&self, symbol: &str) -> bool {
        if !symbol.contains(&self.keyword) || is_cold_part(symbol) {
            return false;
        }
        let original = original(symbol);
        if symbol == self.function || original == self.function {
            return true;
        }
        let Some(demangled) = Demangled::of(&original) else {
            return false;
        };
        let plain = plain(&demangled.name);
        let forms = [&demangled.signature, &demangled.name, &plain];
        forms.iter().any(|form| squeezed(form) == self.squeezed)
    }

    /// Whether this is the function that a source file calls `path`.
    pub(super) fn means_path(&self, path: &str) -> bool {
        let last_part = self.source_path.rsplit("::").next().unwrap_or_default();
        path.contains(last_part) && plain(path) == self.source_path
    }
}

impl Display for FunctionName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(file) = &self.file {
            write!(f, "{file}:")?;
        }
        f.write_str(&self.function)
    }
}

/// Whether a file's name is `stem`, with nothing after it but a version or an extension.
fn is_version_of(name: &str, stem: &str) -> bool {
    match name.strip_prefix(stem).map(str::as_bytes) {
        Some([] | [b'.', ..]) => true,
        Some([b'-', next, ..]) => next.is_ascii_digit(),
        _ => false,
    }
}

/// This is a symbol of C++ or Rust, as its source would name it.
struct Demangled {
    /// With the parameters, in C++.
    signature: String,
    name: String,
}

impl Demangled {
    fn of(symbol: &str) -> Option<Self> {
        if let Ok(rust) = rustc_demangle::try_demangle(symbol) {
            let name = format!("{rust:#}");
            let signature = name.clone();
            return Some(Self { signature, name });
        }
        // What follows a dot would be left out of the name, and may mark a mere piece of a function.
        if !symbol.starts_with("_Z") || symbol.contains('.') {
            return None;
        }
        let parsed = cpp_demangle::Symbol::new(symbol).ok()?;
        let options = DemangleOptions::new().no_return_type();
        Some(Self {
            signature: parsed.demangle_with_options(&options).ok()?,
            name: parsed.demangle_with_options(&options.no_params()).ok()?,
        })
    }
}

/// The shortest name that means a symbol.
pub(super) fn short_name(symbol: &str) -> String {
    match Demangled::of(&original(symbol)) {
        Some(demangled) => plain(&demangled.name),
        None => original(symbol).into_owned(),
    }
}

/// The name that tells a symbol from its overloads.
pub(super) fn long_name(symbol: &str) -> String {
    match Demangled::of(&original(symbol)) {
        Some(demangled) => demangled.signature,
        None => original(symbol).into_owned(),
    }
}

/// A function's unlikely paths are jumped to, so there is no return address for a probe to replace.
pub(super) fn is_cold_part(symbol: &str) -> bool {
    let unnumbered = symbol.trim_end_matches(|letter: char| letter.is_ascii_digit());
    unnumbered.ends_with(".cold") || unnumbered.ends_with(".cold.")
}

/// A symbol without its version, and without the marks of a copy or a thunk.
fn original(symbol: &str) -> Cow<'_, str> {
    let mut original = symbol.split('@').next().unwrap_or(symbol);
    while let Some((before, mark)) = original.rsplit_once('.')
        && is_copy_mark(mark)
    {
        original = before;
    }
    match thunk_target(original) {
        Some(target) => Cow::Owned(format!("_Z{target}")),
        None => Cow::Borrowed(original),
    }
}

/// Copies are numbered, and a number alone tells apart two static functions that were linked as one unit.
fn is_copy_mark(mark: &str) -> bool {
    let is_number = mark.bytes().all(|c| matches!(c, b'0'..=b'9' | b'A'..=b'F'));
    (is_number && !mark.is_empty())
        || COPY_MARKS.contains(&mark)
        || TARGET_MARKS.iter().any(|start| mark.starts_with(start))
}

pub(super) fn is_thunk(symbol: &str) -> bool {
    thunk_target(symbol).is_some()
}

/// A virtual call through a second or a virtual base class enters a thunk, which may hold a copy of
/// the method. Its symbol is `_ZT`, one or two adjustments, and the method's symbol without `_Z`.
fn thunk_target(symbol: &str) -> Option<&str> {
    let rest = symbol.strip_prefix("_ZT")?;
    match rest.strip_prefix('c') {
        Some(rest) => after_adjustment(after_adjustment(rest)?),
        None => after_adjustment(rest),
    }
}

/// An adjustment is `h` and one number or `v` and two, each of which ends in `_`.
fn after_adjustment(text: &str) -> Option<&str> {
    let numbers = match text.chars().next()? {
        'h' => 1,
        'v' => 2,
        _ => return None,
    };
    text.splitn(numbers + 1, '_').nth(numbers)
}

fn squeezed(text: &str) -> String {
    text.split_whitespace().collect()
}

fn ends_in_operator(text: &str) -> bool {
    let text = text.trim_end_matches('<');
    text == "operator" || text.ends_with("::operator") || text.ends_with(",operator")
}

/// The last word of a function's path. Operators, closures and the members of a few types in `std`
/// are not spelt out in a symbol, so they have none.
fn keyword(function: &str) -> String {
    if function.contains("operator") || function.contains('{') || function.starts_with("std::") {
        return String::new();
    }
    let path = plain(function);
    let mut words = path.rsplit(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    let word = words.next().unwrap_or_default();
    // A thunk's symbol has its function's, but for the start.
    word.strip_prefix("_Z").unwrap_or(word).to_owned()
}

/// A path without parameters, generic arguments, tags or the trait of a method.
fn plain(name: &str) -> String {
    let name = name.replace("(anonymous namespace)::", "");
    let name = without_trait(&name);
    let mut plain = String::new();
    let mut depth = 0usize;
    for (at, letter) in name.char_indices() {
        if depth == 0 && ends_in_operator(&plain) && !letter.is_alphanumeric() && letter != '_' {
            return plain + &name[at..];
        }
        match letter {
            '(' if depth == 0 && !name[at..].contains(")::") => break,
            '<' | '[' => depth += 1,
            '>' if name[..at].ends_with('-') => {}
            '>' | ']' => depth = depth.saturating_sub(1),
            _ if depth == 0 => plain.push(letter),
            _ => {}
        }
    }
    // Rust writes `::` before generic arguments.
    plain
        .replace("::::", "::")
        .trim_end_matches("::")
        .to_owned()
}

/// Turns Rust's `<Type as Trait>::method` and `<Type>::method` into `Type::method`.
fn without_trait(name: &str) -> String {
    let Some(inside) = name.strip_prefix('<') else {
        return name.to_owned();
    };
    let mut depth = 0usize;
    let mut type_end = None;
    for (at, letter) in inside.char_indices() {
        match letter {
            '<' => depth += 1,
            '>' if inside[..at].ends_with('-') => {}
            '>' if depth > 0 => depth -= 1,
            '>' => return format!("{}{}", &inside[..type_end.unwrap_or(at)], &inside[at + 1..]),
            ' ' if depth == 0 && inside[at..].starts_with(" as ") => type_end = Some(at),
            _ => {}
        }
    }
    name.to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_is_split_between_names_and_a_file_from_its_function() {
        let text =
            "hot, libc:malloc,a::f(int, char),./x.so:m<a, b>::g,v::operator<<,<A as b::C>::d";
        let names = FunctionName::list(text);
        let parts = names
            .iter()
            .map(|name| (name.file.as_deref(), &*name.function));
        let expected = [
            (None, "hot"),
            (Some("libc"), "malloc"),
            (None, "a::f(int, char)"),
            (Some("./x.so"), "m<a, b>::g"),
            (None, "v::operator<<"),
            (None, "<A as b::C>::d"),
        ];
        assert_eq!(parts.collect::<Vec<_>>(), expected);
    }

    #[test]
    fn a_name_means_its_overloads_instances_and_copies_and_nothing_else() {
        const DROP: &str =
            "_ZN54_$LT$app..Grid$LT$T$GT$$u20$as$u20$core..ops..Drop$GT$4drop17h0123456789abcdefE";
        for (name, symbol, is_meant) in [
            ("hot", "hot", true),
            ("hot", "hot.constprop.0.isra.0", true),
            ("hot", "hot@@V2", true),
            ("hot", "hot.1", true),
            ("hot", "hot.localalias", true),
            ("hot", "hot.llvm.8A3F01", true),
            ("hot", "hot.default", true),
            ("hot", "hot.avx2.0", true),
            ("hot", "hot.arch_x86_64_v3", true),
            ("hot", "hot._Msve2", true),
            ("hot", "hot.resolver", false),
            ("hot", "hot._omp_fn.0", false),
            ("hot", "hot.avx2._omp_fn.0", false),
            ("hot", "hot.cold", false),
            ("hot.cold", "hot.cold", false),
            ("hot", "hot.part.0.cold.1", false),
            ("hot", "hotter", false),
            ("hot", "_Z3hoti", true),
            ("hot", "_Z3hoti.__part.1", false),
            ("hot", "_ZN2ns3hotEi", false),
            ("hot", "_ZN12_GLOBAL__N_13hotEi", true),
            ("ns::hot", "_ZN2ns3hotEi", true),
            ("ns::hot(int,char)", "_ZN2ns3hotEic", true),
            ("ns::hot(int)", "_ZN2ns3hotEic", false),
            ("ns::hot", "_ZN2ns3hotIdEEvT_", true),
            ("ns::hot<double>", "_ZN2ns3hotIdEEvT_", true),
            ("ns::hot<int>", "_ZN2ns3hotIdEEvT_", false),
            ("ns::hot", "_ZN2ns3hotB5cxx11Ev", true),
            ("C::run", "_ZThn16_N1C3runEv", true),
            ("C::run()", "_ZTv0_n24_N1C3runEv", true),
            ("C::run", "_ZTch0_v0_n32_N1C3runEv", true),
            ("_ZN1C3runEv", "_ZThn16_N1C3runEv", true),
            ("_ZThn16_N1C3runEv", "_ZN1C3runEv", false),
            ("run", "_ZTH3run", false),
            ("Vec::operator<", "_ZN3VecIiEltEi", true),
            ("Vec::~Vec", "_ZN3VecIiED2Ev", true),
            ("operator new", "_Znwm", true),
            ("app::solve", "_ZN3app5solve17h0123456789abcdefE", true),
            ("solve", "_ZN3app5solve17h0123456789abcdefE", false),
            ("app::solve", "_RINvCs1234_3app5solvemEB2_", true),
            ("app::Grid::step", "_RNvMCs1234_3appNtB2_4Grid4step", true),
            ("app::Grid::drop", DROP, true),
        ] {
            let means = FunctionName::new(name).means(symbol);
            assert_eq!(means, is_meant, "{name} and {symbol}");
        }
    }

    #[test]
    fn a_file_is_known_without_its_version() {
        for (name, path, is_accepted) in [
            ("libc:f", "/lib/libc.so.6", true),
            ("c:f", "/lib/libc-2.28.so", true),
            ("libc.so.6:f", "/lib/libc.so.6", true),
            ("libc:f", "/lib/libcrypto.so.3", false),
            ("libc:f", "/lib/libc-client.so", false),
            ("python3:f", "/bin/python3.11", true),
        ] {
            let accepts = FunctionName::new(name).accepts(Path::new(path), None);
            assert_eq!(accepts, is_accepted, "{name} and {path}");
        }
    }
}
