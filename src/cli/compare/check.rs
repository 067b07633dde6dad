//! Checks that `compare`'s flags go together, and turns them into [`Options`].

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::sides::{self, Command, Origin, Side};
use super::{Args, Options, split, sweep};
use crate::cli::events::{EventArgs, Positions};
use crate::cli::output::Stream;
use crate::cli::stat::functions;
use crate::cli::{Usage, report, stat};
use crate::process::Rounds;
use crate::results::Note;
use crate::results::comparison::{Label, Parameters};
use crate::sys::Launch;
use crate::text::{Printable, counted, listing};

const DEFAULT_RUNS: u32 = 10;
const DEFAULT_WARMUP: u32 = 1;

/// An operand is one of the things to compare, as the command line gives it.
enum Operand<'a> {
    /// A command, whose parameters have yet to be filled in.
    Command(&'a str),
    File(&'a Path),
}

/// A place says which command a side is, for the flags that are given once for each.
#[derive(Clone, Copy)]
struct Place {
    /// Among the commands as they were typed.
    typed: usize,
    /// Among those that a sweep makes of them.
    swept: usize,
}

impl Args {
    pub(super) fn check(&self, positions: &Positions, stdout: &Stream) -> Result<Options> {
        let operands = self.operands();
        let mut sides = self.sides(&operands)?;
        let has_commands = sides.iter().any(|side| side.command().is_some());
        // One side by itself can be saved or shown, but not judged.
        let may_be_alone = (self.save.is_some() || !has_commands) && !self.has_gate();
        ensure!(
            sides.len() > 1 || may_be_alone,
            Usage(
                "compare needs two commands or saved runs; \
                 to keep one for later, use --save FILE and no limit"
                    .into()
            )
        );
        ensure!(
            has_commands || self.save.is_none(),
            Usage("--save keeps what is measured, and there is no command to measure".into())
        );
        sides::pair(&mut sides)?;

        let mut notes = Vec::new();
        if !has_commands {
            notes.extend(self.idle_flags());
        }
        let mut saved = sides.iter().filter_map(Side::saved);
        let mut functions = functions::parse(&self.function)?;
        if functions.is_empty()
            && !self.regions
            && let Some(side) = saved.clone().next()
        {
            functions = functions::of_saved(&side.run)?;
        }
        let regions = self.regions
            || !functions.is_empty()
            || saved.any(|side| side.run.layout.has_regions());
        Ok(Options {
            regions,
            functions,
            sides,
            rounds: Rounds {
                warmup: self.warmup.unwrap_or(DEFAULT_WARMUP).into(),
                counted: Some(self.runs.unwrap_or(DEFAULT_RUNS).into()),
                ignore_failure: self.ignore_failure,
            },
            events: self.events.clone(),
            query: self.events.query(positions)?,
            gates: [self.fail_above.clone(), self.fail_below.clone()].concat(),
            save: self.save_path(stdout)?,
            notes,
        })
    }

    fn operands(&self) -> Vec<Operand<'_>> {
        let mut operands = Vec::new();
        if let Some(path) = &self.baseline {
            operands.push(Operand::File(path));
        }
        for operand in &self.operands {
            if sides::is_file(operand) {
                operands.push(Operand::File(Path::new(operand)));
            } else {
                operands.push(Operand::Command(operand));
            }
        }
        operands
    }

    fn sides(&self, operands: &[Operand]) -> Result<Vec<Side>> {
        let combinations = sweep::combinations(&self.parameter_list)?;
        let mut commands = Vec::new();
        for operand in operands {
            if let Operand::Command(command) = operand {
                commands.push(*command);
            }
        }
        self.refuse_unused(&combinations[0], &commands)?;
        let end = Place {
            typed: commands.len(),
            swept: commands.len() * combinations.len(),
        };
        let names_commands =
            self.command_name.len() <= end.typed || self.command_name.len() == end.swept;

        let mut sides = Vec::new();
        let mut place = Place { typed: 0, swept: 0 };
        for (index, operand) in operands.iter().enumerate() {
            match operand {
                Operand::File(path) => sides.extend(saved_sides(path, index, operands.len())?),
                Operand::Command(template) => {
                    for parameters in &combinations {
                        let mut label = command_label(template, parameters);
                        if names_commands {
                            self.name_command(&mut label, place, end);
                        }
                        let command = Command {
                            launch: self.launch(&label.command)?,
                            prepare: self.preparation(parameters, place, end)?,
                        };
                        sides.push(Side {
                            label,
                            operand: index,
                            baseline: None,
                            origin: Origin::Command(command),
                        });
                        place.swept += 1;
                    }
                    place.typed += 1;
                }
            }
        }
        if !names_commands {
            self.name_all(&mut sides)?;
        }
        Ok(sides)
    }

    /// A parameter that goes nowhere is a typing mistake, and would sweep one command.
    fn refuse_unused(&self, parameters: &Parameters, commands: &[&str]) -> Result<()> {
        for name in parameters.keys() {
            let is_used = commands.iter().any(|text| sweep::mentions(text, name))
                || self.prepare.iter().any(|text| sweep::mentions(text, name));
            let name = Printable(name);
            ensure!(
                is_used && !commands.is_empty(),
                Usage(format!(
                    "no command uses -L {name}; write {{{name}}} where its values go"
                ))
            );
        }
        Ok(())
    }

    fn name_command(&self, label: &mut Label, place: Place, end: Place) {
        let names = &self.command_name;
        if names.len() > end.typed {
            label.name = Some(sweep::fill(&names[place.swept], &label.parameters));
        } else if let Some(name) = names.get(place.typed) {
            label.name = Some(sweep::title(name, &label.parameters));
        }
    }

    /// With more names than commands, the saved runs take theirs too.
    fn name_all(&self, sides: &mut [Side]) -> Result<()> {
        ensure!(
            self.command_name.len() == sides.len(),
            Usage(format!(
                "-n is given {} for {}; give it once for each command, or for each command and saved run",
                counted(self.command_name.len(), "time", "times"),
                counted(sides.len(), "side", "sides")
            ))
        );
        for (side, name) in sides.iter_mut().zip(&self.command_name) {
            side.label.name = Some(sweep::fill(name, &side.label.parameters));
        }
        Ok(())
    }

    fn launch(&self, command: &str) -> Result<Launch> {
        let mut launch = self.through_shell(command);
        if !self.shell {
            launch.argv = split::words(command)?.into_iter().map(Into::into).collect();
        }
        launch.measure_memory = true;
        Ok(launch)
    }

    fn through_shell(&self, script: &str) -> Launch {
        Launch {
            argv: vec!["/bin/sh".into(), "-c".into(), script.into()],
            silenced: if self.show_output { &[0] } else { &[0, 1, 2] },
            ..Launch::default()
        }
    }

    fn preparation(
        &self,
        parameters: &Parameters,
        place: Place,
        end: Place,
    ) -> Result<Option<Launch>> {
        let template = match self.prepare.len() {
            0 => return Ok(None),
            1 => &self.prepare[0],
            given if given == end.typed => &self.prepare[place.typed],
            given if given == end.swept => &self.prepare[place.swept],
            given => bail!(Usage(format!(
                "--prepare is given {given} times for {}; give it once, or once for each",
                counted(end.typed, "command", "commands")
            ))),
        };
        Ok(Some(self.through_shell(&sweep::fill(template, parameters))))
    }

    /// The warning for flags that need a command, when every side is a saved run.
    fn idle_flags(&self) -> Option<Note> {
        let mut idle = vec![
            ("-r", self.runs.is_some()),
            ("-w", self.warmup.is_some()),
            ("--prepare", !self.prepare.is_empty()),
            ("--shell", self.shell),
            ("--regions", self.regions),
            ("--function", !self.function.is_empty()),
            ("--show-output", self.show_output),
            ("the choice of events", self.events != EventArgs::default()),
        ];
        idle.retain(|(_, is_given)| *is_given);
        if idle.is_empty() {
            return None;
        }
        Some(Note::Warning(format!(
            "every side is a saved run, so {} cannot take effect",
            listing(idle.iter().map(|(flag, _)| flag))
        )))
    }

    fn save_path(&self, stdout: &Stream) -> Result<Option<PathBuf>> {
        let Some(pattern) = &self.save else {
            return Ok(None);
        };
        let path = stat::expand(pattern)?;
        if let (Ok(saved), Some(printed)) = (fs::metadata(&path), stdout.metadata()) {
            let is_same = saved.dev() == printed.dev() && saved.ino() == printed.ino();
            ensure!(
                !(is_same && saved.is_file()),
                Usage(format!(
                    "stdout and --save both write to {}; give each a file of its own",
                    path.display()
                ))
            );
        }
        Ok(Some(path))
    }
}

fn command_label(template: &str, parameters: &Parameters) -> Label {
    let command = sweep::fill(template, parameters);
    let title = sweep::title(template, parameters);
    Label {
        name: (title != command).then_some(title),
        command,
        parameters: parameters.clone(),
    }
}

/// The sides in the file that is operand number `index` of `operands`.
fn saved_sides(path: &Path, index: usize, operands: usize) -> Result<Vec<Side>> {
    let mut sides = Vec::new();
    for saved in report::open(path)? {
        sides.push(Side {
            label: saved.label.clone(),
            // By itself, a file is compared as it was when it was saved.
            operand: if operands == 1 { saved.operand } else { index },
            baseline: None,
            origin: Origin::Saved {
                path: path.to_owned(),
                side: Box::new(saved),
            },
        });
    }
    Ok(sides)
}
