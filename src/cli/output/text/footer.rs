//! The times that end text output.

use std::io::{self, Write};

use super::VALUE_WIDTH;
use crate::cli::output::Out;
use crate::cli::output::numbers::{self, Digits, Punctuation};
use crate::results::{Gap, Sheet};
use crate::time::Nanos;

/// Under `--table`, the longest run gets a bar of this many characters.
const LONGEST_BAR: f64 = 8.0;

pub(super) fn write(sheet: &Sheet, marks: &Punctuation, out: &mut Out) -> io::Result<()> {
    let view = sheet.layout.view;
    if view.table {
        table(sheet, marks, out)?;
    }
    let elapsed = seconds(sheet.clock.elapsed, marks);
    write!(out, "{elapsed:>VALUE_WIDTH$} ")?;
    if view.repeats && sheet.runs > 1 {
        let error = seconds(sheet.elapsed_error, marks);
        let noise = marks.apply(&numbers::fixed(sheet.elapsed_noise, 2));
        write!(out, "+- {error} seconds time elapsed  ( +-{noise:>6}% )")?;
        return end_elapsed(sheet, marks, out);
    }
    write!(out, "seconds time elapsed")?;
    end_elapsed(sheet, marks, out)?;
    if view.cpu_times
        && let (Some(user), Some(system)) = (sheet.clock.user, sheet.clock.system)
    {
        let remark = match &sheet.cover {
            Some(cover) if !cover.matches_cpu_times() => "  # not the same span as the counts",
            _ => "",
        };
        writeln!(
            out,
            "{:>VALUE_WIDTH$} seconds user{remark}",
            seconds(user, marks)
        )?;
        writeln!(
            out,
            "{:>VALUE_WIDTH$} seconds sys{remark}",
            seconds(system, marks)
        )?;
        writeln!(out, "\n")?;
    }
    Ok(())
}

/// Ends the line of the elapsed time, which goes on while counting is paused.
fn end_elapsed(sheet: &Sheet, marks: &Punctuation, out: &mut Out) -> io::Result<()> {
    if let Some(cover) = &sheet.cover
        && cover.gaps.contains(&Gap::Pauses)
    {
        let counting = seconds(sheet.clock.counting, marks);
        write!(out, "  # counting was on for {counting}")?;
    }
    writeln!(out, "\n")
}

/// Lists each repeat's wall time, with its distance from the mean and a bar.
fn table(sheet: &Sheet, marks: &Punctuation, out: &mut Out) -> io::Result<()> {
    writeln!(out, "{:10}# Table of individual measurements:", "")?;
    for run in sheet.listed_runs() {
        let elapsed = seconds(run.elapsed, marks);
        let sign = if run.is_below_mean { '-' } else { '+' };
        let distance = seconds(run.distance_from_mean, marks);
        let bar = (LONGEST_BAR * run.share_of_longest).ceil() as usize;
        write!(out, "{elapsed:>VALUE_WIDTH$} ({sign}{distance}) ")?;
        writeln!(out, "{:#<bar$}", "")?;
    }
    writeln!(out, "\n{:10}# Final result:", "")
}

fn seconds(time: Nanos, marks: &Punctuation) -> Digits {
    marks.apply(&numbers::seconds(time))
}
