//! Words and globs.

use wildmatch::WildMatch;

use super::item::{Item, Kind};

pub struct Search {
    words: Vec<String>,
    globs: Vec<WildMatch>,
}

impl Search {
    pub fn new(patterns: &[String]) -> Self {
        let terms = patterns
            .iter()
            .flat_map(|pattern| pattern.split_whitespace())
            .map(str::to_lowercase);
        let (globs, words): (Vec<String>, Vec<String>) =
            terms.partition(|term| term.contains(['*', '?']));
        Self {
            words,
            globs: globs.iter().map(|glob| WildMatch::new(glob)).collect(),
        }
    }

    pub fn finds(&self, item: &Item) -> bool {
        if self.words.is_empty() && self.globs.is_empty() {
            return true;
        }
        let names: Vec<String> = [&item.name]
            .into_iter()
            .chain(&item.aliases)
            .map(|name| name.to_lowercase())
            .collect();
        // Every tracepoint has the same description, which would match any of its words.
        let description = if item.kind == Kind::Tracepoint {
            String::new()
        } else {
            item.description.to_lowercase()
        };
        let in_group = |word: &str| item.metric.is_some_and(|metric| metric.is_in(word));
        self.words.iter().all(|word| {
            names.iter().any(|name| name.contains(word))
                || description.contains(word)
                || in_group(word)
        }) && (self.globs.is_empty()
            || self
                .globs
                .iter()
                .any(|glob| names.iter().any(|name| glob.matches(name))))
    }
}
