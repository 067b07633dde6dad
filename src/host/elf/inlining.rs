//! Reads in a file's DWARF which functions the compiler has inlined.

use std::collections::{HashMap, HashSet};

use gimli::{AttributeValue, DebugInfoOffset, Dwarf, EndianSlice, LittleEndian, UnitRef};
use object::{CompressionFormat, Object, ObjectSection};

use super::name::is_thunk;
use super::{Elf, FunctionName};

type Bytes<'a> = EndianSlice<'a, LittleEndian>;
type Entry<'a> = gimli::DebuggingInformationEntry<Bytes<'a>>;

/// This says whether a file's debug information has a place where a function was inlined.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Inlining {
    Seen,
    NotSeen,
    /// There is information that was not read, and the rest has no such place.
    Unchecked,
}

/// This is `None` if the information is damaged or compressed.
pub(super) fn inlinings(elf: &Elf, names: &[FunctionName]) -> Option<Vec<Inlining>> {
    let dwarf = Dwarf::load(|id| section(elf, id.name()).ok_or(())).ok()?;
    let mut survey = Survey {
        names,
        meant: HashMap::new(),
        links: HashMap::new(),
        inlinings: HashSet::new(),
    };
    let mut otherwise = Inlining::NotSeen;
    let mut headers = dwarf.units();
    while let Some(header) = headers.next().ok()? {
        let unit = dwarf.unit(header).ok()?;
        // A unit that was split has its functions in a file of its own.
        if unit.dwo_id.is_some() {
            otherwise = Inlining::Unchecked;
        }
        survey.add_unit(unit.unit_ref(&dwarf)).ok()?;
    }
    let mut answers = vec![otherwise; names.len()];
    for &(callee, caller) in &survey.inlinings {
        for &name in survey.names_of(callee) {
            // A function that is inlined in itself is still inside a call that a probe sees.
            if !survey.names_of(caller).contains(&name) {
                answers[name] = Inlining::Seen;
            }
        }
    }
    Some(answers)
}

fn section<'a>(elf: &Elf<'a>, name: &str) -> Option<Bytes<'a>> {
    let Some(section) = elf.section_by_name(name) else {
        return Some(Bytes::new(&[], LittleEndian));
    };
    if section.compressed_file_range().ok()?.format != CompressionFormat::None {
        return None;
    }
    Some(Bytes::new(section.data().ok()?, LittleEndian))
}

/// A survey is what has been seen of a file's functions, each known by the offset of its entry.
struct Survey<'a> {
    names: &'a [FunctionName],
    /// The positions of the names that mean a function.
    meant: HashMap<DebugInfoOffset, Vec<usize>>,
    /// For a function that is described in another entry, that entry.
    links: HashMap<DebugInfoOffset, DebugInfoOffset>,
    /// Each function that was inlined, with the one that it was inlined in.
    inlinings: HashSet<(DebugInfoOffset, DebugInfoOffset)>,
}

/// A scope is an entry that encloses the one that is being read.
#[derive(Clone, Copy, Default)]
struct Scope {
    /// How much of the path names this scope.
    path_length: usize,
    function: Option<DebugInfoOffset>,
    is_rust: bool,
    /// Whether it is a class of C++, whose members are mangled even where no symbol is given.
    is_class: bool,
}

impl Survey<'_> {
    fn add_unit(&mut self, unit: UnitRef<Bytes>) -> gimli::Result<()> {
        let mut scopes: Vec<Scope> = Vec::new();
        let mut path = String::new();
        let mut entries = unit.entries();
        while let Some(entry) = entries.next_dfs()? {
            scopes.truncate(entry.depth().max(0) as usize);
            let mut scope = scopes.last().copied().unwrap_or_default();
            path.truncate(scope.path_length);
            match entry.tag() {
                gimli::DW_TAG_compile_unit => {
                    let rust = AttributeValue::Language(gimli::DW_LANG_Rust);
                    scope.is_rust = entry.attr_value(gimli::DW_AT_language) == Some(rust);
                }
                gimli::DW_TAG_namespace
                | gimli::DW_TAG_structure_type
                | gimli::DW_TAG_union_type
                | gimli::DW_TAG_class_type => {
                    scope.is_class = entry.tag() != gimli::DW_TAG_namespace && !scope.is_rust;
                    if let Some(name) = text(unit, entry, gimli::DW_AT_name) {
                        path += &format!("{name}::");
                        scope.path_length = path.len();
                    }
                }
                gimli::DW_TAG_subprogram => {
                    scope.function = entry.offset().to_debug_info_offset(&unit.header);
                    if let Some(function) = scope.function {
                        self.add_function(unit, entry, function, &path, scope.is_class);
                    }
                }
                gimli::DW_TAG_inlined_subroutine => {
                    if let (Some(callee), Some(caller)) = (link(unit, entry), scope.function) {
                        self.inlinings.insert((callee, caller));
                    }
                }
                _ => {}
            }
            scopes.push(scope);
        }
        Ok(())
    }

    fn add_function<'b>(
        &mut self,
        unit: UnitRef<Bytes<'b>>,
        entry: &Entry<'b>,
        at: DebugInfoOffset,
        scope: &str,
        is_member: bool,
    ) {
        if let Some(other) = link(unit, entry) {
            self.links.insert(at, other);
        }
        let own_name = text(unit, entry, gimli::DW_AT_name);
        let mut symbol = text(unit, entry, gimli::DW_AT_linkage_name)
            .or_else(|| text(unit, entry, gimli::DW_AT_MIPS_linkage_name));
        // With `extern "C"` or `no_mangle`, the symbol is the bare name, whatever the namespace.
        if !scope.is_empty() && !is_member && entry.has_attr(gimli::DW_AT_external) {
            symbol = symbol.or(own_name);
        }
        // The C library's checking wrappers have the names of the functions that they go on to call.
        // A thunk is artificial too, but it has a probe.
        let is_wrapper = scope.is_empty()
            && entry.has_attr(gimli::DW_AT_artificial)
            && !symbol.is_some_and(is_thunk);
        let path = own_name.map(|name| format!("{scope}{name}"));
        for (position, name) in self.names.iter().enumerate() {
            let is_meant = match (&symbol, &path) {
                (Some(symbol), _) => name.means(symbol),
                (None, Some(path)) => name.means_path(path),
                (None, None) => false,
            };
            if is_meant && !is_wrapper {
                self.meant.entry(at).or_default().push(position);
            }
        }
    }

    fn names_of(&self, mut function: DebugInfoOffset) -> &[usize] {
        // A copy leads to its original and that to its declaration. A damaged file may lead in circles.
        const MOST_LINKS: usize = 8;
        for _ in 0..MOST_LINKS {
            match (self.meant.get(&function), self.links.get(&function)) {
                (Some(names), _) => return names,
                (None, Some(&next)) => function = next,
                (None, None) => break,
            }
        }
        &[]
    }
}

fn text<'a>(unit: UnitRef<Bytes<'a>>, entry: &Entry<'a>, name: gimli::DwAt) -> Option<&'a str> {
    unit.attr_string(entry.attr_value(name)?)
        .ok()?
        .to_string()
        .ok()
}

/// The entry that says more about the function of this one.
fn link(unit: UnitRef<Bytes>, entry: &Entry) -> Option<DebugInfoOffset> {
    let origin = entry.attr_value(gimli::DW_AT_abstract_origin);
    match origin.or(entry.attr_value(gimli::DW_AT_specification))? {
        AttributeValue::UnitRef(offset) => offset.to_debug_info_offset(&unit.header),
        AttributeValue::DebugInfoRef(offset) => Some(offset),
        _ => None,
    }
}
