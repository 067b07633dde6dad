//! All the tables at hand, in order of precedence, and which of them a CPU gets.

use std::path::Path;
use std::sync::Mutex;

use crate::built_in::{CORRECTIONS, IMAGES};
use crate::table::{Arch, CpuId, Error, Image, Kind, Mapping, Strictness, Table, Tree};
use crate::text::{Printable, listing};

/// A user's tree, if any, ahead of what was compiled in.
pub struct Library {
    tree: Option<Tree>,
    /// The tree's tables are compiled one at a time, when first needed.
    compiled: Mutex<Vec<Table>>,
}

#[derive(Clone, Copy)]
enum Layer<'a> {
    Tree(&'a Tree),
    Image(&'static Image),
}

impl<'a> Layer<'a> {
    fn mappings(self) -> Vec<Mapping<'a>> {
        match self {
            Self::Tree(tree) => tree.mappings().collect(),
            Self::Image(image) => image.mappings().collect(),
        }
    }

    fn has(self, kind: Kind, folder: &str) -> bool {
        match self {
            Self::Tree(tree) => tree.has(kind, folder),
            Self::Image(image) => find(image.tables(), kind, folder).is_some(),
        }
    }

    /// The first matching row decides, even if its folder is missing: a later row is another CPU's.
    fn folder_for(self, id: &CpuId) -> Option<&'a str> {
        let mapped = self
            .mappings()
            .into_iter()
            .find(|row| row.arch == id.arch() && id.matches(row.pattern))
            .map(|row| row.folder);
        let correction = CORRECTIONS
            .iter()
            .find(|correction| correction.wrong == mapped && id.matches(correction.cpus));
        correction
            .map(|correction| correction.right)
            .or(mapped)
            .filter(|folder| self.has(Kind::Cpu(id.arch()), folder))
    }
}

fn find(tables: impl IntoIterator<Item = Table>, kind: Kind, folder: &str) -> Option<Table> {
    tables
        .into_iter()
        .find(|table| table.kind() == kind && table.folder() == folder)
}

/// A CPU model that some table describes.
pub struct Model<'a> {
    pub arch: Arch,
    pub folder: &'a str,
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
        self.patterns.iter().find_map(|pattern| {
            CpuId::example(self.arch, pattern, |id| {
                self.layer.folder_for(id) == Some(self.folder)
            })
        })
    }

    /// `amdzen4` answers to `zen4` and `Zen 4`; `neoverse-n2-v2` to `neoverse-v2` and `n2`.
    fn answers_to(&self, wanted: &str) -> bool {
        let plain = |name: &str| name.to_ascii_lowercase().replace(['-', '_', ' '], "");
        let (name, wanted) = (self.name(), plain(wanted));
        let (family, members) = name.split_once('-').unwrap_or((name, ""));
        let is_member = |member: &str| {
            !member.is_empty() && (plain(member) == wanted || plain(family) + member == wanted)
        };
        [self.folder, name, name.trim_start_matches("amd")]
            .iter()
            .any(|name| plain(name) == wanted)
            || members.split('-').any(is_member)
    }
}

impl Library {
    pub fn new(dir: Option<&Path>) -> Result<Self, Error> {
        Ok(Self {
            tree: dir
                .map(|dir| Tree::open(dir, Strictness::Foreign))
                .transpose()?,
            compiled: Mutex::default(),
        })
    }

    fn layers(&self) -> impl Iterator<Item = Layer<'_>> {
        self.tree
            .iter()
            .map(Layer::Tree)
            .chain(IMAGES.iter().map(Layer::Image))
    }

    fn load(&self, layer: Layer, kind: Kind, folder: &str) -> Result<Option<Table>, Error> {
        match layer {
            Layer::Image(image) => Ok(find(image.tables(), kind, folder)),
            Layer::Tree(tree) => {
                let mut compiled = self
                    .compiled
                    .lock()
                    .unwrap_or_else(std::sync::PoisonError::into_inner);
                if find(compiled.iter().copied(), kind, folder).is_none() && tree.has(kind, folder)
                {
                    compiled.extend(Box::leak(Box::new(tree.compile(&[(kind, folder)])?)).tables());
                }
                Ok(find(compiled.iter().copied(), kind, folder))
            }
        }
    }

    /// The CPU's own table; failing that, on arm64, the events that the architecture defines.
    pub fn table_for(&self, id: &CpuId) -> Result<Option<Table>, Error> {
        match self
            .layers()
            .find_map(|layer| Some((layer, layer.folder_for(id)?)))
        {
            Some((layer, folder)) => self.load(layer, Kind::Cpu(id.arch()), folder),
            None => Ok(self
                .all(Kind::Architected(id.arch()))?
                .into_iter()
                .find(|table| table.events().len() > 0)),
        }
    }

    /// Each layer's table of a kind that is not tied to one CPU.
    pub fn all(&self, kind: Kind) -> Result<Vec<Table>, Error> {
        self.layers()
            .filter_map(|layer| self.load(layer, kind, "").transpose())
            .collect()
    }

    /// pmuctl's own metrics over generic events, whatever else is loaded.
    pub fn own_common() -> Option<Table> {
        find(IMAGES.last()?.tables(), Kind::Common, "")
    }

    pub fn models(&self) -> Vec<Model<'_>> {
        let mut models: Vec<Model> = Vec::new();
        for layer in self.layers() {
            let earlier = models.len();
            for Mapping {
                arch,
                pattern,
                folder,
            } in layer
                .mappings()
                .into_iter()
                .filter(|row| layer.has(Kind::Cpu(row.arch), row.folder))
            {
                match models.iter().position(|model| model.folder == folder) {
                    Some(index) if index >= earlier => models[index].patterns.push(pattern),
                    Some(_) => {}
                    None => models.push(Model {
                        arch,
                        folder,
                        patterns: vec![pattern],
                        layer,
                    }),
                }
            }
        }
        models.sort_by_key(|model| (model.arch == Arch::Arm64, model.folder));
        models
    }

    pub fn table_of(&self, model: &Model) -> Result<Option<Table>, Error> {
        self.load(model.layer, Kind::Cpu(model.arch), model.folder)
    }

    /// Reads `--model`: a table's name, a CPUID string or a MIDR.
    pub fn identify(&self, wanted: &str) -> Result<CpuId, crate::events::Error> {
        let models = self.models();
        let named: Vec<&Model> = models
            .iter()
            .filter(|model| model.answers_to(wanted))
            .collect();
        let id = match named[..] {
            [model] => model.example().ok_or_else(|| format!("no CPU id leads to {}; give --model a CPUID string or a MIDR", model.name())),
            [] => wanted.parse().map_err(|_| {
                let known = listing(models.iter().map(Model::name));
                format!("unknown model `{}`\nGive a CPUID string, a MIDR or a table's name: {known} (`pmuctl list --models`).", Printable(wanted))
            }),
            _ => Err(format!("`{}` could mean {}", Printable(wanted), listing(named.iter().map(|model| model.name())))),
        };
        id.map_err(crate::events::Error::Model)
    }
}
