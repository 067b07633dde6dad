//! Searches each file once for the functions, and defines the probes on those that it has.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use index_vec::IndexVec;

use super::definitions::{Definitions, Outdated};
use crate::host::elf::{
    self, Binary, FileVersion, FunctionName, Inlining, Linkage, Symbol, SymbolKind,
};
use crate::host::uprobes::Uprobes;
use crate::measure::functions::{FunctionId, Obstacle, Probe, Role};
use crate::sys::Errno;

/// A finder knows every file that any run has loaded.
pub(super) struct Finder {
    pub names: IndexVec<FunctionId, FunctionName>,
    definitions: Definitions,
    modules: HashMap<ModuleKey, Arc<Module>>,
    inlinings: HashMap<FileVersion, Option<Vec<Inlining>>>,
}

/// A module is a file of code that has been searched.
pub(super) struct Module {
    pub key: ModuleKey,
    pub linkage: Linkage,
    pub symbols: Symbols,
    has_dwarf: bool,
    /// There is one for each function that was to be looked for in this file.
    pub finds: HashMap<FunctionId, Find>,
    /// Each function's return probe comes before its entry probe.
    pub probes: Vec<Probe>,
}

/// A file with several hard links is a module under each, since a name may ask for only one.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct ModuleKey {
    pub path: PathBuf,
    pub version: FileVersion,
}

/// This says which of a module's functions can be found by name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Symbols {
    All,
    /// It is stripped.
    Exported,
    /// It is not a 64-bit ELF file for this machine.
    Unreadable,
}

/// A find is what one file has of one function, which may be nothing.
pub(super) struct Find {
    /// The full name of each function that the name means there.
    pub meanings: BTreeSet<String>,
    /// Other functions that have the same code.
    pub sharers: BTreeSet<String>,
    /// Where the probed code starts, leaving out what resolvers choose.
    offsets: Vec<u64>,
    /// Where its resolvers start, if it is an IFUNC.
    resolvers: Vec<u64>,
    /// Whether the compiler has split it, so as to inline its start.
    pub is_split: bool,
    pub obstacle: Option<Obstacle>,
}

impl Find {
    pub fn has_probes(&self) -> bool {
        !self.meanings.is_empty() && self.obstacle.is_none()
    }

    pub fn is_indirect(&self) -> bool {
        !self.resolvers.is_empty()
    }

    fn is_at(&self, symbols: &[&Symbol]) -> bool {
        self.offsets == offsets(symbols, SymbolKind::Plain)
            && self.resolvers == offsets(symbols, SymbolKind::Resolver)
    }
}

impl ModuleKey {
    pub fn name(&self) -> String {
        let name = self.path.file_name().unwrap_or_default();
        name.to_string_lossy().into_owned()
    }
}

impl Module {
    /// Whether the function was found in it.
    pub fn has(&self, function: FunctionId) -> bool {
        let find = self.finds.get(&function);
        find.is_some_and(|find| !find.meanings.is_empty())
    }

    /// Opens it again, unless it has changed or gone.
    pub fn reopen(&self) -> Option<File> {
        let file = File::open(&self.key.path).ok()?;
        let version = FileVersion::of(&file.metadata().ok()?);
        (version == self.key.version).then_some(file)
    }
}

impl Finder {
    pub fn new(names: &[FunctionName], uprobes: Uprobes) -> Self {
        Self {
            names: names.iter().cloned().collect(),
            definitions: Definitions::new(uprobes),
            modules: HashMap::new(),
            inlinings: HashMap::new(),
        }
    }

    /// Gives up the probes in a file's earlier versions, unless they are right for this one too, as
    /// they are after `chmod` or `rm`. They must be removed before this version is searched.
    pub fn take_outdated(&mut self, file: &File, key: &ModuleKey) -> Option<Outdated> {
        let is_this_file = |other: &ModuleKey| other.version.inode == key.version.inode;
        if self.modules.contains_key(key) || !self.modules.keys().any(is_this_file) {
            return None;
        }
        let mut are_right = self.definitions.fit(key.version, file);
        let binary = Binary::read(file, &key.path);
        let earlier = self
            .modules
            .values()
            .filter(|module| is_this_file(&module.key));
        for (&function, find) in earlier.flat_map(|module| &module.finds) {
            let symbols = binary
                .as_ref()
                .map(|binary| binary.find(&self.names[function]));
            are_right &= find.is_at(&symbols.unwrap_or_default());
        }
        if are_right {
            return None;
        }
        self.modules.retain(|other, _| !is_this_file(other));
        self.definitions.take(key.version)
    }

    /// Searches a file, unless that has been done.
    pub fn module(&mut self, file: &File, key: ModuleKey) -> Arc<Module> {
        if let Some(module) = self.modules.get(&key) {
            return module.clone();
        }
        let mut module = Module {
            key: key.clone(),
            linkage: Linkage::default(),
            symbols: Symbols::Unreadable,
            has_dwarf: false,
            finds: HashMap::new(),
            probes: Vec::new(),
        };
        match Binary::read(file, &key.path) {
            Some(binary) => self.search(&binary, file, &mut module),
            None => module.linkage.is_open_ended = true,
        }
        let module = Arc::new(module);
        self.modules.insert(key, module.clone());
        module
    }

    fn search(&mut self, binary: &Binary, file: &File, module: &mut Module) {
        module.linkage = binary.linkage.clone();
        module.has_dwarf = binary.has_dwarf;
        module.symbols = if binary.is_stripped {
            Symbols::Exported
        } else {
            Symbols::All
        };
        for function in self.names.indices() {
            let name = &self.names[function];
            if !name.accepts(&module.key.path, binary.linkage.soname.as_deref()) {
                continue;
            }
            let symbols = binary.find(name);
            let mut find = Find {
                meanings: symbols.iter().map(|symbol| symbol.long_name()).collect(),
                sharers: binary.sharers(&symbols),
                offsets: offsets(&symbols, SymbolKind::Plain),
                resolvers: offsets(&symbols, SymbolKind::Resolver),
                is_split: symbols.iter().any(|symbol| symbol.is_part()),
                obstacle: None,
            };
            match self.probe_symbols(function, binary, file, &symbols) {
                Ok(probes) => module.probes.extend(probes),
                Err(obstacle) => find.obstacle = Some(obstacle),
            }
            module.finds.insert(function, find);
        }
    }

    fn probe_symbols(
        &mut self,
        function: FunctionId,
        binary: &Binary,
        file: &File,
        symbols: &[&Symbol],
    ) -> Result<Vec<Probe>, Obstacle> {
        if binary.is_go && !symbols.is_empty() {
            return Err(Obstacle::Go);
        }
        if !offsets(symbols, SymbolKind::Start).is_empty() {
            return Err(Obstacle::NoCaller);
        }
        if symbols.iter().any(|symbol| symbol.is_writable) {
            return Err(Obstacle::Writable);
        }
        let mut probes = self.probe_calls(function, file, &offsets(symbols, SymbolKind::Plain))?;
        let resolvers = offsets(symbols, SymbolKind::Resolver);
        if !resolvers.is_empty() {
            probes.push(self.define(file, &resolvers, Role::Resolver(function))?);
        }
        Ok(probes)
    }

    /// The probes on the code at `offset` in a module, which a resolver has chosen for a function.
    pub fn probe_choice(
        &mut self,
        function: FunctionId,
        module: &Module,
        file: &File,
        offset: u64,
    ) -> Result<Vec<Probe>, Obstacle> {
        let find = module.finds.get(&function);
        if find.is_some_and(|find| find.offsets.contains(&offset)) {
            return Ok(Vec::new());
        }
        self.probe_calls(function, file, &[offset])
    }

    fn probe_calls(
        &mut self,
        function: FunctionId,
        file: &File,
        offsets: &[u64],
    ) -> Result<Vec<Probe>, Obstacle> {
        if offsets.is_empty() {
            return Ok(Vec::new());
        }
        Ok(vec![
            self.define(file, offsets, Role::Return(function))?,
            self.define(file, offsets, Role::Entry(function))?,
        ])
    }

    fn define(&mut self, file: &File, offsets: &[u64], role: Role) -> Result<Probe, Obstacle> {
        self.definitions
            .probe(file, offsets, role)
            .map_err(obstacle)
    }

    /// What a module's debug information says of a function. Reading that can take seconds, so it is
    /// asked only when the command has ended.
    pub fn inlining(&mut self, function: FunctionId, module: &Module) -> Inlining {
        let answers = self.inlinings.entry(module.key.version).or_insert_with(|| {
            elf::inlinings(&module.reopen()?, &module.key.path, &self.names.raw)
        });
        match answers {
            Some(answers) => answers[function.index()],
            None if module.has_dwarf => Inlining::Unchecked,
            None => Inlining::NotSeen,
        }
    }
}

/// A file's two tables of symbols both have its exported functions.
fn offsets(symbols: &[&Symbol], kind: SymbolKind) -> Vec<u64> {
    let of_kind = symbols.iter().filter(|symbol| symbol.kind == kind);
    let distinct: BTreeSet<u64> = of_kind.map(|symbol| symbol.offset).collect();
    distinct.into_iter().collect()
}

pub(super) fn obstacle(error: io::Error) -> Obstacle {
    Obstacle::Kernel(Errno::from_io_error(&error).unwrap_or(Errno::IO))
}
