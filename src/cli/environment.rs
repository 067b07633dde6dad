//! All that a command takes from outside its flags, so that tests can stand in for it.

use std::env;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Error, Result, ensure};

use crate::cli::output::{Notes, Stream};
use crate::events::catalog::{Catalog, Library};
use crate::host::Host;
use crate::sys::{Kernel, Linux};

#[derive(Clone)]
pub struct Environment {
    pub kernel: Arc<dyn Kernel>,
    /// `SYSFS_PATH` and `PERF_CPUID`, as in perf.
    pub sysfs: Option<PathBuf>,
    pub cpu_id: Option<String>,
    pub tables: Option<PathBuf>,
    pub stdout: Stream,
    pub stderr: Stream,
}

impl Environment {
    pub fn real() -> Self {
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
        Self {
            kernel: Arc::new(Linux),
            sysfs: variable("SYSFS_PATH").map(PathBuf::from),
            cpu_id: variable("PERF_CPUID").map(|id| id.to_string_lossy().into_owned()),
            tables: None,
            stdout: Stream::Stdout,
            stderr: Stream::Stderr,
        }
    }

    /// This machine, or with `model` another, whose sysfs is not consulted.
    pub(super) fn catalog(&self, model: Option<&str>) -> Result<Catalog> {
        let library = Arc::new(Library::new(self.tables.as_deref())?);
        if let Some(model) = model {
            return Ok(Catalog::of_model(library.identify(model)?, library));
        }
        let id = self
            .cpu_id
            .as_deref()
            .map(str::parse)
            .transpose()
            .map_err(Error::msg)
            .context("PERF_CPUID")?;
        if let Some(root) = &self.sysfs {
            ensure!(
                root.is_dir(),
                "SYSFS_PATH is {}, which is not a folder; unset it to use /sys",
                root.display()
            );
        }
        Ok(Catalog::new(
            Host::new(
                Some(self.sysfs.clone().unwrap_or_else(|| "/sys".into())),
                id,
            ),
            library,
        ))
    }

    pub(super) fn notes(&self, with_text: bool) -> Notes {
        Notes {
            stream: self.stderr.clone(),
            with_text,
        }
    }
}
