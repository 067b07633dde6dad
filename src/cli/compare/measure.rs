//! Counts the commands of a comparison.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use indicatif::ProgressBar;

use super::Options;
use super::sides::{Command, Side};
use crate::cli::{Environment, terminal, wording};
use crate::events::{EventList, PrivilegeLevels, Query, Request, Resolver, selection};
use crate::measure::{Outcome, Program, Settings, Timing};
use crate::process::{Hooks, Incident, Observer, Probing, Runner, Series, Turn, run_uncounted};
use crate::results::comparison::{PEAK_MEMORY, WALL_TIME};
use crate::results::regions::{CALLS, Split};
use crate::results::saved::Machine;
use crate::results::{End, Frame, Layout, Note, Sheet, Target, baseline};
use crate::sys::{Launch, Signal, Signals};
use crate::text::Printable;

/// This is all that came of running the commands, however far that got.
pub struct Measured {
    pub layout: Arc<Layout>,
    pub host: Machine,
    /// There is one for each side that is a command, in their order.
    pub commands: Vec<CommandRuns>,
    pub notes_before: Vec<Note>,
    pub notes_after: Vec<Note>,
    /// What broke the series off. The runs before it are not lost.
    pub error: Option<anyhow::Error>,
    pub interrupt: Option<Signal>,
}

/// These are one command's counted runs.
#[derive(Clone, Default)]
pub struct CommandRuns {
    pub frames: Vec<Frame>,
    /// The status with which it failed, or 0 if it never did.
    pub exit_status: u8,
}

impl Measured {
    pub fn is_finished(&self) -> bool {
        self.error.is_none() && self.interrupt.is_none()
    }
}

pub fn run(options: &Options, signals: &Signals, environment: &Environment) -> Result<Measured> {
    let catalog = options.events.catalog(environment, None)?;
    let program = prepare(options, options.events.resolver(&catalog), environment)?;
    let program = Arc::new(program);
    let notes_before = wording::notes(&program, &program.findings_before(Timing::default()));

    let mut recorder = Recorder::new(options, environment);
    let commands = recorder.commands.iter();
    let launches: Vec<Launch> = commands.map(|command| command.launch.clone()).collect();
    let commands = recorder.commands.iter();
    let preparations = Preparations(commands.map(|command| command.prepare.as_ref()).collect());
    let mut runner = Runner {
        program: &program,
        timing: Timing::default(),
        signals,
        control: None,
        probing: Probing::start(&program)?,
        hooks: &preparations,
    };
    let series = runner.repeat(&launches, options.rounds, &mut recorder);
    recorder.progress.finish_and_clear();

    let mut measured = Measured {
        layout: program.layout.clone(),
        host: Machine::of(&catalog),
        commands: recorder.runs,
        notes_before,
        notes_after: Vec::new(),
        error: None,
        interrupt: series.ending.interrupt,
    };
    conclude(&mut measured, series, &program, &recorder.titles);
    Ok(measured)
}

/// Prepares to count what was asked for, or else what the first saved run counted.
fn prepare(
    options: &Options,
    mut resolver: Resolver,
    environment: &Environment,
) -> Result<Program> {
    let saved = options.sides.iter().find_map(Side::saved);
    let saved = saved.map(|side| &side.run.layout);
    let mut query = options.query.clone();
    if let Some(saved) = saved
        && query.is_default()
    {
        baseline::ask_again(saved, &mut query);
        if resolver.levels == PrivilegeLevels::AsTyped {
            resolver.levels = baseline::levels(saved);
        }
    }
    add_gated(options, resolver, &mut query)?;

    let mut settings = Settings {
        exact: options.events.exact,
        ungrouped: options.events.no_group,
        anchored: !options.events.no_anchors,
        ..Settings::of(Target::Command)
    };
    if options.regions {
        settings = settings.for_regions(Split::Summed);
        settings.functions.clone_from(&options.functions);
    }
    let request = Request::new(resolver, &query)?;
    let mut program = environment.prepare_to_count(resolver, request, settings)?;
    if let Some(saved) = saved {
        baseline::adopt_names(saved, Arc::make_mut(&mut program.layout));
    }
    Ok(program)
}

/// Adds whatever a gate names that the query lacks.
fn add_gated(options: &Options, resolver: Resolver, query: &mut Query) -> Result<()> {
    let request = Request::new(resolver, query)?;
    let mut known = vec![WALL_TIME, PEAK_MEMORY];
    if options.regions {
        known.push(CALLS);
    }
    for column in &request.columns {
        if column.shown {
            known.push(&column.event.name);
        }
    }
    for metric in &request.metrics {
        if metric.requested {
            known.push(metric.formula.name());
        }
    }
    query.with_defaults = query.is_default();
    for gate in &options.gates {
        if !known.iter().any(|name| gate.is_on(name)) {
            if selection::is_known(resolver.catalog, &gate.name)? {
                query.metrics.push(gate.name.clone());
            } else {
                query.lists.push(EventList::new(&gate.name));
            }
            known.push(&gate.name);
        }
    }
    Ok(())
}

/// Takes in how a series ended, and the notes on it.
fn conclude(measured: &mut Measured, series: Series, program: &Program, titles: &[String]) {
    measured.notes_after = wording::notes(program, &series.findings);
    for &incident in &series.incidents {
        if let Incident::SeriesStopped {
            command, status, ..
        } = incident
        {
            let failure = wording::failure(&titles[command], status);
            measured.error = Some(anyhow!(
                "{failure}\n--show-output shows what it said, and --ignore-failure counts it anyway."
            ));
            continue;
        }
        if let Incident::FailureIgnored { command, status } = incident {
            measured.commands[command].exit_status = status;
        }
        measured
            .notes_after
            .push(wording::incident(incident, titles));
    }
    if let Some((turn, error)) = series.error {
        measured.error = Some(error.context(format!("`{}`", Printable(&titles[turn.command]))));
    }
    if let (Some(total), None) = (series.runs.total(), series.ending.interrupt) {
        let mut sheet = Sheet::new(program.layout.clone());
        sheet.fill_runs(&series.runs);
        let findings = program.findings_after(total, &sheet);
        measured
            .notes_after
            .extend(wording::notes(program, &findings));
    }
}

/// A recorder readies each run, keeps its counts, and shows how far the series has come.
struct Recorder<'a> {
    options: &'a Options,
    commands: Vec<&'a Command>,
    titles: Vec<String>,
    runs: Vec<CommandRuns>,
    progress: ProgressBar,
    turns_begun: u64,
}

impl<'a> Recorder<'a> {
    fn new(options: &'a Options, environment: &Environment) -> Self {
        let mut commands = Vec::new();
        let mut titles = Vec::new();
        for side in &options.sides {
            if let Some(command) = side.command() {
                commands.push(command);
                titles.push(side.label.title().to_owned());
            }
        }
        let progress = terminal::progress(&environment.stderr);
        let rounds = options.rounds.warmup + options.runs();
        progress.set_length(rounds * commands.len() as u64);
        Self {
            options,
            runs: vec![CommandRuns::default(); commands.len()],
            commands,
            titles,
            progress,
            turns_begun: 0,
        }
    }
}

impl Observer for Recorder<'_> {
    fn turn(&mut self, turn: Turn) {
        let title = Printable(&self.titles[turn.command]);
        self.progress.set_position(self.turns_begun);
        self.progress.set_message(match turn.round {
            Some(round) => format!("run {} of {}: {title}", round + 1, self.options.runs()),
            None => format!("warming up: {title}"),
        });
        // Draws are rate-limited, and a long run after a short one would keep the wrong name.
        self.progress.force_draw();
        self.turns_begun += 1;
    }

    /// A series hands on even a run that broke it off, if that is its first.
    fn counted(&mut self, turn: Turn, outcome: &Outcome) {
        let cover = outcome.total.cover.as_ref();
        let has_failed = cover.is_some_and(|cover| cover.exit_status != Some(0));
        let broke_off =
            outcome.end == End::Interrupted || (has_failed && !self.options.rounds.ignore_failure);
        if !broke_off {
            self.runs[turn.command].frames.push(outcome.total.clone());
        }
    }
}

/// These are the `--prepare` commands, one place for each of the compared commands.
struct Preparations<'a>(Vec<Option<&'a Launch>>);

impl Hooks for Preparations<'_> {
    fn before(&self, command: usize, signals: &Signals) -> Result<Option<Signal>> {
        let Some(prepare) = self.0[command] else {
            return Ok(None);
        };
        let ending = run_uncounted(prepare, signals)?;
        if ending.has_failed() && ending.interrupt.is_none() {
            bail!(
                "the --prepare command failed with status {}\n--show-output shows what it said.",
                ending.code()
            );
        }
        Ok(ending.interrupt)
    }
}
