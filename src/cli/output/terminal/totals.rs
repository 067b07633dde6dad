//! What stands above and below a run's totals: what was counted, and how long it took.

use std::io;

use super::legend::{Legend, Mark};
use super::pen::{PLAIN, Pen, width_of};
use super::{INDENT, Look, amount, styles};
use crate::cli::wording;
use crate::results::{Gap, Sheet};
use crate::text::{Printable, counted};

/// Under `--table`, the longest run gets a bar of this many characters.
const LONGEST_BAR: f64 = 20.0;

pub fn write_heading(sheet: &Sheet, pen: &mut Pen) -> io::Result<()> {
    let layout = &sheet.layout;
    pen.end_line()?;
    pen.put(PLAIN, "Counts for")?;
    pen.skip(1);
    pen.hang_here();
    pen.prose(styles::HEADING, Printable(&layout.subject))?;
    if sheet.has_noise() {
        let runs = counted(sheet.runs as usize, "run", "runs");
        let mean = if sheet.runs > 1 { "mean of " } else { "" };
        pen.skip(1);
        match layout.view.runs_asked {
            Some(asked) if asked > sheet.runs => {
                pen.put(styles::CAUTION, format_args!("({mean}{runs}, not {asked})"))?;
            }
            _ => pen.put(PLAIN, format_args!("({mean}{runs})"))?,
        }
    }
    pen.end_line()?;
    if let Some(cover) = &sheet.cover {
        let runs = if sheet.runs > 1 { "runs" } else { "a run" };
        for &gap in &cover.gaps {
            let words = wording::cover::gap(gap, cover.end);
            pen.put(styles::CAUTION, "Partial:")?;
            pen.skip(1);
            pen.hang_here();
            pen.prose(styles::CAUTION, format_args!("{runs} {words}"))?;
            pen.end_line()?;
        }
    }
    pen.end_line()
}

/// Writes the times, and then the legend of all that is above.
pub fn write_ending(
    sheet: &Sheet,
    look: &Look,
    legend: &mut Legend,
    pen: &mut Pen,
) -> io::Result<()> {
    write_times(sheet, look, legend, pen)?;
    if legend.has_news() {
        pen.end_line()?;
    }
    legend.write(pen)
}

fn write_times(sheet: &Sheet, look: &Look, legend: &mut Legend, pen: &mut Pen) -> io::Result<()> {
    let view = sheet.layout.view;
    let punctuation = &look.punctuation;
    if view.table {
        write_runs(sheet, look, pen)?;
    }
    pen.end_line()?;
    pen.move_to(INDENT)?;
    pen.hang_here();
    pen.put(
        styles::COUNT,
        amount::time(sheet.clock.elapsed, punctuation),
    )?;
    pen.put(PLAIN, " elapsed")?;
    if view.repeats && sheet.runs > 1 {
        legend.add(Mark::Noise);
        pen.skip(1);
        pen.put(
            styles::FAINT,
            amount::noise(sheet.elapsed_noise, punctuation),
        )?;
    }
    if let Some(cover) = &sheet.cover
        && cover.gaps.contains(&Gap::Pauses)
    {
        let counting = amount::time(sheet.clock.counting, punctuation);
        pen.skip(3);
        pen.put(styles::CAUTION, format_args!("{counting} counted"))?;
    }
    if view.cpu_times
        && let (Some(user), Some(system)) = (sheet.clock.user, sheet.clock.system)
    {
        for (time, name) in [(user, "user"), (system, "sys")] {
            let time = amount::time(time, punctuation);
            pen.skip(3);
            pen.put(PLAIN, format_args!("{time} {name}"))?;
        }
        if let Some(cover) = &sheet.cover
            && !cover.matches_cpu_times()
        {
            pen.skip(1);
            pen.put(
                styles::FAINT,
                "(CPU times are not of the same span as the counts)",
            )?;
        }
    }
    pen.end_line()
}

/// Lists each repeat's wall time, with its distance from the mean and a bar.
fn write_runs(sheet: &Sheet, look: &Look, pen: &mut Pen) -> io::Result<()> {
    let time = |time| amount::time(time, &look.punctuation);
    let widths = sheet.listed_runs().map(|run| width_of(time(run.elapsed)));
    let widest = widths.max().unwrap_or(0).max("999.99 ms".len());
    let elapsed_end = INDENT + width_of(format_args!("run {}", sheet.runs)) + 2 + widest;
    pen.end_line()?;
    for (index, run) in sheet.listed_runs().enumerate() {
        let sign = if run.is_below_mean { '-' } else { '+' };
        let distance = time(run.distance_from_mean);
        let bar = (LONGEST_BAR * run.share_of_longest).ceil() as usize;
        pen.move_to(INDENT)?;
        pen.put(styles::NAME, format_args!("run {}", index + 1))?;
        pen.put_right(elapsed_end, PLAIN, time(run.elapsed))?;
        let distance_end = elapsed_end + 3 + widest;
        pen.put_right(
            distance_end,
            styles::FAINT,
            format_args!("{sign}{distance}"),
        )?;
        pen.skip(2);
        pen.put(PLAIN, format_args!("{:█<bar$}", ""))?;
        pen.end_line()?;
    }
    Ok(())
}
