//! Paints a scene: the frame with its titles and keys, and the parts inside it.

mod columns;
mod help;
mod numbers;
mod sparkline;
mod table;

use std::time::Duration;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Color, Stylize};
use ratatui::text::{Line, Text};
use ratatui::widgets::{Block, BorderType, Padding, Paragraph, Widget, Wrap};

use super::lineup::SortKey;
use super::scene::{Page, Scene};
use crate::results::dashboard::Dashboard;
use crate::text::{Printable, counted};
use crate::time::Nanos;
use columns::shortened;

/// Below this size a number would be cut short, and so be another number.
const FEWEST_COLUMNS: u16 = 56;
const FEWEST_LINES: u16 = 6;
/// The most lines of a command's output that are shown.
const OUTPUT_LINES: u16 = 5;
/// A box's top and bottom edges.
const EDGES: u16 = 2;

/// `output` is the last lines that the command has written. The scene's scrolls are kept in range.
pub fn paint(scene: &mut Scene, dashboard: &Dashboard, output: &[String], buffer: &mut Buffer) {
    let area = buffer.area;
    if area.width < FEWEST_COLUMNS || area.height < FEWEST_LINES {
        let plea = format!(
            "watch needs {FEWEST_COLUMNS} columns and {FEWEST_LINES} lines. It is still counting; q quits."
        );
        Paragraph::new(plea)
            .wrap(Wrap { trim: true })
            .render(area, buffer);
        return;
    }
    let paused = scene.paused.clone();
    let (dashboard, output) = match &paused {
        Some(snapshot) => (&snapshot.dashboard, &snapshot.output[..]),
        None => (dashboard, output),
    };
    if scene.page == Page::Help {
        return paint_help(scene, dashboard, area, buffer);
    }

    // The output gets at most a third of the screen.
    let room = (area.height / 3).saturating_sub(EDGES).min(OUTPUT_LINES);
    let output = &output[output.len().saturating_sub(room.into())..];
    let output_height = if output.is_empty() { 0 } else { room + EDGES };
    let above = Rect {
        height: area.height - output_height,
        ..area
    };
    let below = Rect::new(area.x, above.bottom(), area.width, output_height);
    paint_table(scene, dashboard, above, buffer);
    if !output.is_empty() {
        let title = Line::from_iter([" output ".bold(), "(printed in full on leaving) ".dim()]);
        let text = Text::from_iter(output.iter().map(String::as_str));
        Paragraph::new(text)
            .block(rounded_box().title(title))
            .render(below, buffer);
    }
}

fn paint_table(scene: &mut Scene, dashboard: &Dashboard, area: Rect, buffer: &mut Buffer) {
    let lines = scene.lineup.lines(dashboard, &scene.captions);
    let mut inside = rounded_box().inner(area);
    if let Some(warning) = warning(scene, inside.width) {
        warning.render(take_last_line(&mut inside), buffer);
    }
    // The first line is for the headings, and the last for a legend if any line needs one.
    let mut scroll = scene.table_scroll;
    let room = usize::from(inside.height) - 1;
    let legend = help::legend(scroll.in_view(&lines, room));
    if legend.width() > 0 {
        legend.render(take_last_line(&mut inside), buffer);
    }
    scroll.fit(lines.len(), usize::from(inside.height) - 1);

    table::draw(scene, dashboard, &lines[scroll.first..], inside, buffer);
    frame(scene, dashboard, scroll.position(lines.len()), area).render(area, buffer);
    scene.table_scroll = scroll;
}

fn paint_help(scene: &mut Scene, dashboard: &Dashboard, area: Rect, buffer: &mut Buffer) {
    let inside = rounded_box().inner(area);
    let mut lines = help::page(scene, inside.width.into());
    scene.help_scroll.fit(lines.len(), inside.height.into());
    let position = scene.help_scroll.position(lines.len());
    Text::from(lines.split_off(scene.help_scroll.first)).render(inside, buffer);
    frame(scene, dashboard, position, area).render(area, buffer);
}

fn take_last_line(area: &mut Rect) -> Rect {
    area.height -= 1;
    Rect::new(area.x, area.bottom(), area.width, 1)
}

fn rounded_box() -> Block<'static> {
    Block::bordered()
        .border_type(BorderType::Rounded)
        .border_style(Color::DarkGray)
        .title_style(Color::Reset)
        .padding(Padding::horizontal(1))
}

/// The box around a page. `position` says which of the page's lines are in view, if not all are.
fn frame(
    scene: &Scene,
    dashboard: &Dashboard,
    position: Option<String>,
    area: Rect,
) -> Block<'static> {
    let width = usize::from(area.width - EDGES);
    let status = status(scene, dashboard, width / 2);
    let name = " pmuctl watch ";
    let room = width.saturating_sub(status.width() + name.len() + 2);
    let subject = shortened(&scene.subject, room as u16);
    let title = Line::from_iter([name.bold(), subject.cyan(), " ".into()]);

    let position = Line::from(position.map_or(String::new(), |text| format!(" {text} ")));
    let keys = help::keys(scene, width.saturating_sub(position.width()));
    rounded_box()
        .title_top(title)
        .title_top(status.right_aligned())
        .title_bottom(keys)
        .title_bottom(position.right_aligned())
}

/// Says what the rows are sorted by, how often the numbers change, and how long they cover.
fn status(scene: &Scene, dashboard: &Dashboard, room: usize) -> Line<'static> {
    let seconds = Duration::from(dashboard.elapsed).as_secs();
    let clock = format!(
        "{}:{:02}:{:02}",
        seconds / 3600,
        seconds / 60 % 60,
        seconds % 60
    );
    let mut status = Line::default();
    if scene.paused.is_some() {
        status.push_span(format!(" paused at {clock} ").bold().reversed());
    } else {
        status.push_span(format!(" every {}  {clock} ", duration(scene.period)));
    }

    let lineup = &scene.lineup;
    let is_ranked = !matches!(lineup.sort_key, SortKey::Natural | SortKey::Name);
    if lineup.has_rows
        && is_ranked
        && let Some(place) = lineup.ranking_place(&scene.captions)
    {
        let room = room.saturating_sub(status.width() + " by  ".len()).max(8);
        let name = shortened(&scene.captions[place].name, room as u16);
        status.spans.insert(0, format!(" by {name} ").yellow());
    }
    status
}

/// The latest warning, as far as it fits. The help page has them all in full.
fn warning(scene: &Scene, width: u16) -> Option<Line<'static>> {
    let warnings = scene.warnings();
    let latest = Printable(warnings.last()?).to_string();
    let lead = format!(
        "{} (see ?): ",
        counted(warnings.len(), "warning", "warnings")
    );
    let room = usize::from(width).saturating_sub(lead.len() + 1).max(1);
    let parts = textwrap::wrap(&latest, room);
    let more = if parts.len() > 1 { "…" } else { "" };
    let text = format!("{}{more}", parts.first()?);
    Some(Line::from_iter([lead.yellow().bold(), text.yellow()]))
}

/// `250ms`, `1s` or `1m 20s`. Beyond ten seconds, their fractions are left out.
fn duration(time: Nanos) -> String {
    let mut time = Duration::from(time);
    if time.as_secs() >= 10 {
        time = Duration::from_secs(time.as_secs());
    } else if time.as_secs() > 0 && time.subsec_millis() > 0 {
        return format!("{}s", time.as_millis() as f64 / 1000.0);
    }
    humantime::format_duration(time).to_string()
}
