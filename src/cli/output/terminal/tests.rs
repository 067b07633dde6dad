//! Whatever a run holds and however narrow the terminal, every line fits and all text stays text.

use std::sync::Arc;

use proptest::prelude::*;
use unicode_width::UnicodeWidthStr;

use super::{Look, Terminal};
use crate::cli::output::Stream;
use crate::results::saved::tests::any_run;
use crate::results::saved::{FrameKind, SavedRun};
use crate::results::{Aggregation, Sheet, When};

/// All the intervals of a run, and then its totals.
fn screens(run: &SavedRun, is_wide: bool, width: usize) -> String {
    let look = Look::new(&Stream::Nowhere, true, false);
    let mut out = Vec::new();
    let mut pen = look.pen(&mut out);
    pen.width = width;
    let mut terminal = Terminal::new(&run.layout, look, is_wide);
    let mut sheet = Sheet::new(Arc::new(run.layout.clone()));
    for frame in run.frames(FrameKind::Interval) {
        sheet.fill(frame, When::Interval);
        terminal.draw(&sheet, &mut pen).unwrap();
    }
    sheet.fill_runs(&run.runs());
    terminal.draw(&sheet, &mut pen).unwrap();
    String::from_utf8(out).unwrap()
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn every_line_fits_and_holds_no_control_character(
        mut run in any_run(),
        name in "[a-z漢 _.\u{1b}\n`]{0,100}",
        scale in prop::sample::select(&[1.0, 1e-6, -3.5, 1e-300, 1e300][..]),
        depth in prop::option::of(0..40u8),
        is_wide: bool,
        width in 20..170usize,
    ) {
        let layout = &mut run.layout;
        layout.aggregation = Aggregation::Core;
        layout.view.table = true;
        layout.subject.clone_from(&name);
        layout.rows[0].label.clone_from(&name);
        layout.columns[1].name.clone_from(&name);
        layout.columns[0].unit.clone_from(&name);
        layout.columns[0].scale = scale;
        layout.metrics[0].name.clone_from(&name);
        layout.metrics[0].scale = scale;
        layout.metrics[0].depth = depth;
        layout.metrics[1].unit = name;
        for line in screens(&run, is_wide, width).lines() {
            prop_assert!(line.width() <= width, "{line}");
            prop_assert!(!line.contains(char::is_control), "{line:?}");
        }
    }
}
