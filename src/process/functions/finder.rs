//! Searches each file once for the functions, and defines the probes on those that it has.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use index_vec::IndexVec;

use crate::host::elf::{self, Binary, FileVersion, FunctionName, Linkage, Symbol, SymbolKind};
use crate::host::uprobes::{Edge, Uprobe, Uprobes};
use crate::host::{Mapping, Procfs};
use crate::measure::functions::{FunctionId, Obstacle, Probe, Role};
use crate::sys::{Errno, Pid};

/// A finder knows every file that any run has loaded.
pub(super) struct Finder {
    pub names: IndexVec<FunctionId, FunctionName>,
    procfs: Procfs,
    uprobes: Uprobes,
    modules: HashMap<FileVersion, Arc<Module>>,
    /// The probes on code that resolvers have chosen.
    chosen: HashMap<(FunctionId, FileVersion, u64), Vec<Probe>>,
    inlined: HashMap<FileVersion, Vec<bool>>,
    defined: Vec<Uprobe>,
}

/// A module is a file of code that has been searched.
pub(super) struct Module {
    pub version: FileVersion,
    pub path: PathBuf,
    pub linkage: Linkage,
    pub is_stripped: bool,
    /// There is one for each function that was to be looked for in this file.
    pub finds: HashMap<FunctionId, Find>,
    /// Each function's return probe comes before its entry probe.
    pub probes: Vec<Probe>,
}

/// A find is what one file has of one function, which may be nothing.
#[derive(Default)]
pub(super) struct Find {
    /// The full name of each function that the name means there.
    pub meanings: BTreeSet<String>,
    /// Other functions that have the same code.
    pub sharers: BTreeSet<String>,
    /// Where the probed code starts, leaving out what resolvers choose.
    offsets: Vec<u64>,
    pub is_indirect: bool,
    /// Whether the compiler has split it, so as to inline its start.
    pub is_split: bool,
    pub obstacle: Option<Obstacle>,
}

impl Find {
    pub fn has_probes(&self) -> bool {
        !self.meanings.is_empty() && self.obstacle.is_none()
    }
}

impl Module {
    pub fn name(&self) -> String {
        let name = self.path.file_name().unwrap_or_default();
        name.to_string_lossy().into_owned()
    }

    /// Opens it again, unless it has changed or gone.
    pub fn reopen(&self) -> Option<File> {
        let file = File::open(&self.path).ok()?;
        let version = FileVersion::of(&file.metadata().ok()?);
        (version == self.version).then_some(file)
    }
}

impl Finder {
    pub fn new(names: &[FunctionName], procfs: Procfs, uprobes: Uprobes) -> Self {
        Self {
            names: names.iter().cloned().collect(),
            procfs,
            uprobes,
            modules: HashMap::new(),
            chosen: HashMap::new(),
            inlined: HashMap::new(),
            defined: Vec::new(),
        }
    }

    /// The file that a task has mapped.
    pub fn module(&mut self, tid: Pid, mapping: &Mapping) -> io::Result<Arc<Module>> {
        let file = self.procfs.open_mapped(tid, mapping)?;
        let version = FileVersion::of(&file.metadata()?);
        if let Some(module) = self.modules.get(&version) {
            return Ok(module.clone());
        }
        let mut module = Module {
            version,
            path: mapping.path.clone(),
            linkage: Linkage::default(),
            is_stripped: false,
            finds: HashMap::new(),
            probes: Vec::new(),
        };
        match Binary::read(&file, &mapping.path) {
            Some(binary) => self.search(&binary, &file, &mut module),
            None => module.linkage.is_open_ended = true,
        }
        let module = Arc::new(module);
        self.modules.insert(version, module.clone());
        Ok(module)
    }

    fn search(&mut self, binary: &Binary, file: &File, module: &mut Module) {
        module.linkage = binary.linkage.clone();
        module.is_stripped = binary.is_stripped;
        for function in self.names.indices() {
            let name = &self.names[function];
            if !name.accepts(&module.path, binary.linkage.soname.as_deref()) {
                continue;
            }
            let symbols = binary.find(name);
            let mut find = Find {
                meanings: symbols.iter().map(|symbol| symbol.long_name()).collect(),
                sharers: binary.sharers(&symbols),
                offsets: offsets(&symbols, SymbolKind::Plain),
                is_indirect: !offsets(&symbols, SymbolKind::Resolver).is_empty(),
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
        let mut probes = self.probe_calls(function, file, &offsets(symbols, SymbolKind::Plain))?;
        let resolvers = offsets(symbols, SymbolKind::Resolver);
        if !resolvers.is_empty() {
            probes.push(self.define(file, &resolvers, Role::Resolver(function))?);
        }
        Ok(probes)
    }

    /// The probes on the code at `address` in a task, which a resolver has chosen for a function.
    pub fn probe_choice(
        &mut self,
        function: FunctionId,
        tid: Pid,
        mapping: &Mapping,
        address: u64,
    ) -> Result<Vec<Probe>, Obstacle> {
        let module = self.module(tid, mapping).map_err(obstacle)?;
        let offset = mapping.offset_of(address);
        let find = module.finds.get(&function);
        if find.is_some_and(|find| find.offsets.contains(&offset)) {
            return Ok(Vec::new());
        }
        let key = (function, module.version, offset);
        if !self.chosen.contains_key(&key) {
            let file = self.procfs.open_mapped(tid, mapping).map_err(obstacle)?;
            let probes = self.probe_calls(function, &file, &[offset])?;
            self.chosen.insert(key, probes);
        }
        Ok(self.chosen[&key].clone())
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
            self.define(file, offsets, Role::Return)?,
            self.define(file, offsets, Role::Entry(function))?,
        ])
    }

    fn define(&mut self, file: &File, offsets: &[u64], role: Role) -> Result<Probe, Obstacle> {
        let edge = match role {
            Role::Entry(_) => Edge::Entry,
            Role::Return | Role::Resolver(_) => Edge::Return,
        };
        let uprobe = self.uprobes.define(file, offsets, edge).map_err(obstacle)?;
        let attr = uprobe.attr;
        self.defined.push(uprobe);
        Ok(Probe { attr, role })
    }

    /// Whether a module's debug information says that a function was inlined there. Reading that
    /// can take seconds, so it is asked only when the command has ended.
    pub fn is_inlined(&mut self, function: FunctionId, module: &Module) -> bool {
        let answers = self.inlined.entry(module.version).or_insert_with(|| {
            let file = module.reopen();
            let answers =
                file.and_then(|file| elf::are_inlined(&file, &module.path, &self.names.raw));
            answers.unwrap_or_default()
        });
        answers.get(function.index()) == Some(&true)
    }
}

/// A file's two tables of symbols both have its exported functions.
fn offsets(symbols: &[&Symbol], kind: SymbolKind) -> Vec<u64> {
    let of_kind = symbols.iter().filter(|symbol| symbol.kind == kind);
    let distinct: BTreeSet<u64> = of_kind.map(|symbol| symbol.offset).collect();
    distinct.into_iter().collect()
}

fn obstacle(error: io::Error) -> Obstacle {
    Obstacle::Kernel(Errno::from_io_error(&error).unwrap_or(Errno::IO))
}
