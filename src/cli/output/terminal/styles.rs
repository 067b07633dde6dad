//! What each colour means. Whatever has one also has a mark or a word that says the same.

use anstyle::{AnsiColor, Style};

pub use crate::cli::terminal::{FAINT, HEADING, NAME};

pub const COUNT: Style = Style::new().bold();
pub const METRIC: Style = AnsiColor::Green.on_default();
/// This is for estimates, parts and warnings.
pub const CAUTION: Style = AnsiColor::Yellow.on_default();
/// This is for a bottleneck, and for a metric that is past its threshold.
pub const ALARM: Style = AnsiColor::Red.on_default().bold();
