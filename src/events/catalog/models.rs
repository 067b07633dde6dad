//! The CPU models that have tables, and finding one by its name.

use super::TableSet;
use super::table_set::{Layer, built_in_table_for};
use crate::built_in::{CORRECTIONS, NICKNAMES};
use crate::events::Error;
use crate::table::contents::model_name;
use crate::table::{self, Arch, CpuId, Kind, Table, mapfile};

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
        model_name(self.folder)
    }

    pub fn is_built_in(&self) -> bool {
        matches!(self.layer, Layer::Image(_))
    }

    /// A CPU that gets this table.
    pub fn example(&self) -> Option<CpuId> {
        mapfile::example_for(self.folder, &self.layer.mappings(), CORRECTIONS)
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

/// The names that people use for CPUs, each with the name of the built-in table that it leads to.
pub struct Nicknames(Vec<(&'static str, &'static str)>);

impl Nicknames {
    pub fn find() -> Self {
        let mut pairs = Vec::new();
        for nickname in NICKNAMES {
            if let Some(table) = built_in_table_for(&nickname.cpu_id()) {
                pairs.push((nickname.name, table.name()));
            }
        }
        Self(pairs)
    }

    /// The nicknames of the CPUs that get the table of this name.
    pub fn of(&self, model: &str) -> Vec<&'static str> {
        let pairs = self.0.iter().filter(|(_, table)| *table == model);
        pairs.map(|(nickname, _)| *nickname).collect()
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
        let id = match model.layer {
            Layer::Tree(_) => model.example(),
            Layer::Image(_) => None,
        };
        self.load(Kind::Cpu(model.arch), model.folder, id.as_ref())
    }

    /// The CPU that `name` stands for, which is a table's name, a nickname, a CPUID string or a
    /// MIDR.
    pub fn identify(&self, name: &str) -> Result<CpuId, Error> {
        let models = self.models();
        // A nickname picks one of the CPUs that share a table, but yields to a table's own name.
        let wanted = plain(name);
        if models.iter().all(|model| plain(model.name()) != wanted)
            && let Some(nickname) = NICKNAMES.iter().find(|known| plain(known.name) == wanted)
        {
            return Ok(nickname.cpu_id());
        }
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
