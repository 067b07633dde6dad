//! The field's synonyms and abbreviations, from vocabulary.json.

use serde::Deserialize;

use super::stems::{Phrase, Stem, Stems};

/// A meaning is one idea, with all the ways in which people and vendors write it.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub struct Meaning<P> {
    /// A question with any of these finds all the others.
    pub same: Vec<P>,
    /// It finds these too, with less weight. They do not find it.
    #[serde(default = "Vec::new")]
    pub near: Vec<P>,
    /// Whether a name that has it is about something else than a question that lacks it, as
    /// `l2_dtlb_misses` is to `l2 miss`.
    #[serde(default)]
    pub changes_subject: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct VocabularyFile {
    ignored: String,
    plain: String,
    meanings: Vec<Meaning<String>>,
}

/// The vocabulary is what the search knows of words beyond their forms.
pub struct Vocabulary {
    /// Words that a question does not depend on, such as `how` and `many`.
    pub ignored: Vec<Stem>,
    /// Words that make a name no narrower, such as `all` and `retired`.
    pub plain: Vec<Stem>,
    pub meanings: Vec<Meaning<Phrase>>,
}

impl Vocabulary {
    pub fn built_in(stems: &mut Stems) -> Self {
        let file: VocabularyFile = serde_json::from_str(include_str!("vocabulary.json"))
            .expect("every test of the search reads this file");
        let mut meanings = Vec::new();
        for meaning in file.meanings {
            meanings.push(Meaning {
                same: phrases(&meaning.same, stems),
                near: phrases(&meaning.near, stems),
                changes_subject: meaning.changes_subject,
            });
        }
        Self {
            ignored: stems.phrase(&file.ignored),
            plain: stems.phrase(&file.plain),
            meanings,
        }
    }

    /// The meanings that a question with this phrase asks for.
    pub fn meanings_of(&self, phrase: &Phrase) -> Vec<&Meaning<Phrase>> {
        let meanings = self.meanings.iter();
        meanings
            .filter(|meaning| meaning.same.contains(phrase))
            .collect()
    }
}

fn phrases(texts: &[String], stems: &mut Stems) -> Vec<Phrase> {
    let mut phrases = Vec::new();
    for text in texts {
        phrases.push(stems.phrase(text));
    }
    phrases
}
