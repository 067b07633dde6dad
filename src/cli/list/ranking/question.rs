//! Reads the words of a search as terms, each with the other ways to say it.

use super::stems::{Phrase, Stem, Stems};
use super::vocabulary::Vocabulary;

const TYPED: f64 = 1.0;
const SAME: f64 = 0.9;
const NEAR: f64 = 0.65;

/// A wording is one way to say a term. Its weight, up to 1, says how surely it means that.
pub struct Wording {
    pub phrase: Phrase,
    pub weight: f64,
}

/// A term is one thing that a question asks for: a word, or several that the vocabulary joins.
pub struct Term {
    /// The words as they were typed, in lower case.
    pub text: String,
    pub typed: Phrase,
    pub wordings: Vec<Wording>,
}

impl Term {
    fn new(text: String, typed: Phrase, vocabulary: &Vocabulary) -> Self {
        let mut wordings = vec![Wording {
            phrase: typed.clone(),
            weight: TYPED,
        }];
        for meaning in vocabulary.meanings_of(&typed) {
            for (phrases, weight) in [(&meaning.same, SAME), (&meaning.near, NEAR)] {
                for phrase in phrases {
                    let phrase = phrase.clone();
                    wordings.push(Wording { phrase, weight });
                }
            }
        }
        Self {
            text,
            typed,
            wordings,
        }
    }
}

/// The terms of `words`. Where the vocabulary knows several words together, the longest such run is
/// one term, so `last level cache` is not three.
pub fn terms(words: &[String], vocabulary: &Vocabulary, stems: &mut Stems) -> Vec<Term> {
    let mut terms = Vec::new();
    let mut rest = words;
    while !rest.is_empty() {
        let length = longest_known_run(rest, vocabulary, stems);
        let text = rest[..length].join(" ");
        rest = &rest[length..];

        let typed = stems.phrase(&text);
        let is_ignored = |stem: &Stem| vocabulary.ignored.contains(stem);
        if !typed.iter().all(is_ignored) {
            terms.push(Term::new(text, typed, vocabulary));
        }
    }
    terms
}

/// How many of the first words make one term. That is at least one.
fn longest_known_run(words: &[String], vocabulary: &Vocabulary, stems: &mut Stems) -> usize {
    const LONGEST_PHRASE: usize = 5;
    for length in (2..=words.len().min(LONGEST_PHRASE)).rev() {
        let phrase = stems.phrase(&words[..length].join(" "));
        if !vocabulary.meanings_of(&phrase).is_empty() {
            return length;
        }
    }
    1
}
