//! Chooses the items that answer a search, and puts the best answer first.
//!
//! What has the words letter for letter is always listed. If the words are a question and not a
//! name, so is what has them in another form or as synonyms.

mod entry;
mod overlap;
mod question;
mod stems;
mod vocabulary;

use std::collections::HashMap;

use crate::events::search::{Item, ItemKind, Search};
use entry::Entry;
use stems::Stems;
use vocabulary::Vocabulary;

/// An item that lacks some of a question's terms is listed only if it is among this many best.
const NEAR_ANSWERS: usize = 5;

/// Synonyms reach far. What only they find is dropped if it scores less than this share of the best.
const FAINTEST_ANSWER: f64 = 0.33;

/// This says whether an item is to be listed.
#[derive(Clone, Copy, PartialEq)]
enum Fit {
    Answer,
    /// It has only some of the terms. People add words that no table has, such as `slowdown`.
    NearAnswer,
    None,
}

/// This is the order of a list. Only words can rank it.
#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    ByTopic,
    BestFirst,
}

/// The items, parted into those that a search lists, in their order, and the others.
pub struct Found {
    pub listed: Vec<Item>,
    pub others: Vec<Item>,
    pub order: Order,
    /// Whether any item has all that was asked for. If none has, those listed are the nearest.
    pub has_an_answer: bool,
}

pub fn find(mut items: Vec<Item>, search: &Search) -> Found {
    if search.words().is_empty() {
        let others = items.extract_if(.., |item| !search.finds(item)).collect();
        // Items are large and there are thousands, so this sorts their keys and then moves each once.
        items.sort_by_cached_key(|item| (item.kind, item.topic));
        return Found {
            has_an_answer: !items.is_empty(),
            listed: items,
            others,
            order: Order::ByTopic,
        };
    }

    let mut judged: Vec<_> = judge(&items, search).into_iter().zip(items).collect();
    // The sort is stable, so an event's PMUs stay together.
    judged.sort_by(|((_, first), _), ((_, second), _)| second.total_cmp(first));

    let mut found = Found {
        listed: Vec::new(),
        others: Vec::new(),
        order: Order::BestFirst,
        has_an_answer: judged.iter().any(|((fit, _), _)| *fit == Fit::Answer),
    };
    for ((fit, _), item) in judged {
        let continues_a_line = found
            .listed
            .last()
            .is_some_and(|last| last.name == item.name);
        let has_room = found.listed.len() < NEAR_ANSWERS || continues_a_line;
        if fit == Fit::Answer || (fit == Fit::NearAnswer && has_room) {
            found.listed.push(item);
        } else {
            found.others.push(item);
        }
    }
    found
}

/// Each item's fit, with a score that is higher for a better answer.
fn judge(items: &[Item], search: &Search) -> Vec<(Fit, f64)> {
    let mut stems = Stems::new();
    let vocabulary = Vocabulary::built_in(&mut stems);
    let words = search.words();
    let terms = question::terms(words, &vocabulary, &mut stems);
    let is_question = !terms.is_empty()
        && !words
            .iter()
            .any(|word| is_spelt_as_a_name(word, &vocabulary, &mut stems));

    // A server has a copy of each uncore event for each of its many boxes.
    let mut entries = Vec::new();
    let mut entry_of: HashMap<(ItemKind, &str, &str), usize> = HashMap::new();
    let mut indices = Vec::new();
    for item in items {
        let key = (item.kind, item.name.as_str(), item.description.as_str());
        let index = *entry_of.entry(key).or_insert(entries.len());
        if index == entries.len() {
            entries.push(Entry::new(item, &mut stems));
        }
        indices.push(index);
    }
    let grades = grade(&entries, &terms, &vocabulary);

    let mut best_score: f64 = 0.0;
    for grade in &grades {
        best_score = best_score.max(grade.score);
    }

    let mut judged = Vec::new();
    for (item, index) in items.iter().zip(indices) {
        let Grade { lacks, score } = grades[index];
        let fit = if search.finds(item) {
            Fit::Answer
        } else if !is_question
            || score < FAINTEST_ANSWER * best_score
            || !search.has_a_glob_for(item)
        {
            Fit::None
        } else if lacks == 0 {
            Fit::Answer
        } else if lacks < terms.len() {
            Fit::NearAnswer
        } else {
            Fit::None
        };
        let is_named = words.len() == 1 && item.name.eq_ignore_ascii_case(&words[0]);
        judged.push((fit, if is_named { f64::INFINITY } else { score }));
    }
    judged
}

/// A grade says how an entry does against all of a question's terms.
#[derive(Clone, Copy, Default)]
struct Grade {
    /// How many of the terms it does not have.
    lacks: usize,
    score: f64,
}

fn grade(entries: &[Entry], terms: &[question::Term], vocabulary: &Vocabulary) -> Vec<Grade> {
    let mut grades = vec![Grade::default(); entries.len()];
    for term in terms {
        let strengths: Vec<f64> = entries.iter().map(|entry| entry.strength(term)).collect();
        // A term that few entries have says more than one that many have.
        let having = strengths.iter().filter(|&&strength| strength > 0.0).count();
        let rarity = (1.0 + entries.len() as f64 / having.max(1) as f64).ln();
        for (grade, strength) in grades.iter_mut().zip(strengths) {
            grade.score += rarity * strength;
            if strength == 0.0 {
                grade.lacks += 1;
            }
        }
    }
    for (grade, entry) in grades.iter_mut().zip(entries) {
        if grade.score > 0.0 {
            grade.score *= entry.focus(terms, vocabulary) / (1.0 + 0.5 * grade.lacks as f64);
        }
    }
    grades
}

/// Scripts ask `list NAME` whether a CPU has an event, and something like it must not pass for it.
fn is_spelt_as_a_name(word: &str, vocabulary: &Vocabulary, stems: &mut Stems) -> bool {
    let word = word.trim_end_matches('.');
    let is_known_compound = !vocabulary.meanings_of(&stems.phrase(word)).is_empty();
    word.contains(['_', '.', ':']) || (word.contains(['-', '/']) && !is_known_compound)
}
