//! Cuts names, descriptions and questions into the same pieces, so that they can be compared.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex_lite::Regex;
use rust_stemmers::{Algorithm, Stemmer};

/// A stem stands for every form of one word: `miss`, `misses` and `missed` have the same.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stem(usize);

/// A phrase is some stems in their order.
pub type Phrase = Vec<Stem>;

/// Digits are a piece apart from letters, so that `avx512`, `AVX-512` and `512b` have one in common.
/// Only a cache's level stays whole.
static PIECE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("l[1-3]|[a-z]+|[0-9]+").expect("the pattern is valid"));

/// This gives each stem a number, and remembers the words that it has seen.
pub struct Stems {
    stemmer: Stemmer,
    of_word: HashMap<String, Stem>,
    of_root: HashMap<String, Stem>,
}

impl Stems {
    pub fn new() -> Self {
        Self {
            stemmer: Stemmer::create(Algorithm::English),
            of_word: HashMap::new(),
            of_root: HashMap::new(),
        }
    }

    pub fn phrase(&mut self, text: &str) -> Phrase {
        let text = text.to_lowercase();
        let mut phrase = Phrase::new();
        for word in text.split(|letter: char| !letter.is_alphanumeric()) {
            // Most words have no digit, and the pattern is slow.
            if word.contains(|letter: char| letter.is_ascii_digit()) {
                for piece in PIECE.find_iter(word) {
                    phrase.push(self.stem(piece.as_str()));
                }
            } else if !word.is_empty() {
                phrase.push(self.stem(word));
            }
        }
        phrase
    }

    fn stem(&mut self, word: &str) -> Stem {
        if let Some(&stem) = self.of_word.get(word) {
            return stem;
        }
        let root = self.stemmer.stem(word).into_owned();
        let unused = Stem(self.of_root.len());
        let stem = *self.of_root.entry(root).or_insert(unused);
        self.of_word.insert(word.to_owned(), stem);
        stem
    }
}

/// Each index at which `text` has `phrase`.
pub fn places<'a>(text: &'a [Stem], phrase: &'a [Stem]) -> impl Iterator<Item = usize> + 'a {
    (0..text.len()).filter(move |&start| text[start..].starts_with(phrase))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn forms_and_spellings_of_a_word_are_one_phrase() {
        let mut stems = Stems::new();
        for (first, second) in [
            ("Missed branches", "miss_branch"),
            ("AVX-512", "avx512"),
            ("l2mpki", "L2 MPKI"),
        ] {
            assert_eq!(stems.phrase(first), stems.phrase(second));
        }
        assert_ne!(stems.phrase("l2"), stems.phrase("l3"));
        assert_eq!(stems.phrase("l1d_cache").len(), 3);
    }
}
