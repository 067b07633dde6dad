//! All the tables at hand, in order of precedence, and which of them a CPU gets.

use std::path::Path;

use super::memo::Memo;
use crate::built_in::{CORRECTIONS, IMAGES};
use crate::table::{CpuId, Error, Image, Kind, Mapping, Strictness, Table, Tree};

/// The tables of every CPU: those of a user's folder, if there is one, and then the built-in ones.
pub struct TableSet {
    tree: Option<Tree>,
    /// The user's tables are compiled one at a time, when first needed. The key is a kind and a
    /// folder.
    compiled: Memo<(Kind, String), Option<Table>>,
}

/// One source of tables, with a mapfile of its own.
#[derive(Clone, Copy)]
pub(super) enum Layer<'a> {
    Tree(&'a Tree),
    Image(&'static Image),
}

impl<'a> Layer<'a> {
    pub fn mappings(self) -> Vec<Mapping<'a>> {
        match self {
            Self::Tree(tree) => tree.mappings().collect(),
            Self::Image(image) => image.mappings().collect(),
        }
    }

    pub fn has(self, kind: Kind, folder: &str) -> bool {
        match self {
            Self::Tree(tree) => tree.has(kind, folder),
            Self::Image(image) => find(image, kind, folder).is_some(),
        }
    }

    /// The folder of a CPU's table. The first row of the mapfile that matches decides, even if its
    /// folder is missing: a later row is another CPU's.
    pub fn folder_for(self, id: &CpuId) -> Option<&'a str> {
        let rows = self.mappings();
        let row = rows
            .iter()
            .find(|row| row.arch == id.arch() && id.matches(row.pattern));
        let mapped = row.map(|row| row.folder);
        let correction = CORRECTIONS
            .iter()
            .find(|correction| correction.wrong == mapped && id.matches(correction.cpus));
        let folder = match correction {
            Some(correction) => correction.right,
            None => mapped?,
        };
        self.has(Kind::Cpu(id.arch()), folder).then_some(folder)
    }
}

fn find(image: &'static Image, kind: Kind, folder: &str) -> Option<Table> {
    image
        .tables()
        .find(|table| table.kind() == kind && table.folder() == folder)
}

impl TableSet {
    /// `dir` is a folder laid out as Linux's `pmu-events`.
    pub fn new(dir: Option<&Path>) -> Result<Self, Error> {
        let tree = match dir {
            Some(dir) => Some(Tree::open(dir, Strictness::Foreign)?),
            None => None,
        };
        Ok(Self {
            tree,
            compiled: Memo::new(),
        })
    }

    pub(super) fn layers(&self) -> Vec<Layer<'_>> {
        let mut layers = Vec::new();
        if let Some(tree) = &self.tree {
            layers.push(Layer::Tree(tree));
        }
        layers.extend(IMAGES.iter().map(Layer::Image));
        layers
    }

    pub(super) fn load(
        &self,
        layer: Layer,
        kind: Kind,
        folder: &str,
    ) -> Result<Option<Table>, Error> {
        let tree = match layer {
            Layer::Image(image) => return Ok(find(image, kind, folder)),
            Layer::Tree(tree) => tree,
        };
        let key = (kind, folder.to_owned());
        if let Some(table) = self.compiled.get(&key) {
            return Ok(table);
        }
        if !tree.has(kind, folder) {
            return Ok(None);
        }
        // Tables are handles into images that last for ever, as the built-in ones do.
        let image = Box::leak(Box::new(tree.compile(&[(kind, folder)])?));
        Ok(self.compiled.keep(key, find(image, kind, folder)))
    }

    /// The CPU's own table or, failing that, the events that its architecture defines, if any.
    pub fn table_for(&self, id: &CpuId) -> Result<Option<Table>, Error> {
        for layer in self.layers() {
            if let Some(folder) = layer.folder_for(id) {
                return self.load(layer, Kind::Cpu(id.arch()), folder);
            }
        }
        let architected = self.all(Kind::Architected(id.arch()))?;
        Ok(architected
            .into_iter()
            .find(|table| table.events().len() > 0))
    }

    /// Each layer's table of a kind that is not tied to one CPU.
    pub fn all(&self, kind: Kind) -> Result<Vec<Table>, Error> {
        let mut tables = Vec::new();
        for layer in self.layers() {
            if let Some(table) = self.load(layer, kind, "")? {
                tables.push(table);
            }
        }
        Ok(tables)
    }

    /// pmuctl's own metrics over generic events, whatever else is loaded.
    pub fn own_common() -> Option<Table> {
        find(IMAGES.last()?, Kind::Common, "")
    }
}
