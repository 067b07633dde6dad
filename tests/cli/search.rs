//! `list WORDS`: what it finds, and in which order.

use std::collections::BTreeSet;

use crate::support::{Run, pmuctl};

/// The names that `list` prints into a pipe, in their order.
#[track_caller]
fn found(model: &str, words: &str) -> Vec<String> {
    let mut names = Vec::new();
    for line in lines(model, words) {
        names.push(line.split('\t').next().unwrap().to_owned());
    }
    names
}

#[track_caller]
fn lines(model: &str, words: &str) -> Vec<String> {
    let mut list = pmuctl(["list", "--model", model]);
    let printed = list.args(words.split_whitespace()).run().stdout;
    printed.lines().map(str::to_owned).collect()
}

#[track_caller]
fn place(names: &[String], name: &str) -> usize {
    let place = names.iter().position(|found| found == name);
    place.unwrap_or_else(|| panic!("no {name} in {names:?}"))
}

/// Nine in ten of a file's questions must have one of their answers among the first five.
#[track_caller]
fn assert_mostly_answered(file: &str) {
    let questions: Vec<&str> = file.lines().filter(|line| !line.starts_with('#')).collect();
    let mut missed = Vec::new();
    for line in &questions {
        let [model, words, answers] = line.split('\t').collect::<Vec<_>>()[..] else {
            panic!("{line}");
        };
        let is_answer = |name: &String| answers.split(' ').any(|answer| answer == name);
        if !found(model, words).iter().take(5).any(is_answer) {
            missed.push((model, words));
        }
    }
    assert!(questions.len() >= 20);
    assert!(10 * missed.len() <= questions.len(), "{missed:#?}");
}

#[test]
fn questions_have_their_answers_among_the_first_five() {
    assert_mostly_answered(include_str!("../fixtures/search/questions.tsv"));
    assert_mostly_answered(include_str!("../fixtures/search/wordy-questions.tsv"));
    assert_mostly_answered(include_str!("../fixtures/search/unseen-questions.tsv"));
}

#[test]
fn zen_4s_own_words_need_not_be_known() {
    for (words, answer) in [
        ("l2 miss", "all_l2_cache_misses"),
        ("store forwarding stalls", "ls_bad_status2.stli_other"),
        ("avx-512", "fp_ops_retired_by_width.pack_512_uops_retired"),
        ("remote dram", "ls_dmnd_fills_from_sys.dram_io_far"),
    ] {
        assert!(place(&found("zen4", words), answer) < 5, "{words}");
    }
}

#[test]
fn the_l2_caches_misses_come_before_the_l2_tlbs() {
    let names = found("zen4", "l2 miss");
    let first_tlb = names.iter().position(|name| name.contains("tlb")).unwrap();
    assert!(
        place(&names, "l2_cache_req_stat.ic_dc_miss_in_l2") < 5,
        "{names:?}"
    );
    assert!(
        place(&names, "l2_cache_req_stat.ic_fill_miss") < first_tlb,
        "{names:?}"
    );
}

#[test]
fn whatever_has_all_the_words_is_listed() {
    for (model, words) in [
        ("zen4", "l2 miss"),
        ("skylake", "ret ua"),
        ("monaka", "the of"),
    ] {
        let found: BTreeSet<String> = found(model, words).into_iter().collect();
        let mut having = 0;
        for line in lines(model, "") {
            let fields: Vec<&str> = line.split('\t').collect();
            let description = fields[3].split(" Also: ").next().unwrap();
            let text = format!("{} {description}", fields[0]).to_lowercase();
            if words.split(' ').all(|word| text.contains(word)) {
                having += 1;
                assert!(found.contains(fields[0]), "{words}: {line}");
            }
        }
        assert!(having > 0, "{words}");
    }
}

#[test]
fn a_whole_name_comes_first() {
    for name in ["ex_ret_brn", "cycles", "tlb"] {
        assert_eq!(found("zen4", name)[0], name);
    }
}

#[test]
fn a_name_that_the_cpu_lacks_finds_nothing_like_it() {
    for name in ["inst_retired.any", "topdown-retiring", "br_misp_retired"] {
        let ran = pmuctl(["list", "--model", "zen4", name]).run();
        assert_eq!((ran.code, ran.stdout.as_str()), (1, ""), "{name}");
    }
}

#[test]
fn with_a_word_that_nothing_has_the_nearest_are_listed_and_called_so() {
    let ran = pmuctl(["list", "--model", "zen4", "bus", "lock", "zzzz"]).run();
    assert_eq!(ran.code, 1);
    assert!(ran.stdout.starts_with("ls_locks.bus_lock\t"), "{ran:#?}");
    assert!(ran.stderr.contains("the nearest are listed"), "{ran:#?}");
}

#[test]
fn a_glob_narrows_what_words_find_and_alone_ranks_nothing() {
    let names = found("zen4", "ls_dmnd* remote dram");
    assert_eq!(names[0], "ls_dmnd_fills_from_sys.dram_io_far");
    assert!(names.iter().all(|name| name.starts_with("ls_dmnd")));

    let mut unranked = found("zen4", "");
    unranked.retain(|name| name.starts_with("ls_"));
    assert_eq!(found("zen4", "ls_*"), unranked);
}
