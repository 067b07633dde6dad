//! A gauge's recent intervals as bars, whose shapes say how far each can be trusted.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Color;

use super::numbers::UNDEFINED;
use crate::cli::output::terminal::legend::Mark;
use crate::results::dashboard::{Doubts, Gauge, Indication, Magnitude};

const EXACT_BARS: &[char] = &['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
pub const ESTIMATED_BARS: &[char] = &['⣀', '⣤', '⣶', '⣿'];
pub const PARTIAL_BARS: &[char] = &['⡀', '⡄', '⡆', '⡇'];

/// Fills `area`, with the latest interval at the right. The bars go from 0 to `top`, or to the
/// highest of them.
pub fn draw(gauge: &Gauge, top: Option<f64>, area: Rect, buffer: &mut Buffer) {
    let recent: Vec<Indication> = gauge.recent().take(area.width.into()).collect();
    let mut bottom: f64 = 0.0;
    let mut top = top.unwrap_or(0.0);
    for value in recent.iter().filter_map(|indication| indication.value()) {
        bottom = bottom.min(value);
        top = top.max(value);
    }
    let range = (top - bottom).max(f64::MIN_POSITIVE);

    for (indication, column) in recent.into_iter().zip(area.columns().rev()) {
        let foot = (column.x, column.bottom() - 1);
        match indication {
            Indication::Known(Magnitude { value, doubts, .. }) => {
                draw_bar((value - bottom) / range, doubts, column, buffer);
            }
            Indication::Undefined => {
                buffer[foot].set_symbol(UNDEFINED).set_fg(Color::DarkGray);
            }
            Indication::Unknown => {
                buffer[foot]
                    .set_symbol(Mark::Unknown.sign())
                    .set_fg(Color::Magenta);
            }
            Indication::Absent => {}
        }
    }
}

/// Draws a bar that takes this share of a column. Only 0 gets the lowest.
fn draw_bar(share: f64, doubts: Doubts, column: Rect, buffer: &mut Buffer) {
    let bars = if doubts.is_part {
        PARTIAL_BARS
    } else if doubts.is_estimate {
        ESTIMATED_BARS
    } else {
        EXACT_BARS
    };
    let mut most_steps = bars.len() * usize::from(column.height);
    // Solid bars stop short of the top, or they would merge with those of the line above.
    if bars == EXACT_BARS {
        most_steps -= 1;
    }
    let mut steps = 1 + (share * (most_steps - 1) as f64).ceil() as usize;
    for cell in column.rows().rev() {
        let here = steps.min(bars.len());
        if here == 0 {
            break;
        }
        buffer[cell.as_position()]
            .set_char(bars[here - 1])
            .set_fg(colour(share));
        steps -= here;
    }
}

/// High is not bad, so the colours only grow brighter.
fn colour(share: f64) -> Color {
    match share {
        ..=0.0 => Color::DarkGray,
        ..0.4 => Color::Blue,
        ..0.8 => Color::Cyan,
        _ => Color::Green,
    }
}
