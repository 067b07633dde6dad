//! An encoding taken apart into its fields, drawn, and spelt again.

use comfy_table::{CellAlignment, Table, presets};

use crate::events::{Event, Origin, Part, Query, Request, Resolver};
use crate::host::{Class, Field};
use crate::sys::Flags;

/// Each field of the part's PMU with its value. Of fields that share bits, as `ldlat` and
/// `offcore_rsp` do, only the one that is meant.
pub fn of(part: &Part) -> Vec<(&Field, u64)> {
    let (Ok(config), false) = (&part.config, matches!(part.origin, Origin::Generic(_))) else {
        return Vec::new();
    };
    let is_named = |field: &Field| {
        part.terms()
            .unwrap_or_default()
            .split(',')
            .any(|term| term.split('=').next() == Some(&field.name))
    };
    let mut candidates: Vec<&Field> = part.pmu.format().iter().collect();
    candidates.sort_by_key(|field| (!is_named(field), std::cmp::Reverse(field.mask.count_ones())));
    let mut taken = [0; 5];
    candidates.retain(|field| {
        let is_free = taken[field.word] & field.mask == 0;
        taken[field.word] |= if is_free { field.mask } else { 0 };
        is_free
    });
    candidates.sort_by_key(|field| (field.word, field.mask.trailing_zeros()));
    candidates
        .into_iter()
        .map(|field| (field, field.get(config)))
        .collect()
}

/// A run of one field's bits: the lowest, the highest, the field's name and their value.
type Run<'a> = (u32, u32, &'a str, u64);

/// One config word in `room` columns, less its empty upper fields if it takes that to fit.
pub fn diagram(fields: &[(&Field, u64)], word: usize, value: u64, room: usize) -> Option<Table> {
    let mut boxes = Vec::new();
    for (field, _) in fields.iter().filter(|(field, _)| field.word == word) {
        let mut left = field.mask;
        while left != 0 {
            let low = left.trailing_zeros();
            let width = (left >> low).trailing_ones();
            let mask = u64::MAX >> (64 - width);
            boxes.push((
                low,
                low + width - 1,
                field.name.as_str(),
                value >> low & mask,
            ));
            left &= !(mask << low);
        }
    }
    boxes.sort_by_key(|&(low, ..)| std::cmp::Reverse(low));
    let fewer = boxes
        .iter()
        .copied()
        .filter(|&(low, _, _, value)| value != 0 || low < 16)
        .collect();
    let fits = |table: &Table| table.lines().all(|line| line.chars().count() <= room);
    [boxes, fewer]
        .iter()
        .filter(|boxes| !boxes.is_empty())
        .map(|boxes| draw(boxes))
        .find(fits)
}

/// Bit ranges, then names, then values.
fn draw(boxes: &[Run]) -> Table {
    let mut table = Table::new();
    table.load_style(presets::UTF8_FULL_CONDENSED);
    table.add_row(boxes.iter().map(|&(low, high, ..)| {
        if low == high {
            low.to_string()
        } else {
            format!("{high}-{low}")
        }
    }));
    table.add_row(boxes.iter().map(|(_, _, name, _)| name));
    table.add_row(boxes.iter().map(|&(low, high, _, value)| {
        if low == high {
            value.to_string()
        } else {
            format!("{value:#x}")
        }
    }));
    table
        .column_iter_mut()
        .for_each(|column| column.set_cell_alignment(CellAlignment::Center));
    table
}

fn modifiers(flags: Flags) -> String {
    let kept = |set: &[(bool, char)]| -> String {
        set.iter()
            .filter(|(excluded, _)| !excluded && set.iter().any(|(excluded, _)| *excluded))
            .map(|(_, letter)| letter)
            .collect()
    };
    let switches = [
        (flags.exclude_idle, 'I'),
        (flags.pinned, 'D'),
        (flags.exclusive, 'e'),
    ]
    .into_iter()
    .filter(|(on, _)| *on)
    .map(|(_, letter)| letter);
    kept(&[
        (flags.exclude_user, 'u'),
        (flags.exclude_kernel, 'k'),
        (flags.exclude_hv, 'h'),
    ]) + &kept(&[(flags.exclude_guest, 'G'), (flags.exclude_host, 'H')])
        + &switches.collect::<String>()
}

/// Other ways to type `event`. Each is resolved again, and kept only if it gives the same attrs.
pub fn spellings(resolver: Resolver, event: &Event) -> Vec<String> {
    let Some((part, Ok(config))) = event.parts.first().map(|part| (part, &part.config)) else {
        return Vec::new();
    };
    let modifiers = modifiers(part.flags);
    let family = if event.parts.len() > 1 {
        part.pmu
            .name
            .rsplit_once('_')
            .map_or("", |(family, _)| family)
    } else {
        &part.pmu.name
    };
    let pmu = part
        .table_event()
        .and_then(|event| event.pmu())
        .filter(|pmu| event.parts.len() > 1 && !pmu.contains(','))
        .unwrap_or(family);
    let by_terms = |terms: Vec<(&str, u64)>| {
        let kept = terms
            .iter()
            .enumerate()
            .filter(|(index, (_, value))| *index == 0 || *value != 0);
        format!(
            "{pmu}/{}/{modifiers}",
            kept.map(|(_, (name, value))| format!("{name}={value:#x}"))
                .collect::<Vec<_>>()
                .join(",")
        )
    };
    let is_same = |text: &String| {
        let request = Request::new(
            resolver.quietly(),
            &Query {
                lists: vec![text.clone()],
                ..Query::default()
            },
        );
        request.is_ok_and(|request| matches!(&request.columns.raw[..], [column] if column.event.counts_same_as(event)))
    };
    let raw = (part.pmu.class == Class::Core).then(|| {
        format!(
            "r{:x}{}{modifiers}",
            config[0],
            if modifiers.is_empty() { "" } else { ":" }
        )
    });
    let long = [
        by_terms(
            of(part)
                .iter()
                .map(|(field, value)| (field.name.as_str(), *value))
                .collect(),
        ),
        by_terms(Field::WORDS.into_iter().zip(*config).collect()),
    ];
    raw.into_iter()
        .filter(is_same)
        .chain(
            long.into_iter()
                .filter(|text| !text.contains("//"))
                .find(is_same),
        )
        .collect()
}
