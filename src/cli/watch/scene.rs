//! All that is on the screen, and what each key does to it.

use std::sync::Arc;

use super::captions::{Caption, captions};
use super::keys::{ESCAPE, Key};
use super::lineup::Lineup;
use crate::cli::output::Stream;
use crate::cli::output::terminal::Look;
use crate::results::dashboard::{Dashboard, Quantity};
use crate::results::{Layout, Note};
use crate::text::Printable;
use crate::time::Nanos;

/// A scene is the state of the screen, apart from the numbers that come in as the count goes on.
pub struct Scene {
    /// What is being counted, escaped.
    pub subject: String,
    /// The heading over the rows' labels, if there are rows.
    pub row_heading: Option<&'static str>,
    pub period: Nanos,
    /// How numbers are written in the user's locale.
    pub look: Look,
    pub has_command: bool,
    pub captions: Vec<Caption>,
    pub notes: Vec<Note>,
    pub lineup: Lineup,
    pub page: Page,
    pub table_scroll: Scroll,
    pub help_scroll: Scroll,
    /// What was on the screen when it was paused. Counting goes on behind it.
    pub paused: Option<Arc<Snapshot>>,
}

/// A page is one of the things that can fill the screen.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Page {
    Table,
    Help,
}

/// A snapshot is a copy of all that changes from one interval to the next.
pub struct Snapshot {
    pub dashboard: Dashboard,
    /// The last lines of the command's output.
    pub output: Vec<String>,
}

/// A scroll is the part of some lines that is in view.
#[derive(Debug, Clone, Copy, Default)]
pub struct Scroll {
    pub first: usize,
    /// How many lines were in view when they were last drawn.
    height: usize,
}

impl Scroll {
    /// Keeps the view within `lines` lines, of which `height` fit.
    pub fn fit(&mut self, lines: usize, height: usize) {
        self.height = height;
        self.first = self.first.min(lines.saturating_sub(height));
    }

    /// The lines that would be in view if `height` of them fitted.
    pub fn in_view<T>(mut self, lines: &[T], height: usize) -> &[T] {
        self.fit(lines.len(), height);
        &lines[self.first..lines.len().min(self.first + height)]
    }

    /// Says which of `lines` lines are in view, unless all are.
    pub fn position(self, lines: usize) -> Option<String> {
        if lines <= self.height {
            return None;
        }
        Some(format!(
            "{}-{}/{lines}",
            self.first + 1,
            self.first + self.height
        ))
    }

    fn press(&mut self, key: Key) {
        self.first = match key {
            Key::Up | Key::Plain(b'k') => self.first.saturating_sub(1),
            Key::Down | Key::Plain(b'j') => self.first.saturating_add(1),
            Key::PageUp => self.first.saturating_sub(self.height),
            Key::PageDown => self.first.saturating_add(self.height),
            Key::Home | Key::Plain(b'g') => 0,
            Key::End | Key::Plain(b'G') => usize::MAX,
            _ => self.first,
        };
    }
}

/// A wish is what a key asks for that the scene cannot do by itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Wish {
    Quit,
    Pause,
    Repaint,
}

const CONTROL_L: u8 = 0x0c;

impl Scene {
    pub fn new(layout: &Layout, period: Nanos, notes: Vec<Note>) -> Self {
        Self {
            subject: Printable(&layout.subject).to_string(),
            row_heading: layout.aggregation.key(),
            period,
            look: Look::new(&Stream::Nowhere, false, false),
            has_command: false,
            captions: captions(layout),
            notes,
            lineup: Lineup::new(layout),
            page: Page::Table,
            table_scroll: Scroll::default(),
            help_scroll: Scroll::default(),
            paused: None,
        }
    }

    /// What a dashboard must follow, so that its gauges are in the order of the captions.
    pub fn quantities(&self) -> Vec<Quantity> {
        self.captions
            .iter()
            .map(|caption| caption.quantity.clone())
            .collect()
    }

    pub fn warn(&mut self, text: String) {
        let warning = Note::Warning(text);
        if !self.notes.contains(&warning) {
            self.notes.push(warning);
        }
    }

    pub fn press(&mut self, key: Key) -> Option<Wish> {
        match (self.page, key) {
            (_, Key::Plain(CONTROL_L)) => return Some(Wish::Repaint),
            // As in a pager, q leaves the help. It must not end someone's command from there.
            (Page::Help, Key::Plain(b'?' | b'h' | b'q' | b'Q' | ESCAPE)) => self.page = Page::Table,
            (Page::Help, _) => self.help_scroll.press(key),
            (Page::Table, Key::Plain(b'?' | b'h')) => self.page = Page::Help,
            (Page::Table, Key::Plain(b'q' | b'Q')) => return Some(Wish::Quit),
            (Page::Table, Key::Plain(b'p' | b' ')) => match self.paused {
                Some(_) => self.paused = None,
                None => return Some(Wish::Pause),
            },
            (Page::Table, _) => self.press_in_table(key),
        }
        None
    }

    fn press_in_table(&mut self, key: Key) {
        let can_hide_events = self.can_hide_events();
        let lineup = &mut self.lineup;
        match key {
            Key::Plain(b's') => lineup.sort_by_next_key(),
            Key::Plain(b'r') => lineup.is_reversed = !lineup.is_reversed,
            Key::Left | Key::Right if lineup.has_rows => {
                lineup.move_focus(&self.captions, key == Key::Right);
            }
            Key::Plain(b'e') if can_hide_events => {
                lineup.shows_events = !lineup.shows_events;
                lineup.focus = None;
            }
            _ => return self.table_scroll.press(key),
        }
        // The lines are now others, and the first of them matter most.
        self.table_scroll.first = 0;
    }

    /// Whether there are both events and metrics.
    pub fn can_hide_events(&self) -> bool {
        let events = self.captions.iter().filter(|caption| caption.is_event());
        (1..self.captions.len()).contains(&events.count())
    }

    pub fn warnings(&self) -> Vec<&str> {
        let mut warnings = Vec::new();
        for note in &self.notes {
            if let Note::Warning(text) = note {
                warnings.push(text.as_str());
            }
        }
        warnings
    }
}
