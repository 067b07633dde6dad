//! One item's words, and how well they answer a term or a whole question.

use super::overlap::Overlap;
use super::question::Term;
use super::stems::{Phrase, Stems, places};
use super::vocabulary::Vocabulary;
use crate::events::search::{Item, ItemKind};
use crate::host::Class;
use crate::table::TableMetric;

/// What a term is worth in each of an item's texts.
const IN_NAME: f64 = 1.0;
const IN_FIRST_SENTENCE: f64 = 0.85;
const IN_TOPIC: f64 = 0.3;
/// Later sentences mostly say what an event is not.
const IN_LATER_SENTENCES: f64 = 0.25;

/// What is left of that if a phrase's words are there but apart.
const SCATTERED: f64 = 0.6;
/// What is left if a word is only a part of a longer one.
const WITHIN_A_WORD: f64 = 0.5;
/// A shorter word is within longer ones by chance.
const SHORTEST_PART: usize = 4;

/// What a score gains if the name, the first sentence or its opening is just what was asked for.
const NAME_BONUS: f64 = 0.7;
const SENTENCE_BONUS: f64 = 0.5;
const OPENING_BONUS: f64 = 0.6;

/// What is left of a score for each word in the name that changes the subject.
const OTHER_SUBJECT: f64 = 0.6;

/// An entry is an item as the search sees it.
pub struct Entry {
    lower_name: String,
    name: Phrase,
    aliases: Phrase,
    first_sentence: Phrase,
    later_sentences: Phrase,
    topic: Phrase,
    standing: f64,
}

impl Entry {
    pub fn new(item: &Item, stems: &mut Stems) -> Self {
        let description = own_words(item);
        let (first, later) = description.split_once(". ").unwrap_or((description, ""));
        Self {
            lower_name: item.name.to_lowercase(),
            name: stems.phrase(&item.name),
            aliases: stems.phrase(&item.aliases.join(" ")),
            first_sentence: stems.phrase(first),
            later_sentences: stems.phrase(later),
            topic: stems.phrase(item.topic),
            standing: standing(item),
        }
    }

    /// How well the item has a term, from 0 for not at all to 1 for in its name.
    pub fn strength(&self, term: &Term) -> f64 {
        let mut best: f64 = 0.0;
        for (text, worth) in [
            (&self.name, IN_NAME),
            (&self.aliases, IN_NAME),
            (&self.first_sentence, IN_FIRST_SENTENCE),
            (&self.topic, IN_TOPIC),
            (&self.later_sentences, IN_LATER_SENTENCES),
        ] {
            for wording in &term.wordings {
                if places(text, &wording.phrase).next().is_some() {
                    best = best.max(worth * wording.weight);
                }
            }
            if term.typed.iter().all(|stem| text.contains(stem)) {
                best = best.max(worth * SCATTERED);
            }
        }
        if term.text.len() >= SHORTEST_PART && self.lower_name.contains(&term.text) {
            best = best.max(IN_NAME * WITHIN_A_WORD);
        }
        best
    }

    /// How far the item is about these terms and nothing else. Of two items that have them all,
    /// the one that adds less is the more general, and so the likelier answer.
    pub fn focus(&self, terms: &[Term], vocabulary: &Vocabulary) -> f64 {
        let name = Overlap::new(&self.name, terms, vocabulary);
        let sentence = Overlap::new(&self.first_sentence, terms, vocabulary);
        // A description opens with what is counted, which makes up for a name that says little.
        let bonus = NAME_BONUS * name.closeness()
            + SENTENCE_BONUS * sentence.closeness()
            + OPENING_BONUS * sentence.opening();
        let mut focus = self.standing * (1.0 + bonus);
        for meaning in &vocabulary.meanings {
            if meaning.changes_subject && name.adds_one_of(&meaning.same) {
                focus *= OTHER_SUBJECT;
            }
        }
        focus
    }
}

/// What is said of this item alone. Tracepoints share one description, and a group's names its metrics.
fn own_words(item: &Item) -> &str {
    match &item.group {
        Some(group) => group.brief,
        None if item.kind == ItemKind::Tracepoint => "",
        None => &item.description,
    }
}

/// How likely an item of this sort is to be what anyone wants. A metric answers a question by
/// itself, while an uncore event or a tracepoint is for those who know that they need it.
fn standing(item: &Item) -> f64 {
    let pmu = item.event.as_ref().and_then(|event| event.pmu.as_ref());
    let is_uncore = pmu.is_some_and(|pmu| pmu.class == Class::Uncore);
    match item.kind {
        _ if item.deprecated => 0.5,
        // Each CPU lacks many of the generic cache events, and so the metrics that `-d` makes of them.
        ItemKind::Cache => 0.8,
        ItemKind::Metric if item.metric.is_some_and(is_for_detail) => 0.8,
        ItemKind::Metric | ItemKind::Hardware | ItemKind::Software => 1.1,
        ItemKind::Group if !own_words(item).is_empty() => 0.9,
        ItemKind::Group | ItemKind::Tracepoint => 0.5,
        ItemKind::Vendor if is_uncore => 0.8,
        ItemKind::Vendor | ItemKind::Sysfs | ItemKind::Tool => 1.0,
    }
}

fn is_for_detail(metric: TableMetric) -> bool {
    ["Default2", "Default3", "Default4"]
        .iter()
        .any(|group| metric.is_in(group))
}
