//! pmu-events/models.json: which CPUs get which table, and what people call them.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use crate::table::facts::Correction;
use crate::table::{CpuId, Mapping, files, mapfile};

/// The contents of models.json.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub struct ModelsFile {
    /// For a folder, the patterns that take the place of its rows in Linux's mapfile.
    rows: BTreeMap<String, Vec<String>>,
    /// The CPUs that have names of their own, in the order in which those are shown.
    pub nicknames: Vec<NamedCpu>,
}

/// A CPU and the names that `--model` takes for it.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub struct NamedCpu {
    pub cpu: String,
    pub names: Vec<String>,
}

impl ModelsFile {
    pub fn read(root: &Path) -> Result<Self> {
        Ok(files::read_json(&root.join("models.json"))?)
    }

    /// Linux's rows with ours in their places. Fails if a nickname's CPU would have no table.
    pub fn mappings<'a>(
        &'a self,
        linux_rows: &[Mapping<'a>],
        corrections: &[Correction],
    ) -> Result<Vec<Mapping<'a>>> {
        let mut mappings: Vec<Mapping> = Vec::new();
        for &row in linux_rows {
            let Some(patterns) = self.rows.get(row.folder) else {
                mappings.push(row);
                continue;
            };
            if mappings.iter().any(|earlier| earlier.folder == row.folder) {
                continue;
            }
            for pattern in patterns {
                mapfile::check_pattern(row.arch, pattern).with_context(|| row.folder.to_owned())?;
                mappings.push(Mapping { pattern, ..row });
            }
        }
        for folder in self.rows.keys() {
            if linux_rows.iter().all(|row| row.folder != folder) {
                bail!("{folder} is not in Linux's mapfile");
            }
        }
        for NamedCpu { cpu, .. } in &self.nicknames {
            let id: CpuId = cpu.parse()?;
            ensure!(
                mapfile::folder_for(&id, &mappings, corrections).is_some(),
                "{cpu} has no table"
            );
        }
        Ok(mappings)
    }
}
