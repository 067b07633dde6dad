//! The CPU models that have tables, and finding one by its name.

use super::TableSet;
use super::table_set::Layer;
use crate::events::Error;
use crate::table::{self, Arch, CpuId, Kind, Table};

/// A CPU model that some table describes.
pub struct Model<'a> {
    pub arch: Arch,
    folder: &'a str,
    /// The mapfile's patterns for the ids of the CPUs that get this table.
    pub patterns: Vec<&'a str>,
    layer: Layer<'a>,
}

impl Model<'_> {
    pub fn name(&self) -> &str {
        self.folder.rsplit('/').next().unwrap_or_default()
    }

    pub fn is_built_in(&self) -> bool {
        matches!(self.layer, Layer::Image(_))
    }

    /// A CPU that gets this table.
    pub fn example(&self) -> Option<CpuId> {
        let gets_this_table = |id: &CpuId| self.layer.folder_for(id) == Some(self.folder);
        self.patterns
            .iter()
            .find_map(|pattern| CpuId::example(self.arch, pattern, gets_this_table))
    }

    /// `amdzen4` answers to `zen4` and `Zen 4`, and `neoverse-n2-v2` to `neoverse-v2` and `n2`.
    fn answers_to(&self, wanted: &str) -> bool {
        let name = self.name();
        let mut spellings = vec![
            plain(self.folder),
            plain(name),
            plain(name.trim_start_matches("amd")),
        ];
        if let Some((family, members)) = name.split_once('-') {
            for member in members.split('-').filter(|member| !member.is_empty()) {
                spellings.push(plain(member));
                spellings.push(plain(family) + member);
            }
        }
        spellings.contains(&plain(wanted))
    }
}

/// A name in lower case, and without what may stand between its words.
fn plain(name: &str) -> String {
    name.to_ascii_lowercase().replace(['-', '_', ' '], "")
}

fn models_of(layer: Layer) -> Vec<Model> {
    let mut models: Vec<Model> = Vec::new();
    for row in layer.mappings() {
        if !layer.has(Kind::Cpu(row.arch), row.folder) {
            continue;
        }
        match models.iter_mut().find(|model| model.folder == row.folder) {
            Some(model) => model.patterns.push(row.pattern),
            None => models.push(Model {
                arch: row.arch,
                folder: row.folder,
                patterns: vec![row.pattern],
                layer,
            }),
        }
    }
    models
}

impl TableSet {
    /// Every model, x86 first. A user's table hides the built-in one of the same folder.
    pub fn models(&self) -> Vec<Model<'_>> {
        let mut models: Vec<Model> = Vec::new();
        for model in self.layers().into_iter().flat_map(models_of) {
            if models.iter().all(|earlier| earlier.folder != model.folder) {
                models.push(model);
            }
        }
        models.sort_by_key(|model| (model.arch == Arch::Arm64, model.folder));
        models
    }

    pub fn table_of(&self, model: &Model) -> Result<Option<Table>, table::Error> {
        self.load(model.layer, Kind::Cpu(model.arch), model.folder)
    }

    /// The CPU that `name` stands for, which is a table's name, a CPUID string or a MIDR.
    pub fn identify(&self, name: &str) -> Result<CpuId, Error> {
        let models = self.models();
        let named: Vec<&Model> = models
            .iter()
            .filter(|model| model.answers_to(name))
            .collect();
        match named[..] {
            [model] => model.example().ok_or_else(|| Error::UnreachableModel {
                model: model.name().to_owned(),
            }),
            [] => name.parse().map_err(|_| Error::UnknownModel {
                name: name.to_owned(),
                known: models.iter().map(|model| model.name().to_owned()).collect(),
            }),
            _ => Err(Error::AmbiguousModel {
                name: name.to_owned(),
                models: named.iter().map(|model| model.name().to_owned()).collect(),
            }),
        }
    }
}
