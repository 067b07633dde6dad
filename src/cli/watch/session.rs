//! Joins the read loop to the screen.

use std::io;
use std::ops::ControlFlow;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;

use super::console::Console;
use super::draw;
use super::scene::{Scene, Snapshot, Wish};
use super::transcript::Transcript;
use crate::cli::wording::Troubled;
use crate::measure::counters::Trouble;
use crate::process::Observer;
use crate::results::dashboard::Recorder;
use crate::results::{Frame, Layout};
use crate::time::Nanos;

/// Intervals that come faster than the eye can follow are recorded, and drawn several at a time.
const LEAST_TIME_BETWEEN_PICTURES: Nanos = Nanos::from_millis(40);

/// A session is one use of the live view, from its first picture until counting stops.
pub struct Session {
    /// This is `None` once counting has stopped. It comes before the transcript, so that the
    /// screen is given back before the command's output is printed.
    console: Option<Console>,
    transcript: Option<Transcript>,
    recorder: Recorder,
    scene: Scene,
    /// How far the count had got at the latest picture.
    drawn_at: Nanos,
}

impl Session {
    pub fn new(
        layout: &Arc<Layout>,
        scene: Scene,
        console: Console,
        transcript: Option<Transcript>,
    ) -> Self {
        Self {
            console: Some(console),
            transcript,
            recorder: Recorder::new(layout, scene.quantities(), scene.period),
            scene,
            drawn_at: Nanos::ZERO,
        }
    }

    pub fn draw(&mut self) -> io::Result<()> {
        let output = self.output();
        let Some(console) = &mut self.console else {
            return Ok(());
        };
        if let Some(transcript) = &self.transcript {
            transcript.resize(console.size());
            if let Some(failure) = transcript.failure() {
                self.scene.warn(format!(
                    "the command's output cannot be kept ({failure}), so the command waits until \
                     you quit; redirect its output, or set TMPDIR"
                ));
            }
        }
        self.drawn_at = self.recorder.dashboard.elapsed;
        let dashboard = &self.recorder.dashboard;
        console.draw(|buffer| draw::paint(&mut self.scene, dashboard, &output, buffer))
    }

    fn output(&self) -> Vec<String> {
        match &self.transcript {
            Some(transcript) => transcript.last_lines(),
            None => Vec::new(),
        }
    }
}

impl Observer for Session {
    fn interval(&mut self, frame: &Frame) -> io::Result<()> {
        self.recorder.add(frame);
        if frame.clock.elapsed < self.drawn_at + LEAST_TIME_BETWEEN_PICTURES {
            return Ok(());
        }
        self.draw()
    }

    fn trouble(&mut self, trouble: Trouble) {
        self.scene.warn(Troubled(trouble).to_string());
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        Some(self.console.as_ref()?.as_fd())
    }

    fn attend(&mut self, before_suspending: &dyn Fn()) -> io::Result<ControlFlow<()>> {
        let output = self.output();
        let Some(console) = &mut self.console else {
            return Ok(ControlFlow::Continue(()));
        };
        // Under nohup no signal says so, and nobody could ever press q.
        if console.has_hung_up() {
            return Ok(ControlFlow::Break(()));
        }
        for key in console.attend(before_suspending)? {
            match self.scene.press(key) {
                Some(Wish::Quit) => return Ok(ControlFlow::Break(())),
                Some(Wish::Repaint) => console.forget_screen(),
                Some(Wish::Pause) => {
                    self.scene.paused = Some(Arc::new(Snapshot {
                        dashboard: self.recorder.dashboard.clone(),
                        output: output.clone(),
                    }));
                }
                None => {}
            }
        }
        self.draw()?;
        Ok(ControlFlow::Continue(()))
    }

    /// The command may take its time to end, and may say why, so the user gets the terminal back
    /// now and not afterwards.
    fn stopped(&mut self) {
        self.console = None;
        if let Some(transcript) = &self.transcript {
            transcript.release();
        }
    }
}
