//! Feeds intervals and keys to a scene, and reads its screen.

use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::SECOND;
use crate::cli::watch::draw;
use crate::cli::watch::keys::Decoder;
use crate::cli::watch::scene::Scene;
use crate::results::dashboard::Recorder;
use crate::results::reading::Tally;
use crate::results::{Frame, Layout, Row, RowTask, Rows};
use crate::sys::Pid;
use crate::time::Nanos;

/// A viewer is a live view with no terminal.
pub struct Viewer {
    pub scene: Scene,
    pub recorder: Recorder,
    layout: Arc<Layout>,
}

impl Viewer {
    pub fn new(layout: Layout) -> Self {
        let layout = Arc::new(layout);
        let scene = Scene::new(&layout, SECOND, Vec::new());
        Self {
            recorder: Recorder::new(&layout, scene.quantities(), SECOND),
            scene,
            layout,
        }
    }

    fn add_frame(&mut self, mut frame: Frame, length: Nanos) {
        frame.clock.counting = length;
        frame.clock.elapsed = self.recorder.dashboard.elapsed + length;
        self.recorder.add(&frame);
    }

    pub fn add_lasting(&mut self, cells: &[Tally], length: Nanos) {
        let mut frame = Frame::new(&self.layout);
        frame.cells.copy_from_slice(cells);
        self.add_frame(frame, length);
    }

    pub fn add(&mut self, cells: &[Tally]) {
        self.add_lasting(cells, SECOND);
    }

    /// Each task is its name, its id and its one tally.
    pub fn add_tasks(&mut self, tasks: &[(&str, Pid, Tally)]) {
        let mut rows = Rows::new();
        for &(name, id, _) in tasks {
            rows.push(Row::of_task(RowTask {
                id,
                name: name.to_owned(),
                parent: None,
                was_running: false,
            }));
        }
        let cells = tasks.iter().map(|&(_, _, tally)| tally).collect();
        self.add_frame(Frame::with_rows(Arc::new(rows), cells), SECOND);
    }

    pub fn press(&mut self, keys: &str) {
        for key in Decoder::default().decode(keys.as_bytes()) {
            self.scene.press(key);
        }
    }

    pub fn screen(&mut self, columns: u16, lines: u16) -> Vec<String> {
        let mut buffer = Buffer::empty(Rect::new(0, 0, columns, lines));
        let output = ["some output".to_owned()];
        let output = if self.scene.has_command {
            &output[..]
        } else {
            &[]
        };
        draw::paint(
            &mut self.scene,
            &self.recorder.dashboard,
            output,
            &mut buffer,
        );
        let rows = buffer.content.chunks(usize::from(columns).max(1));
        rows.map(|row| row.iter().map(|cell| cell.symbol()).collect())
            .collect()
    }

    /// The lines between the headings and the bottom edge, with single spaces between their words.
    pub fn table(&mut self, lines: u16) -> Vec<String> {
        let screen = self.screen(100, lines);
        let mut table = Vec::new();
        for line in &screen[2..screen.len() - 1] {
            let words: Vec<&str> = line.trim_matches('│').split_whitespace().collect();
            if !words.is_empty() {
                // The locale of whoever runs the tests may have a decimal comma.
                table.push(words.join(" ").replace(',', "."));
            }
        }
        table
    }

    /// The first word of each line of the table.
    pub fn order(&mut self) -> String {
        let table = self.table(7);
        let first_words = table.iter().map(|line| line.split(' ').next().unwrap());
        first_words.collect::<Vec<_>>().join(" ")
    }
}
