//! Where a list's columns go on a screen of some width.

use crate::cli::output::terminal::INDENT;
use crate::results::When;

/// The spaces between two columns.
const GAP: usize = 2;
/// However much else there is, a name may take this many columns before it gets a line to itself.
const LEAST_FOR_NAMES: usize = 16;

/// These are the widths of the widest texts that each of a list's columns has held.
#[derive(Default)]
pub struct Widest {
    pub time: usize,
    pub row: usize,
    pub name: usize,
    pub number: usize,
    pub unit: usize,
    pub noise: usize,
    pub error_bar: usize,
    pub share: usize,
    pub ratio: usize,
    /// All that follows a ratio's number.
    pub after_ratio: usize,
}

/// These are the places where a list's columns begin or end on one screen.
#[derive(Clone, Copy)]
pub struct Stops {
    /// Only intervals have a time.
    pub time_end: Option<usize>,
    pub row_start: usize,
    pub row_end: usize,
    pub name_start: usize,
    pub name_end: usize,
    pub number_end: usize,
    pub noise_end: usize,
    pub error_bar_end: usize,
    pub share_end: usize,
    /// If there is no room for ratios beside their events, they go under them.
    pub ratio_end: Option<usize>,
}

impl Widest {
    pub fn stops(&self, when: When, width: usize) -> Stops {
        let time_end = (when == When::Interval).then_some(self.time);
        let row_start = time_end.map_or(INDENT, |end| end + GAP);
        let row_width = self.row.min(width / 4);
        let name_start = row_start + after(GAP, row_width);

        let unit = after(1, self.unit);
        let noise = after(GAP, self.noise);
        let error_bar = after(GAP, self.error_bar);
        let share = after(GAP, self.share);
        let ratios = GAP + self.ratio + self.after_ratio;
        let others = name_start + GAP + self.number + unit + noise + error_bar + share;
        let has_room_for_ratios = others + self.name + ratios <= width;
        let number = if has_room_for_ratios {
            self.number
        } else {
            self.number.max(self.ratio)
        };
        let room_for_names = width.saturating_sub(others + number - self.number);

        let name_end = name_start + self.name.min(room_for_names.max(LEAST_FOR_NAMES));
        let number_end = name_end + GAP + number;
        let noise_end = number_end + unit + noise;
        let share_end = noise_end + error_bar + share;
        Stops {
            time_end,
            row_start,
            row_end: row_start + row_width,
            name_start,
            name_end,
            number_end,
            noise_end,
            error_bar_end: noise_end + error_bar,
            share_end,
            ratio_end: has_room_for_ratios.then_some(share_end + GAP + self.ratio),
        }
    }
}

/// The room that a column takes with the gap before it. An empty column takes none.
fn after(gap: usize, width: usize) -> usize {
    if width > 0 { gap + width } else { 0 }
}
