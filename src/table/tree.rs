//! A pmu-events tree on disk: finding it, and reading its files within limits.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde_json::error::Category;

use super::compile::Compiler;
use super::record::Record;
use super::{Arch, Image, Kind, Mapping, Table, mapfile};

/// Linux's largest table file is under 2 MiB. Nesting is limited to 128 levels by serde_json.
const MAX_FILE_BYTES: u64 = 32 << 20;
const MAX_FOLDER_DEPTH: usize = 4;

#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", file.display())]
pub struct Error {
    pub file: PathBuf,
    pub cause: String,
}

impl Error {
    pub(super) fn new(file: &Path, cause: impl ToString) -> Self {
        Self {
            file: file.to_owned(),
            cause: cause.to_string(),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Strictness {
    /// pmuctl's own tables: an unknown key, a missing code or a missing folder is an error.
    Own,
    /// Anyone else's. Linux's tables have misspelt keys, which are reported when the event is used.
    Foreign,
}

pub struct Tree {
    root: PathBuf,
    strictness: Strictness,
    rows: Vec<(Arch, String, String)>,
}

impl Tree {
    /// `dir` is the `arch` folder, its parent, or the root of a kernel source tree.
    pub fn open(dir: &Path, strictness: Strictness) -> Result<Self, Error> {
        let mapfile = |root: &Path, arch: Arch| root.join(arch.folder()).join("mapfile.csv");
        fs::metadata(dir).map_err(|error| Error::new(dir, error))?;
        let root = ["tools/perf/pmu-events/arch", "pmu-events/arch", "arch", ""]
            .into_iter()
            .map(|below| dir.join(below))
            .find(|root| Arch::ALL.iter().any(|&arch| mapfile(root, arch).exists()))
            .ok_or_else(|| {
                Error::new(dir, "no x86/mapfile.csv or arm64/mapfile.csv here; give a pmu-events/arch folder, its parent, or a kernel source root")
            })?;
        let mut rows = Vec::new();
        for arch in Arch::ALL {
            let file = mapfile(&root, arch);
            if file.exists() {
                let parsed = mapfile::parse(arch, &read(&file)?)
                    .map_err(|cause| Error::new(&file, cause))?;
                rows.extend(
                    parsed
                        .into_iter()
                        .map(|(pattern, folder)| (arch, pattern, folder)),
                );
            }
        }
        if rows.is_empty() {
            return Err(Error::new(
                &root,
                "no mapfile.csv here has a row, such as GenuineIntel-6-2C,v1,FOLDER,core",
            ));
        }
        Ok(Self {
            root,
            strictness,
            rows,
        })
    }

    /// The `arch` folder.
    #[allow(dead_code, reason = "the build script's")]
    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn mappings(&self) -> impl Iterator<Item = Mapping<'_>> {
        self.rows.iter().map(|(arch, pattern, folder)| Mapping {
            arch: *arch,
            pattern,
            folder,
        })
    }

    fn dir(&self, kind: Kind, folder: &str) -> PathBuf {
        match kind {
            Kind::Cpu(arch) => self.root.join(arch.folder()).join(folder),
            Kind::Architected(arch) | Kind::System(arch) => self.root.join(arch.folder()),
            Kind::Common => self.root.join("common/common"),
        }
    }

    pub fn has(&self, kind: Kind, folder: &str) -> bool {
        self.dir(kind, folder).is_dir()
    }

    /// Compiles the tables named, each by its kind and (for a CPU) its folder.
    pub fn compile(&self, tables: &[(Kind, &str)]) -> Result<Image, Error> {
        let mut compiler = Compiler::new(self.strictness, self.mappings());
        for &(kind, folder) in tables {
            let dir = self.dir(kind, folder);
            let (files, architected) = match kind {
                Kind::Cpu(arch) => (
                    json_files(&dir)?,
                    json_files(&self.dir(Kind::Architected(arch), ""))?,
                ),
                Kind::System(_) => (system_files(&dir, MAX_FOLDER_DEPTH)?, json_files(&dir)?),
                Kind::Architected(_) | Kind::Common => (json_files(&dir)?, Vec::new()),
            };
            compiler.add_table(kind, folder, &files, &architected)?;
        }
        Ok(compiler.finish())
    }

    /// The file that has the event or metric `name`, or else the table's folder.
    #[allow(dead_code, reason = "the build script's")]
    pub fn file_of(&self, table: Table, name: &str) -> PathBuf {
        let is_it = |record: &Record| {
            record
                .label()
                .is_some_and(|label| label.eq_ignore_ascii_case(name))
        };
        let has_it = |file: &PathBuf| {
            read_json::<Vec<Record>>(file).is_ok_and(|records| records.iter().any(is_it))
        };
        let dir = self.dir(table.kind(), table.folder());
        json_files(&dir)
            .unwrap_or_default()
            .into_iter()
            .find(has_it)
            .unwrap_or(dir)
    }

    #[allow(dead_code, reason = "the build script's")]
    pub fn compile_all(&self) -> Result<Image, Error> {
        let mut tables = Vec::new();
        for Mapping { arch, folder, .. } in self.mappings() {
            if self.strictness == Strictness::Own && !self.has(Kind::Cpu(arch), folder) {
                return Err(Error::new(
                    &self.dir(Kind::Cpu(arch), folder),
                    "named in mapfile.csv, but not a folder",
                ));
            }
            if !tables.contains(&(Kind::Cpu(arch), folder)) {
                tables.push((Kind::Cpu(arch), folder));
            }
        }
        tables.extend(
            [
                Kind::Architected(Arch::Arm64),
                Kind::System(Arch::Arm64),
                Kind::Common,
            ]
            .map(|kind| (kind, "")),
        );
        tables.retain(|&(kind, folder)| self.has(kind, folder));
        self.compile(&tables)
    }
}

/// The entries of `dir` in name order, less hidden ones such as editors and macOS leave behind.
fn entries(dir: &Path) -> Result<Vec<PathBuf>, Error> {
    let listed: io::Result<Vec<_>> = fs::read_dir(dir).and_then(|entries| entries.collect());
    let visible = listed
        .map_err(|error| Error::new(dir, error))?
        .into_iter()
        .filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let mut paths: Vec<PathBuf> = visible.map(|entry| entry.path()).collect();
    paths.sort();
    Ok(paths)
}

fn json_files(dir: &Path) -> Result<Vec<PathBuf>, Error> {
    let mut files = entries(dir)?;
    files.retain(|file| {
        file.extension()
            .is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
    });
    Ok(files)
}

fn system_files(dir: &Path, depth: usize) -> Result<Vec<PathBuf>, Error> {
    let mut files = Vec::new();
    for below in entries(dir)?
        .into_iter()
        .filter(|path| depth > 0 && path.is_dir())
    {
        files.extend(if below.ends_with("sys") {
            json_files(&below)?
        } else {
            system_files(&below, depth - 1)?
        });
    }
    Ok(files)
}

fn read(file: &Path) -> Result<String, Error> {
    let metadata = fs::metadata(file).map_err(|error| Error::new(file, error))?;
    if !metadata.is_file() {
        return Err(Error::new(file, "not a regular file"));
    }
    if metadata.len() > MAX_FILE_BYTES {
        return Err(Error::new(
            file,
            format!(
                "larger than the limit of {} MiB; split it into several files",
                MAX_FILE_BYTES >> 20
            ),
        ));
    }
    let text = fs::read_to_string(file).map_err(|error| match error.kind() {
        io::ErrorKind::InvalidData => Error::new(file, "not UTF-8 text; save it again as UTF-8"),
        _ => Error::new(file, error),
    })?;
    Ok(text
        .strip_prefix('\u{feff}')
        .map(str::to_owned)
        .unwrap_or(text))
}

pub(super) fn read_json<T: DeserializeOwned>(file: &Path) -> Result<T, Error> {
    serde_json::from_str(&read(file)?).map_err(|error| {
        let cause = error.to_string();
        match error.classify() {
            _ if cause.starts_with("recursion limit") => {
                let (line, column) = (error.line(), error.column());
                Error::new(
                    file,
                    format!(
                        "nested deeper than the limit of 128 levels at line {line} column {column}"
                    ),
                )
            }
            Category::Syntax | Category::Eof => {
                Error::new(file, format!("not valid JSON: {cause}"))
            }
            Category::Data | Category::Io => Error::new(file, cause),
        }
    })
}
