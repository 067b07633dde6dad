//! What a name or a sentence has in common with a question, and what it adds.

use std::collections::BTreeSet;

use super::question::Term;
use super::stems::{Phrase, Stem, places};
use super::vocabulary::Vocabulary;

/// An overlap parts a text into what a question asked for and what the text adds.
pub struct Overlap {
    /// For each stretch of the text that adds nothing, the indices of the terms in it. The first
    /// stretch is the text's opening, and is empty if the text begins by adding something.
    stretches: Vec<BTreeSet<usize>>,
    added: Vec<Stem>,
    terms: usize,
}

impl Overlap {
    pub fn new(text: &[Stem], terms: &[Term], vocabulary: &Vocabulary) -> Self {
        let mut term_at = vec![None; text.len()];
        for (index, term) in terms.iter().enumerate() {
            for wording in &term.wordings {
                for start in places(text, &wording.phrase) {
                    term_at[start..start + wording.phrase.len()].fill(Some(index));
                }
            }
        }
        let mut stretches = Vec::new();
        let mut stretch = BTreeSet::new();
        let mut added = Vec::new();
        for (stem, term) in text.iter().zip(term_at) {
            if let Some(term) = term {
                stretch.insert(term);
            } else if !vocabulary.ignored.contains(stem) && !vocabulary.plain.contains(stem) {
                added.push(*stem);
                stretches.push(std::mem::take(&mut stretch));
            }
        }
        stretches.push(stretch);
        Self {
            stretches,
            added,
            terms: terms.len(),
        }
    }

    /// This is 1 if the text has all the terms side by side and adds nothing. `L2 misses` is closer
    /// to `l2 miss` than `L2 accesses from L1 misses` is.
    pub fn closeness(&self) -> f64 {
        let together = self.stretches.iter().map(BTreeSet::len).max().unwrap_or(0) as f64;
        let share_of_terms = together / self.terms as f64;
        let share_of_text = together / (together + self.added.len() as f64).max(1.0);
        share_of_terms * share_of_text
    }

    /// This is 1 if the text opens with all the terms, and much less if only with some.
    pub fn opening(&self) -> f64 {
        (self.stretches[0].len() as f64 / self.terms as f64).powi(2)
    }

    pub fn adds_one_of(&self, phrases: &[Phrase]) -> bool {
        let is_added = |phrase: &Phrase| places(&self.added, phrase).next().is_some();
        phrases.iter().any(is_added)
    }
}
