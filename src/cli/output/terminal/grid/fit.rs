//! Fits a grid's columns to a width, giving up as little as it can.

use super::GAP;
use super::columns::GridColumn;
use crate::cli::output::terminal::amount::Precision;
use crate::cli::output::terminal::pen::width_of;

/// A density is one of the steps by which a grid gives up detail until it fits.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Density {
    /// It has every digit, whole names and error bars.
    Full,
    /// Its numbers and the usual events' names are short.
    Short,
    /// It has no error bars either, though estimates are still marked.
    Bare,
}

impl Density {
    pub fn precision(self) -> Precision {
        match self {
            Self::Full => Precision::Full,
            Self::Short | Self::Bare => Precision::Short,
        }
    }
}

/// This says how soon a column is left out for want of room.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd)]
pub enum Importance {
    /// It came unasked, and says little more than its event's count does.
    Rate,
    /// It came unasked, and sets one event against another.
    Ratio,
    /// It came unasked, and is the ratio that people look at first.
    Ipc,
    AskedFor,
}

/// Gives each column its band and its width, and returns the density at which they fit `room`.
///
/// What was asked for is never left out. If it cannot fit, it is dealt into several bands.
pub fn fit(columns: &mut [GridColumn], room: usize) -> Density {
    let (density, least) = choose(columns, room);
    let mut band = 0;
    let mut taken = 0;
    for column in columns.iter_mut() {
        column.band = None;
        column.width = column.least_width(density);
        if column.importance < least {
            continue;
        }
        if taken > 0 && taken + GAP + column.width > room {
            band += 1;
            taken = 0;
        }
        column.band = Some(band);
        taken += GAP + column.width;
    }
    if band == 0 {
        let spare = add_ratios(columns, room.saturating_sub(taken));
        unfold_headings(columns, density, spare);
    }
    density
}

/// The density, and the least importance of the columns that are sure of a place.
fn choose(columns: &[GridColumn], room: usize) -> (Density, Importance) {
    for (density, least) in [
        (Density::Full, Importance::Rate),
        (Density::Full, Importance::Ratio),
        (Density::Short, Importance::Ratio),
        (Density::Bare, Importance::AskedFor),
    ] {
        let kept = columns.iter().filter(|column| column.importance >= least);
        let widths = kept.map(|column| GAP + column.least_width(density));
        if widths.sum::<usize>() <= room {
            return (density, least);
        }
    }
    (Density::Bare, Importance::Ratio)
}

/// Brings back the ratios that were left out, as far as they fit, and returns the room that is left.
fn add_ratios(columns: &mut [GridColumn], mut spare: usize) -> usize {
    for importance in [Importance::Ipc, Importance::Ratio] {
        for column in columns.iter_mut() {
            let is_left_out = column.importance == importance && column.band.is_none();
            if is_left_out && GAP + column.width <= spare {
                column.band = Some(0);
                spare -= GAP + column.width;
            }
        }
    }
    spare
}

/// Puts every heading on one line if there is room for that.
fn unfold_headings(columns: &mut [GridColumn], density: Density, spare: usize) {
    let unfolded = |column: &GridColumn| width_of(column.heading(density)).max(column.width);
    let shown = columns.iter().filter(|column| column.band.is_some());
    let needed: usize = shown.map(|column| unfolded(column) - column.width).sum();
    if needed <= spare {
        for column in columns {
            column.width = unfolded(column);
        }
    }
}
