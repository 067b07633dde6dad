//! Reads in a file's DWARF which functions the compiler has inlined.

use std::collections::{HashMap, HashSet};

use gimli::{AttributeValue, DebugInfoOffset, Dwarf, EndianSlice, LittleEndian, UnitRef};
use object::{CompressionFormat, Object, ObjectSection};

use super::{Elf, FunctionName};

type Bytes<'a> = EndianSlice<'a, LittleEndian>;
type Entry<'a> = gimli::DebuggingInformationEntry<Bytes<'a>>;

/// This is `None` if the information is damaged or compressed.
pub(super) fn are_inlined(elf: &Elf, names: &[FunctionName]) -> Option<Vec<bool>> {
    let dwarf = Dwarf::load(|id| section(elf, id.name()).ok_or(())).ok()?;
    let mut survey = Survey {
        names,
        meant: HashMap::new(),
        links: HashMap::new(),
        inlinings: HashSet::new(),
    };
    let mut headers = dwarf.units();
    while let Some(header) = headers.next().ok()? {
        let unit = dwarf.unit(header).ok()?;
        survey.add_unit(unit.unit_ref(&dwarf)).ok()?;
    }
    let mut are_inlined = vec![false; names.len()];
    for &(callee, caller) in &survey.inlinings {
        for &name in survey.names_of(callee) {
            // A function that is inlined in itself is still inside a call that a probe sees.
            are_inlined[name] |= !survey.names_of(caller).contains(&name);
        }
    }
    Some(are_inlined)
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
                gimli::DW_TAG_namespace
                | gimli::DW_TAG_structure_type
                | gimli::DW_TAG_class_type => {
                    if let Some(name) = text(unit, entry, gimli::DW_AT_name) {
                        path += &format!("{name}::");
                        scope.path_length = path.len();
                    }
                }
                gimli::DW_TAG_subprogram => {
                    scope.function = entry.offset().to_debug_info_offset(&unit.header);
                    if let Some(function) = scope.function {
                        self.add_function(unit, entry, function, &path);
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
    ) {
        if let Some(other) = link(unit, entry) {
            self.links.insert(at, other);
        }
        let symbol = text(unit, entry, gimli::DW_AT_linkage_name);
        // The C library's checking wrappers have the names of the functions that they go on to call.
        let is_wrapper = scope.is_empty() && entry.has_attr(gimli::DW_AT_artificial);
        let path = text(unit, entry, gimli::DW_AT_name).map(|name| format!("{scope}{name}"));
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
