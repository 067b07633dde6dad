//! `pmuctl watch`: `stat`, with a full-screen view in place of printed intervals.
//!
//! `stat` checks the flags, prepares the count and prints the totals. In between, a `session`
//! hears of each interval and key, keeps the `scene` up to date, and has `draw` paint it on the
//! `console`. A command's own output waits in a `transcript`.

mod captions;
mod console;
mod draw;
mod keys;
mod lineup;
mod scene;
mod session;
mod tail;
#[cfg(test)]
mod tests;
mod transcript;

use std::ffi::OsString;

use anyhow::{Context, Error, Result};

use super::events::Positions;
use super::stat::{self, LiveArgs, Prepared};
use super::{Environment, Exit};
use crate::process::{Series, Turn};
use console::{Console, Devices};
use scene::Scene;
use session::Session;
use transcript::Transcript;

pub fn main(
    args: LiveArgs,
    positions: &Positions,
    words: &[OsString],
    environment: &Environment,
) -> Result<Exit> {
    let has_command = args.has_command();
    let options = args.check(positions, words)?;
    let period = options
        .interval()
        .context("watch needs an interval above 0; leave out -I for one of a second")?;
    let devices = Devices::find(environment, has_command)?;
    stat::count_with(&options, environment, |count, _printer| {
        let mut scene = Scene::new(&count.runner.program.layout, period, count.notes.to_vec());
        if !count.runner.program.settings.inherit {
            scene.subject += " without children";
        }
        scene.has_command = has_command;
        scene.lineup.shows_events = !options.asks_only_for_metrics();
        show(count, scene, devices)
    })
}

/// Runs the count under the view. When this returns, in any way, the terminal is as it was and
/// the command's output is on it.
fn show(mut count: Prepared, scene: Scene, devices: Devices) -> Result<Series> {
    let screen = devices.screen.try_clone()?;
    // This comes before the transcript's thread, which must inherit the signals that it blocks.
    let console = Console::open(devices)?;
    let transcript = match count.launches.first_mut() {
        Some(launch) => Some(Transcript::divert(launch, screen)?),
        None => None,
    };
    let layout = &count.runner.program.layout;
    let mut session = Session::new(layout, scene, console, transcript);
    session.draw().context(CANNOT_DRAW)?;
    let mut series = count.run(&mut session);

    // Only the screen has failed, so the totals can still be printed.
    if let Some(error) = series.ending.write_error.take() {
        let only_turn = Turn {
            command: 0,
            round: Some(0),
        };
        series.error = Some((only_turn, Error::new(error).context(CANNOT_DRAW)));
    }
    Ok(series)
}

const CANNOT_DRAW: &str = "cannot use the terminal";
