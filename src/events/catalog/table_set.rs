//! All the tables at hand, in order of precedence, and which of them a CPU gets.

use std::path::{Path, PathBuf};

use super::memo::Memo;
use crate::built_in::{CORRECTIONS, IMAGES, PMUS};
use crate::table::doubt::{Doubt, Doubts};
use crate::table::{CpuId, Error, Image, Kind, Mapping, Table, Tree, image, mapfile};

/// The tables of every CPU: the built-in ones, with those of a user's folder laid over them.
pub struct TableSet {
    tree: Option<Tree>,
    /// The user's tables are compiled one at a time, when first needed.
    compiled: Memo<Overlay, Table>,
    /// What looked amiss in each of those.
    doubts: Memo<Table, Doubts>,
}

/// One table of the user's tree, and the built-in table that lies under it.
#[derive(PartialEq)]
struct Overlay {
    kind: Kind,
    folder: String,
    base: Option<Table>,
}

/// One source of tables, with a mapfile of its own.
#[derive(Clone, Copy)]
pub(super) enum Layer<'a> {
    Tree(&'a Tree),
    Image(&'static Image),
}

impl<'a> Layer<'a> {
    fn built_in() -> impl Iterator<Item = Self> {
        IMAGES.iter().map(Self::Image)
    }

    pub fn mappings(self) -> Vec<Mapping<'a>> {
        match self {
            Self::Tree(tree) => tree.mappings().collect(),
            Self::Image(image) => image.mappings().collect(),
        }
    }

    pub fn has(self, kind: Kind, folder: &str) -> bool {
        match self {
            Self::Tree(tree) => tree.has(kind, folder),
            Self::Image(image) => image.table(kind, folder).is_some(),
        }
    }

    /// The folder of a CPU's table, if this layer has one for it.
    fn folder_for(self, id: &CpuId) -> Option<&'a str> {
        let folder = mapfile::folder_for(id, &self.mappings(), CORRECTIONS)?;
        self.has(Kind::Cpu(id.arch()), folder).then_some(folder)
    }
}

fn built_in_table(kind: Kind, folder: &str) -> Option<Table> {
    IMAGES.iter().find_map(|image| image.table(kind, folder))
}

/// The built-in table of a CPU.
pub(super) fn built_in_table_for(id: &CpuId) -> Option<Table> {
    let folder = Layer::built_in().find_map(|layer| layer.folder_for(id))?;
    built_in_table(Kind::Cpu(id.arch()), folder)
}

impl TableSet {
    /// `dir` is a folder laid out as Linux's `pmu-events`.
    pub fn new(dir: Option<&Path>) -> Result<Self, Error> {
        let tree = match dir {
            Some(dir) => Some(Tree::open(dir)?),
            None => None,
        };
        Ok(Self {
            tree,
            compiled: Memo::new(),
            doubts: Memo::new(),
        })
    }

    pub(super) fn layers(&self) -> Vec<Layer<'_>> {
        let mut layers = Vec::new();
        if let Some(tree) = &self.tree {
            layers.push(Layer::Tree(tree));
        }
        layers.extend(Layer::built_in());
        layers
    }

    /// The table in `folder`, with the user's laid over the built-in one. If no built-in folder has
    /// that name, the user's table is laid over the one that the CPU `id` would otherwise get.
    pub(super) fn load(
        &self,
        kind: Kind,
        folder: &str,
        id: Option<&CpuId>,
    ) -> Result<Option<Table>, Error> {
        let namesake = built_in_table(kind, folder);
        let tree = match &self.tree {
            Some(tree) if tree.has(kind, folder) => tree,
            _ => return Ok(namesake),
        };
        let base = match (namesake, id) {
            (None, Some(id)) => built_in_table_for(id),
            _ => namesake,
        };
        let overlay = Overlay {
            kind,
            folder: folder.to_owned(),
            base,
        };
        if let Some(table) = self.compiled.get(&overlay) {
            return Ok(Some(table));
        }
        let mut contents = tree.read(kind, folder)?;
        if let Some(base) = base {
            contents.lay_over(base);
        }
        let doubts = std::mem::take(&mut contents.doubts);
        let image = Image::leak(image::compile(&[], &[contents]));
        let table = image.tables().next().expect("one table was compiled");
        self.doubts.keep(table, doubts);
        Ok(Some(self.compiled.keep(overlay, table)))
    }

    /// The user's folder of tables, if there is one.
    pub fn tree(&self) -> Option<&Tree> {
        self.tree.as_ref()
    }

    /// What looked amiss in the user's files that one of these tables was read from.
    pub(super) fn doubts_about(&self, table: Table) -> Vec<Doubt> {
        self.doubts.get(&table).unwrap_or_default().0
    }

    /// The CPU's own table or, failing that, the events that its architecture defines, if its PMU
    /// follows the architecture.
    pub fn table_for(&self, id: &CpuId) -> Result<Option<Table>, Error> {
        for layer in self.layers() {
            if let Some(folder) = layer.folder_for(id) {
                return self.load(Kind::Cpu(id.arch()), folder, Some(id));
            }
        }
        if PMUS
            .iter()
            .any(|facts| facts.has_architected_events && facts.covers(id))
        {
            return self.general(Kind::Architected(id.arch()));
        }
        Ok(None)
    }

    /// The folder to which the user's mapfile sends a CPU, if there is no such folder. One that is
    /// built in is not missed, since a tree may keep Linux's mapfile and only some of its folders.
    pub fn missing_folder(&self, id: &CpuId) -> Option<PathBuf> {
        let tree = self.tree.as_ref()?;
        let kind = Kind::Cpu(id.arch());
        let folder = mapfile::folder_for(id, &Layer::Tree(tree).mappings(), CORRECTIONS)?;
        if tree.has(kind, folder) || built_in_table(kind, folder).is_some() {
            return None;
        }
        Some(tree.dir(kind, folder))
    }

    /// The table of a kind that is not tied to one CPU.
    pub fn general(&self, kind: Kind) -> Result<Option<Table>, Error> {
        self.load(kind, "", None)
    }

    /// pmuctl's own metrics over generic events, whatever else is loaded.
    pub fn own_common() -> Option<Table> {
        IMAGES.last()?.table(Kind::Common, "")
    }
}
