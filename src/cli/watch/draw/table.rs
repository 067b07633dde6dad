//! The table: a line for each gauge.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;

use super::columns::{Spacing, Wants, cells_for, shortened};
use super::numbers;
use super::sparkline;
use crate::cli::output::terminal::legend::Mark;
use crate::cli::watch::captions::Caption;
use crate::cli::watch::lineup::{SortKey, TableLine};
use crate::cli::watch::scene::Scene;
use crate::results::dashboard::{Dashboard, Gauge, Indication, Panel};
use crate::text::Printable;

/// A gauge never gets more lines than this, however much room there is.
const TALLEST_GAUGE: usize = 5;

/// Draws the headings, and below them as many of `lines` as fit.
pub fn draw(
    scene: &Scene,
    dashboard: &Dashboard,
    lines: &[TableLine],
    area: Rect,
    buffer: &mut Buffer,
) {
    let mut painter = Painter {
        scene,
        columns: Spacing::fit(area, &wants(scene, dashboard)),
        right: area.right(),
        y: area.y,
        gauge_height: gauge_height(scene, lines, area.height - 1),
        buffer,
    };
    painter.headings();
    let mut labelled: Option<&Panel> = None;
    for &line in lines {
        painter.y += match line {
            TableLine::Gauge { .. } => painter.gauge_height,
            TableLine::Excused(_) => 1,
        };
        if painter.y >= area.bottom() {
            break;
        }
        match line {
            TableLine::Gauge {
                panel,
                caption,
                gauge,
            } => {
                if !labelled.is_some_and(|last| std::ptr::eq(last, panel)) {
                    painter.label(panel);
                    labelled = Some(panel);
                }
                painter.gauge(panel, caption, gauge);
            }
            TableLine::Excused(caption) => painter.excuse(caption),
        }
    }
}

/// Sparklines grow into the room that a short table leaves. Those of tasks do not, since tasks
/// come and go, and the table would keep changing its shape.
fn gauge_height(scene: &Scene, lines: &[TableLine], room: u16) -> u16 {
    if scene.lineup.has_tasks {
        return 1;
    }
    let excused = lines
        .iter()
        .filter(|line| matches!(line, TableLine::Excused(_)))
        .count();
    let gauges = (lines.len() - excused).max(1);
    (usize::from(room).saturating_sub(excused) / gauges).clamp(1, TALLEST_GAUGE) as u16
}

/// These do not depend on the lines in view, so that the columns stay put as the table scrolls.
fn wants(scene: &Scene, dashboard: &Dashboard) -> Wants {
    let mut wants = Wants::default();
    if let Some(heading) = scene.row_heading {
        wants.label = cells_for(heading) + 1;
    }
    for panel in &dashboard.panels {
        if scene.row_heading.is_some() {
            wants.label = wants.label.max(cells_for(&label(panel)));
        }
        wants.has_error_bars |= panel.gauges.iter().any(|gauge| gauge.doubts().is_estimate);
    }
    wants.name = cells_for("name▲");
    for (place, caption) in scene.captions.iter().enumerate() {
        let lineup = &scene.lineup;
        if lineup.shows(caption) && lineup.focus.is_none_or(|focus| focus == place) {
            wants.name = wants.name.max(cells_for(&name(scene, caption)));
            wants.unit = wants.unit.max(cells_for(&caption.unit));
        }
    }
    wants
}

fn label(panel: &Panel) -> String {
    Printable(&panel.row.label).to_string()
}

/// The top-down tree is indented for as long as its lines are in its order.
fn name(scene: &Scene, caption: &Caption) -> String {
    let lineup = &scene.lineup;
    let is_sorted = lineup.sort_key != SortKey::Natural || lineup.is_reversed;
    let is_tree = lineup.focus.is_none() && (lineup.has_rows || !is_sorted);
    let depth = if is_tree {
        caption.depth.unwrap_or(0)
    } else {
        0
    };
    let mut name = " ".repeat(depth.into()) + &caption.name;
    if caption.assumes_latency {
        name += Mark::AssumedLatency.sign();
    }
    name
}

/// A painter draws on one line of the table at a time.
struct Painter<'a> {
    scene: &'a Scene,
    columns: Spacing,
    right: u16,
    y: u16,
    /// How many lines each gauge has. Its text is in the last, from which its sparkline rises.
    gauge_height: u16,
    buffer: &'a mut Buffer,
}

impl Painter<'_> {
    fn put<'t>(&mut self, column: Rect, text: impl Into<Line<'t>>) {
        let place = Rect {
            y: self.y,
            ..column
        };
        text.into().render(place, self.buffer);
    }

    fn put_name(&mut self, column: Rect, name: &str, style: Style) {
        self.put(column, Span::styled(shortened(name, column.width), style));
    }

    fn headings(&mut self) {
        if let Some(heading) = self.scene.row_heading {
            self.put(self.columns.label, self.heading(heading, SortKey::Name));
            self.put(self.columns.name, "name".bold());
        } else {
            self.put(self.columns.name, self.heading("name", SortKey::Name));
        }
        for (column, text, key) in [
            (self.columns.now, "now", SortKey::Now),
            (self.columns.mean, "mean", SortKey::Mean),
            (self.columns.peak, "peak", SortKey::Peak),
        ] {
            self.put(column, self.heading(text, key).right_aligned());
        }
        let span = super::duration(self.scene.period * self.sparkline_width() as u64);
        let heading = Line::from(format!("last {span}").bold()).right_aligned();
        if heading.width() <= self.sparkline_width() {
            self.put(self.columns.sparkline, heading);
        }
    }

    /// A heading, with an arrow if the table is sorted by its column.
    fn heading(&self, text: &str, key: SortKey) -> Line<'static> {
        let lineup = &self.scene.lineup;
        if lineup.sort_key != key {
            return text.to_owned().bold().into();
        }
        let is_rising = lineup.is_reversed != (key == SortKey::Name);
        let arrow = if is_rising { '▲' } else { '▼' };
        format!("{arrow}{text}").bold().yellow().into()
    }

    fn sparkline_width(&self) -> usize {
        usize::from(self.columns.sparkline.width).min(Gauge::REMEMBERED_INTERVALS)
    }

    fn label(&mut self, panel: &Panel) {
        if self.scene.row_heading.is_some() {
            self.put_name(self.columns.label, &label(panel), Style::new().bold());
        }
    }

    fn gauge(&mut self, panel: &Panel, caption: &Caption, gauge: &Gauge) {
        let name = name(self.scene, caption);
        self.put_name(self.columns.name, &name, Color::Cyan.into());
        if panel.has_ended() {
            self.put(self.columns.now, Line::from("ended".dim()).right_aligned());
        } else {
            self.put(self.columns.now, number(gauge.now(), self.scene).bold());
            self.remark(gauge.now());
        }
        self.put(self.columns.mean, number(gauge.mean(), self.scene));
        self.put(self.columns.peak, number(gauge.peak(), self.scene));
        self.put_name(self.columns.unit, &caption.unit, Style::new().dim());

        // The shares of the top-down tree are to be compared with each other.
        let whole = if caption.is_percentage { 100.0 } else { 1.0 };
        let top = caption.depth.and(Some(whole));
        // Tall sparklines can spare a line to keep them apart.
        let height = match self.gauge_height {
            height @ ..=2 => height,
            height => height - 1,
        };
        let area = Rect {
            y: self.y + 1 - height,
            height,
            ..self.columns.sparkline
        };
        sparkline::draw(gauge, top, area, self.buffer);
    }

    fn remark(&mut self, now: Indication) {
        let Indication::Known(magnitude) = now else {
            return;
        };
        let mark = if magnitude.is_past_threshold {
            Mark::PastThreshold.sign()
        } else {
            " "
        };
        let mut remark = Line::from(mark.red().bold());
        if self.columns.remark.width > 1 {
            remark.push_span(numbers::error_bar(magnitude, &self.scene.look).dim());
        }
        self.put(self.columns.remark, remark);
    }

    fn excuse(&mut self, caption: &Caption) {
        let name = name(self.scene, caption);
        self.put_name(self.columns.name, &name, Style::new().dim());
        let x = self.columns.now.x + 2;
        let rest = Rect::new(x, self.y, self.right.saturating_sub(x), 1);
        self.put(rest, caption.excuse.as_deref().unwrap_or_default().dim());
    }
}

fn number(indication: Indication, scene: &Scene) -> Line<'static> {
    let colour = match indication {
        Indication::Known(magnitude) if magnitude.doubts.is_part => Color::Magenta,
        Indication::Known(magnitude) if magnitude.doubts.is_estimate => Color::Yellow,
        Indication::Unknown => Color::Magenta,
        Indication::Known(_) | Indication::Absent | Indication::Undefined => Color::Reset,
    };
    Line::from(Span::styled(
        numbers::marked(indication, &scene.look),
        colour,
    ))
    .right_aligned()
}
