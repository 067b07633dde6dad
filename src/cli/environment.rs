//! All that a command takes from outside its flags, so that tests can stand in for it.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Error, Result, ensure};

use super::wording;
use crate::cli::output::{Notes, Stream};
use crate::events::catalog::{Catalog, TableSet};
use crate::host::Host;
use crate::sys::{Kernel, Linux};

/// The name by which the program was started.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Name {
    Pmuctl,
    /// It stands in for perf, and does as perf does wherever a script could tell the difference.
    Perf,
}

impl Name {
    /// `program` is the first word of the command line.
    pub(super) fn of(program: Option<&OsString>) -> Self {
        match program {
            Some(program) if Path::new(program).ends_with("perf") => Self::Perf,
            _ => Self::Pmuctl,
        }
    }
}

/// The kernel, the files and the streams that a command works with.
#[derive(Clone)]
pub struct Environment {
    pub name: Name,
    pub kernel: Arc<dyn Kernel>,
    /// A folder that takes the place of /sys. As in perf, `SYSFS_PATH` names it.
    pub sysfs: Option<PathBuf>,
    /// An id that takes the place of the CPU's. As in perf, `PERF_CPUID` gives it.
    pub cpu_id: Option<String>,
    /// A folder of the user's own tables.
    pub tables: Option<PathBuf>,
    /// The whole command line, once it has been parsed.
    pub line: Vec<OsString>,
    pub stdout: Stream,
    pub stderr: Stream,
}

/// The value of an environment variable. An empty one counts as unset.
pub(super) fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

impl Environment {
    pub fn real() -> Self {
        Self {
            name: Name::of(env::args_os().next().as_ref()),
            kernel: Arc::new(Linux),
            sysfs: variable("SYSFS_PATH").map(PathBuf::from),
            cpu_id: variable("PERF_CPUID").map(|id| id.to_string_lossy().into_owned()),
            tables: None,
            line: Vec::new(),
            stdout: Stream::Stdout,
            stderr: Stream::Stderr,
        }
    }

    /// This machine, or with `model` another, whose sysfs is not consulted.
    pub(super) fn catalog(&self, model: Option<&str>) -> Result<Catalog> {
        let catalog = self.catalog_without_warnings(model)?;
        self.notes(true).show(&wording::table_warnings(&catalog));
        Ok(catalog)
    }

    /// The same, for a command that shows warnings in its own way or not at all.
    pub(super) fn catalog_without_warnings(&self, model: Option<&str>) -> Result<Catalog> {
        let tables = Arc::new(TableSet::new(self.tables.as_deref())?);
        match model {
            Some(model) => Ok(Catalog::of_model(tables.identify(model)?, tables)),
            None => Ok(Catalog::new(self.host()?, tables)),
        }
    }

    fn host(&self) -> Result<Host> {
        let id = match &self.cpu_id {
            Some(text) => Some(text.parse().map_err(Error::msg).context("PERF_CPUID")?),
            None => None,
        };
        let Some(sysfs) = &self.sysfs else {
            return Ok(Host::new(Some("/sys".into()), id));
        };
        ensure!(
            sysfs.is_dir(),
            "SYSFS_PATH is {}, which is not a folder; unset it to use /sys",
            sysfs.display()
        );
        Ok(Host::new(Some(sysfs.clone()), id))
    }

    pub(super) fn notes(&self, with_text: bool) -> Notes {
        Notes {
            stream: self.stderr.clone(),
            with_text,
            may_wrap: self.name == Name::Pmuctl,
        }
    }
}
