//! Finds functions in programs and libraries.

mod inlining;
mod name;

use std::collections::BTreeSet;
use std::fs::{File, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use object::elf::{DT_NEEDED, DT_SONAME, STT_FUNC, STT_GNU_IFUNC, STT_NOTYPE};
use object::read::elf::ElfFile64;
use object::{
    Architecture, Endianness, Object, ObjectSection, ObjectSegment, ObjectSymbol, ReadCache,
    SectionKind,
};

pub use inlining::Inlining;
pub use name::FunctionName;

type Elf<'a> = ElfFile64<'a, Endianness, &'a ReadCache<&'a File>>;

/// Where distributions put the symbols that they strip.
const DEBUG_FOLDER: &str = "/usr/lib/debug";

/// A program that calls none of these runs no code but its own and that of the libraries it names.
const LOADERS: [&str; 17] = [
    "dlmopen",
    "dlopen",
    "execl",
    "execle",
    "execlp",
    "execv",
    "execve",
    "execveat",
    "execvp",
    "execvpe",
    "fexecve",
    "pidfd_spawn",
    "pidfd_spawnp",
    "popen",
    "posix_spawn",
    "posix_spawnp",
    "system",
];

/// A file's version tells it from other files, and from what it was before it was rebuilt.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileVersion {
    /// The device and the inode, which a file keeps when it is overwritten.
    pub inode: (u64, u64),
    changed: (i64, i64),
}

impl FileVersion {
    pub fn of(file: &Metadata) -> Self {
        Self {
            inode: (file.dev(), file.ino()),
            changed: (file.ctime(), file.ctime_nsec()),
        }
    }
}

/// A binary is a program or a library for this machine, with the symbols of all of its functions.
pub struct Binary {
    pub linkage: Linkage,
    /// Whether only its exported functions have symbols.
    pub is_stripped: bool,
    pub is_go: bool,
    /// Whether it has debug information in itself.
    pub has_dwarf: bool,
    symbols: Vec<Symbol>,
}

/// A linkage says what other code a binary brings in.
#[derive(Debug, Clone, Default)]
pub struct Linkage {
    pub soname: Option<String>,
    pub needed: Vec<String>,
    /// Whether it is a program that is whole by itself.
    pub is_static: bool,
    /// Whether it may load further libraries, or start other programs.
    pub is_open_ended: bool,
}

/// A symbol names the start of a function.
pub struct Symbol {
    raw: String,
    /// Where in the file the function starts.
    pub offset: u64,
    pub kind: SymbolKind,
    /// Whether its code is in a segment that the program can write to.
    pub is_writable: bool,
}

/// A symbol's kind says how its code is reached.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SymbolKind {
    Plain,
    /// It is an IFUNC: its code only returns the address of the real function.
    Resolver,
    /// The program starts here, and so there is no caller.
    Start,
}

impl Symbol {
    /// The name that tells it from its overloads.
    pub fn long_name(&self) -> String {
        name::long_name(&self.raw)
    }

    /// Whether it is the rest of a function whose start may have been inlined.
    pub fn is_part(&self) -> bool {
        self.raw.contains(name::PART_MARK)
    }
}

impl Binary {
    /// This is `None` for any file but a 64-bit ELF file for this machine. `path` is where it lies,
    /// and so where its stripped symbols may be.
    pub fn read(file: &File, path: &Path) -> Option<Self> {
        let cache = ReadCache::new(file);
        let elf = parse(&cache)?;
        let mut symbols = Vec::new();
        add_symbols(&elf, &elf, &mut symbols);
        let mut is_stripped = elf.symbol_table().is_none();
        if is_stripped
            && let Some(debug_file) = debug_file(&elf, path)
            && let Some(debug) = parse(&ReadCache::new(&debug_file))
        {
            is_stripped = debug.symbol_table().is_none();
            add_symbols(&debug, &elf, &mut symbols);
        }
        let is_go = elf.section_by_name(".go.buildinfo").is_some();
        let mut linkage = linkage(&elf);
        // Go makes its own system calls.
        linkage.is_open_ended |= is_go;
        Some(Self {
            linkage,
            is_stripped,
            is_go,
            has_dwarf: elf.has_debug_symbols(),
            symbols,
        })
    }

    pub fn find(&self, name: &FunctionName) -> Vec<&Symbol> {
        let symbols = self.symbols.iter();
        symbols.filter(|symbol| name.means(&symbol.raw)).collect()
    }

    /// The names of other functions that have been given the same code as one of `found`. A name
    /// such as `__libc_malloc` is only a way to spell `malloc`, and is left out.
    pub fn sharers(&self, found: &[&Symbol]) -> BTreeSet<String> {
        // An IFUNC's symbol is at its resolver, whose own name is not that of a function that it counts.
        let plain = found
            .iter()
            .filter(|symbol| symbol.kind == SymbolKind::Plain);
        let offsets: BTreeSet<u64> = plain.map(|symbol| symbol.offset).collect();
        let mut own = BTreeSet::new();
        for symbol in found {
            own.insert(name::short_name(&symbol.raw).trim_matches('_').to_owned());
        }
        let mut sharers = BTreeSet::new();
        for symbol in &self.symbols {
            if !offsets.contains(&symbol.offset) {
                continue;
            }
            let other = name::short_name(&symbol.raw);
            let is_spelling = |own: &String| other.starts_with('_') && other.contains(own);
            if !own.contains(&other) && !own.iter().any(is_spelling) {
                sharers.insert(other);
            }
        }
        sharers
    }

    /// The shortest name of each function.
    pub fn names(&self) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        for symbol in &self.symbols {
            if !name::is_cold_part(&symbol.raw) {
                names.insert(name::short_name(&symbol.raw));
            }
        }
        names
    }
}

/// There is one for each name, unless the file has no debug information that can be read.
pub fn inlinings(file: &File, path: &Path, names: &[FunctionName]) -> Option<Vec<Inlining>> {
    let cache = ReadCache::new(file);
    let elf = parse(&cache)?;
    if elf.has_debug_symbols() {
        return inlining::inlinings(&elf, names);
    }
    let debug_file = debug_file(&elf, path)?;
    inlining::inlinings(&parse(&ReadCache::new(&debug_file))?, names)
}

fn parse<'a>(cache: &'a ReadCache<&'a File>) -> Option<Elf<'a>> {
    let elf = Elf::parse(cache).ok()?;
    let is_native = match elf.architecture() {
        Architecture::X86_64 => cfg!(target_arch = "x86_64"),
        Architecture::Aarch64 => cfg!(target_arch = "aarch64"),
        _ => false,
    };
    is_native.then_some(elf)
}

/// Adds the functions that `source` names, whose code is in `code`.
fn add_symbols(source: &Elf, code: &Elf, symbols: &mut Vec<Symbol>) {
    for (table, entries) in [
        (source.elf_symbol_table(), source.symbols()),
        (source.elf_dynamic_symbol_table(), source.dynamic_symbols()),
    ] {
        // Reading the names one at a time would take a system call for each.
        let section = source.section_by_index(table.string_section());
        let names = section
            .and_then(|section| section.data())
            .unwrap_or_default();
        for entry in entries {
            let raw = entry.elf_symbol();
            let is_in_code = || {
                let section = entry
                    .section_index()
                    .map(|index| source.section_by_index(index));
                matches!(section, Some(Ok(section)) if section.kind() == SectionKind::Text)
            };
            let kind = match raw.st_type() {
                _ if entry.is_undefined() => continue,
                STT_GNU_IFUNC => SymbolKind::Resolver,
                STT_FUNC | STT_NOTYPE if entry.address() == code.entry() && is_in_code() => {
                    SymbolKind::Start
                }
                STT_FUNC => SymbolKind::Plain,
                _ => continue,
            };
            let start = raw.st_name.get(source.endian()) as usize;
            let name = names
                .get(start..)
                .and_then(|rest| rest.split(|&byte| byte == 0).next());
            if let (Some(name), Some((offset, is_writable))) =
                (name, place_of(code, entry.address()))
            {
                let raw = String::from_utf8_lossy(name).into_owned();
                symbols.push(Symbol {
                    raw,
                    offset,
                    kind,
                    is_writable,
                });
            }
        }
    }
}

/// Where in the file an address is, and whether it is writable once it is loaded.
fn place_of(elf: &Elf, address: u64) -> Option<(u64, bool)> {
    for segment in elf.segments() {
        let (start, size) = segment.file_range();
        if let Some(distance) = address.checked_sub(segment.address())
            && distance < size
        {
            return Some((
                start.checked_add(distance)?,
                segment.permissions().writable(),
            ));
        }
    }
    None
}

fn linkage(elf: &Elf) -> Linkage {
    let mut linkage = Linkage::default();
    if let Ok(table) = elf.elf_dynamic_table() {
        for entry in table.iter() {
            let text = || String::from_utf8_lossy(table.string(entry).unwrap_or_default());
            match entry.tag {
                DT_NEEDED => linkage.needed.push(text().into_owned()),
                DT_SONAME => linkage.soname = Some(text().into_owned()),
                _ => {}
            }
        }
    }
    let is_loader = |name: object::Result<&str>| name.is_ok_and(|name| LOADERS.contains(&name));
    let exports = elf.dynamic_symbols().any(|symbol| symbol.is_definition());
    linkage.is_static = linkage.needed.is_empty() && !exports;
    linkage.is_open_ended = if linkage.is_static {
        elf.symbol_table().is_none() || elf.symbols().any(|symbol| is_loader(symbol.name()))
    } else {
        let mut imports = elf.dynamic_symbols().filter(ObjectSymbol::is_undefined);
        imports.any(|symbol| is_loader(symbol.name()))
    };
    linkage
}

/// The file that has what was stripped from `elf`, in one of the places where debuggers look. It is
/// taken only with the same build id, since another build's addresses would be in mid-instruction.
fn debug_file(elf: &Elf, path: &Path) -> Option<File> {
    let id = elf.build_id().ok()??;
    let digits: String = id.iter().map(|byte| format!("{byte:02x}")).collect();
    let (first, rest) = digits.split_at_checked(2)?;
    let mut places = vec![PathBuf::from(format!(
        "{DEBUG_FOLDER}/.build-id/{first}/{rest}.debug"
    ))];
    if let (Ok(Some((link, _))), Some(folder)) = (elf.gnu_debuglink(), path.parent()) {
        let link = String::from_utf8_lossy(link);
        places.push(folder.join(&*link));
        places.push(folder.join(".debug").join(&*link));
        places.push(format!("{DEBUG_FOLDER}{}/{link}", folder.display()).into());
    }
    for place in places {
        if place.is_file()
            && let Ok(file) = File::open(place)
            && parse(&ReadCache::new(&file)).is_some_and(|debug| debug.build_id() == Ok(Some(id)))
        {
            return Some(file);
        }
    }
    None
}
