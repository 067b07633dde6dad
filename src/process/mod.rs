//! Counting one command or target: the part that `stat` and `compare` share.

mod command;
mod control;
mod exact;
mod pass;

use std::io;
use std::sync::Arc;

use anyhow::{Result, bail};

pub use crate::measure::findings::{oversized, shortages};
pub use crate::measure::layout::encoding;
pub use crate::measure::prepare::with_options;
pub use crate::measure::target::{Grouping, sites};
pub use crate::results::Target;
pub use command::{ExecError, run_uncounted};
pub use control::Control;

use crate::cli::diagnosis;
use crate::events::{ColumnId, Request, Resolver, Unsupported};
use crate::measure::counters::{Admission, Trouble, admit};
use crate::measure::reference::Reference;
use crate::measure::target::Located;
use crate::measure::{layout, prepare, target};
use crate::plan::Plan;
use crate::results::{Frame, Layout, Note, View};
use crate::sys::{Kernel, Launch, Signal, Signals, process};
use crate::text::Printable;

#[derive(Debug, Clone, Default)]
pub struct Settings {
    pub target: Target,
    pub grouping: Grouping,
    pub has_command: bool,
    pub no_inherit: bool,
    pub exact: bool,
    pub ungrouped: bool,
    pub start: Start,
    /// Whether `--control` may turn counting off and on.
    pub controlled: bool,
    /// Nanoseconds, like every time here.
    pub interval: Option<u64>,
    pub interval_count: Option<u64>,
    pub timeout: Option<u64>,
    pub view: View,
    pub subject: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Start {
    #[default]
    AtOnce,
    After(u64),
    /// Until `--control` says otherwise.
    Disabled,
}

/// Hears of a run as it goes. `interval` and `trouble` are called from the read loop, and must not allocate.
pub trait Observer {
    fn pass(&mut self, _pass: usize, _of: usize) {}

    /// Readies the world for the next pass, and returns any signal that came meanwhile.
    fn between_passes(&mut self) -> Result<Option<Signal>> {
        Ok(None)
    }

    fn interval(&mut self, _frame: &Frame) -> io::Result<()> {
        Ok(())
    }

    fn trouble(&mut self, _trouble: Trouble) {}
}

impl Observer for () {}

/// How a run ended.
#[derive(Debug, Default)]
pub struct Ending {
    /// The command's, if there was one.
    pub status: Option<std::process::ExitStatus>,
    /// The signal that told pmuctl to stop.
    pub interrupt: Option<Signal>,
    pub timed_out: bool,
    pub write_error: Option<io::Error>,
}

impl Ending {
    pub fn code(&self) -> u8 {
        use std::os::unix::process::ExitStatusExt;
        match self
            .interrupt
            .map(Signal::number)
            .or(self.status.and_then(|status| status.signal()))
        {
            Some(signal) => 128 + signal as u8,
            None => self.status.and_then(|status| status.code()).unwrap_or(0) as u8,
        }
    }

    pub fn failed(&self) -> bool {
        self.code() != 0 && !self.timed_out
    }
}

pub struct Outcome {
    pub frame: Frame,
    pub ending: Ending,
    pub troubles: Vec<Trouble>,
    pub notes: Vec<Note>,
}

/// Its text is all of the message, since scripts look for how it begins.
#[derive(Debug, thiserror::Error)]
#[error("No supported events found.{0}")]
pub struct NothingToCount(String);

/// Events that have been tried, planned and laid out, ready to be counted any number of times.
pub struct Session<'a> {
    pub kernel: Arc<dyn Kernel>,
    pub resolver: Resolver<'a>,
    pub settings: Settings,
    pub located: Located,
    pub request: Request,
    pub plan: Plan,
    pub layout: Layout,
    /// The request's column behind each of the layout's.
    pub columns: Vec<ColumnId>,
    pub reference: Option<Reference>,
    pub admission: Admission,
}

impl<'a> Session<'a> {
    pub fn new(
        kernel: Arc<dyn Kernel>,
        resolver: Resolver<'a>,
        mut request: Request,
        settings: Settings,
    ) -> Result<Self> {
        process::raise_file_limit();
        let located = target::locate(&resolver.catalog.host, &settings, &request)?;
        let admission = admit(&*kernel, &mut request, &located.sites, settings.has_command)?;
        let (plan, reference) =
            prepare::plan(&*kernel, resolver, &mut request, &located.sites, &settings);
        plan.without_slot.iter().for_each(|&column| {
            request.columns[column].unsupported = Some(Unsupported::NoBreakpointSlot)
        });
        let (layout, columns) = layout::build(&request, &plan, &located, &settings);
        let session = Self {
            kernel,
            resolver,
            settings,
            located,
            request,
            plan,
            layout,
            columns,
            reference,
            admission,
        };
        session.check_countable()?;
        Ok(session)
    }

    fn check_countable(&self) -> Result<()> {
        // A metric's duration_time is no reason to run the command for nothing else.
        let has_metrics = self.request.metrics.iter().any(|metric| metric.requested);
        let all_times = self
            .request
            .columns
            .iter()
            .all(|column| column.event.tool.is_some());
        let mut wanted = self
            .request
            .columns
            .iter()
            .filter(|column| {
                column.shown && (column.event.tool.is_none() || !has_metrics || all_times)
            })
            .peekable();
        let is_empty = wanted.peek().is_none();
        let lacking: Vec<String> = self
            .request
            .metrics
            .iter()
            .filter_map(|metric| {
                Some(format!(
                    "\n{}: {}",
                    metric.formula.name(),
                    metric.value.as_ref().err()?
                ))
            })
            .collect();
        if wanted.any(|column| matches!(column.unsupported, None | Some(Unsupported::KernelOnly)))
            || is_empty && (!has_metrics || lacking.len() < self.request.metrics.len())
        {
            return Ok(());
        }
        let reasons = self
            .unsupported()
            .into_iter()
            .map(|(_, reason)| format!("\n{}", Printable(&reason)));
        bail!(NothingToCount(reasons.chain(lacking).collect()))
    }

    /// Each reason that some events cannot be counted, as a sentence that names them.
    pub fn unsupported(&self) -> Vec<(&Unsupported, String)> {
        let mut reasons: Vec<(&Unsupported, Vec<&str>)> = Vec::new();
        for column in self.request.columns.iter().filter(|column| column.shown) {
            let Some(why) = &column.unsupported else {
                continue;
            };
            let at = reasons
                .iter()
                .position(|(known, _)| *known == why)
                .unwrap_or(reasons.len());
            reasons.extend((at == reasons.len()).then(|| (why, Vec::new())));
            reasons[at].1.push(&column.event.name);
        }
        let host = &self.resolver.catalog.host;
        reasons
            .into_iter()
            .map(|(why, names)| {
                (
                    why,
                    format!(
                        "cannot count {}: {}",
                        crate::text::listing(names),
                        diagnosis::unsupported(host, why)
                    ),
                )
            })
            .collect()
    }

    /// Counts once: one run of the command, or with `--exact` one for each pass.
    pub fn run(
        &self,
        launch: Option<&Launch>,
        signals: &Signals,
        control: Option<&mut Control>,
        observer: &mut dyn Observer,
    ) -> Result<Outcome> {
        match self.plan.passes() {
            1 => pass::run(self, 0, launch, signals, control, observer),
            _ => exact::run(self, launch, signals, control, observer),
        }
    }
}
