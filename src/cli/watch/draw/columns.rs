//! Shares out the table's width among its columns.

use ratatui::layout::Rect;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// This holds any number with both of its marks, and a space before it.
const NUMBER: u16 = 9;
const ERROR_BAR: u16 = 7;
/// Names are cut short before a sparkline gets less than this.
const SHORTEST_SPARKLINE: u16 = 12;
/// The sparkline goes before a name or a label gets less than this.
const SHORTEST_NAME: u16 = 12;
/// Where not all text fits, a unit gets this fraction of the width: `per CPU-second` on 80 columns.
const SHARE_OF_UNIT: u16 = 5;
const GAP: u16 = 1;

/// These are the widths that the table's text would like.
#[derive(Default)]
pub struct Wants {
    /// This is 0 if there are no rows to label.
    pub label: u16,
    pub name: u16,
    pub unit: u16,
    pub has_error_bars: bool,
}

/// A spacing has the place of each of the table's columns. One that is left out has no width.
pub struct Spacing {
    pub label: Rect,
    pub name: Rect,
    pub now: Rect,
    /// The mark of a threshold, and the error bar, which both belong to `now`.
    pub remark: Rect,
    pub mean: Rect,
    pub peak: Rect,
    pub unit: Rect,
    pub sparkline: Rect,
}

impl Spacing {
    /// `area` must be wide enough for the three numbers, which are never cut short.
    pub fn fit(area: Rect, wants: &Wants) -> Self {
        let mut label = wants.label;
        let mut name = wants.name;
        let gaps = if label > 0 { 3 * GAP } else { 2 * GAP };
        let beside_numbers = area.width.saturating_sub(3 * NUMBER + 1 + gaps);
        let others = label
            .saturating_add(name)
            .saturating_add(SHORTEST_SPARKLINE);
        let for_unit = beside_numbers
            .saturating_sub(others)
            .max(area.width / SHARE_OF_UNIT);
        let unit = wants.unit.min(for_unit);
        let room = beside_numbers.saturating_sub(unit);

        let spare = room.saturating_sub(label).saturating_sub(name);
        let error_bar = if wants.has_error_bars && spare >= ERROR_BAR + SHORTEST_SPARKLINE {
            ERROR_BAR
        } else {
            0
        };
        let least = label.min(SHORTEST_NAME) + name.min(SHORTEST_NAME);
        let for_text = room.saturating_sub(SHORTEST_SPARKLINE).max(least.min(room));
        while label.saturating_add(name) > for_text {
            // A label still has its id when it is cut short, so it gives way first.
            if label > name || (label > SHORTEST_NAME && label > name / 2) {
                label -= 1;
            } else {
                name -= 1;
            }
        }

        let mut rest = Rect { height: 1, ..area };
        Self {
            label: take(&mut rest, label, if label > 0 { GAP } else { 0 }),
            name: take(&mut rest, name, 0),
            now: take(&mut rest, NUMBER, 0),
            remark: take(&mut rest, 1 + error_bar, 0),
            mean: take(&mut rest, NUMBER, 0),
            peak: take(&mut rest, NUMBER, GAP),
            unit: take(&mut rest, unit, GAP),
            sparkline: rest,
        }
    }
}

/// Takes a column off the left of `rest`, and a gap after it.
fn take(rest: &mut Rect, width: u16, gap: u16) -> Rect {
    let column = Rect {
        width: width.min(rest.width),
        ..*rest
    };
    let used = (width + gap).min(rest.width);
    rest.x += used;
    rest.width -= used;
    column
}

pub fn cells_for(text: &str) -> u16 {
    text.width().try_into().unwrap_or(u16::MAX)
}

/// Cuts the middle out of a name that is too long, since its end is what tells it from others: a
/// thread's id, or an event's unit mask.
pub fn shortened(text: &str, width: u16) -> String {
    if cells_for(text) <= width {
        return text.to_owned();
    }
    let room = usize::from(width.saturating_sub(1));
    let start = leading(text.chars(), room / 3);
    let end = leading(text.chars().rev(), room - start.width());
    format!("{start}…{}", String::from_iter(end.chars().rev()))
}

/// As many of the first characters as fit.
fn leading(characters: impl Iterator<Item = char>, mut room: usize) -> String {
    let mut text = String::new();
    for character in characters {
        let Some(left) = room.checked_sub(character.width().unwrap_or(0)) else {
            break;
        };
        room = left;
        text.push(character);
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_name_keeps_its_end() {
        assert_eq!(shortened("postgres-writer-41277", 13), "post…er-41277");
        assert_eq!(shortened("漢字漢字漢字-7", 8), "漢…字-7");
        assert_eq!(shortened("cycles", 6), "cycles");
    }
}
