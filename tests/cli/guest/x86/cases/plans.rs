//! `plan` predicts what `stat` gets, for random sets of events.

use fastrand::Rng;

use crate::guest::x86::case::Case;
use crate::guest::x86::model::{Kind, Known, Model, list};
use crate::guest::x86::vendor;

/// On Intel, these need an offcore register or one of the first four counters.
const CACHE_EVENTS: [&str; 10] = [
    "L1-dcache-loads",
    "L1-dcache-load-misses",
    "L1-icache-load-misses",
    "LLC-loads",
    "LLC-load-misses",
    "LLC-stores",
    "LLC-store-misses",
    "dTLB-load-misses",
    "iTLB-load-misses",
    "node-loads",
];

/// Recent Intel cores can count the codes below 0x90 only on their first four counters.
const RAW_CODES: [u64; 10] = [
    0x148, 0x248, 0x448, 0x151, 0x124, 0x224, 0x424, 0x1c4, 0x2c4, 0x1c5,
];

const SEEDS: u64 = 8;

pub fn random_sets(model: &Model) -> Vec<Case> {
    let mut cases = Vec::new();
    for &kind in model.kinds() {
        let named = vendor::core_events(model, kind);
        for seed in 0..SEEDS {
            // The first two sets have no named events, so they run even without a table.
            let case = random_set(
                model,
                kind,
                if seed < 2 { None } else { Some(&named) },
                seed,
            );
            cases.push(if seed % 2 == 0 {
                case
            } else {
                case.with_watchdog()
            });
        }
    }
    cases
}

/// Up to `most` of the items, each at most once.
fn draw<T: Clone>(random: &mut Rng, items: &[T], most: usize) -> Vec<T> {
    let mut items = items.to_vec();
    random.shuffle(&mut items);
    items.truncate(random.usize(most / 3..=most));
    items
}

fn random_set(model: &Model, kind: Kind, named: Option<&[Known]>, seed: u64) -> Case {
    let mut random = Rng::with_seed(seed);
    let mut known = draw(&mut random, &model.generic(kind), 4);
    known.extend(draw(&mut random, &model.raw(kind, &RAW_CODES), 7));
    known.extend(draw(&mut random, named.unwrap_or_default(), 9));
    let known_list = list(&known);
    let mut names: Vec<&str> = known_list.split(',').collect();
    names.extend(draw(&mut random, &CACHE_EVENTS, 6));
    random.shuffle(&mut names);

    let options = format!("{} --all-user -e {}", model.only(kind), names.join(","));
    let commands = format!(
        "taskset -p {} $shell >/dev/null; plan {options}; count {options} -- x86-probe u150",
        kind.mask()
    );
    let name = format!(
        "random {} events follow the plan (seed {seed})",
        kind.name()
    );
    Case::new(&name, &commands, move |output| {
        output.assert_plan_held();
        output.assert_counts(&known, 150, 3.0);
        output.blames_nobody();
    })
}
