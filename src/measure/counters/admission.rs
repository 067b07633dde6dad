//! Asks the kernel about each event by itself, before any group is planned. Inside a group, a bad
//! event and a full PMU give the same error.
//!
//! An event that is lacking or forbidden costs only its own column, or its part on one kind of core.

use std::collections::HashMap;

use super::{OpenError, Scope, Sites};
use crate::events::{Column, Denial, Event, Lacking, Origin, Part, Request, Unsupported};
use crate::host::Class;
use crate::plan::Home;
use crate::sys::{Attr, Errno, Flags, GroupOptions, Kernel, KernelGroup, Site};
use crate::table::generic::{self, Code, Tool};

/// What trying a request's events has shown.
#[derive(Default)]
pub struct Admission {
    /// Whether some events were limited to user mode for want of privilege.
    pub fell_back: bool,
    /// Whether the kernel would count some events only with virtual machines left out.
    pub excludes_guests: bool,
    /// The last close of a tracepoint takes some 70 ms. Holding one descriptor of each puts that
    /// off until the results are out, and spares every repeat but the last.
    tracepoints: Vec<Box<dyn KernelGroup>>,
}

/// Marks the columns that cannot be counted, and limits to user mode those that must be.
///
/// It fails only if this user is allowed to count none of them, or nobody can count at all.
pub fn admit(
    kernel: &dyn Kernel,
    request: &mut Request,
    sites: &Sites,
    has_command: bool,
) -> Result<Admission, OpenError> {
    let mut examiner = Examiner {
        kernel,
        sites,
        answers: HashMap::new(),
        admission: Admission::default(),
    };
    for column in &mut request.columns {
        let needs_command = matches!(column.event.tool, Some(Tool::User | Tool::System));
        if needs_command && (!has_command || matches!(sites.scope, Scope::Threads { .. })) {
            column.unsupported = Some(Unsupported::NoCommand);
        } else if !column.event.parts.is_empty() {
            column.unsupported = examiner.examine(column)?.err();
        }
    }

    let is_counted =
        |column: &Column| column.unsupported.is_none() && !column.event.parts.is_empty();
    if !request.columns.iter().any(is_counted) {
        for column in &request.columns {
            if let Some(Unsupported::Forbidden(denial)) = column.unsupported {
                return Err(OpenError::Forbidden {
                    event: column.event.name.clone(),
                    denial,
                });
            }
        }
    }
    Ok(examiner.admission)
}

struct Examiner<'a> {
    kernel: &'a dyn Kernel,
    sites: &'a Sites,
    /// What the kernel has said of each event, on a task or else on a CPU.
    answers: HashMap<(Attr, bool), Result<(), Errno>>,
    admission: Admission,
}

impl Examiner<'_> {
    /// The outer error ends all counting; the inner one is this column's alone.
    fn examine(&mut self, column: &mut Column) -> Result<Result<(), Unsupported>, OpenError> {
        let first_pmu = column.event.parts[0].pmu.name.clone();
        // A hybrid event is not missing a part if the target has no CPU of that kind.
        let mut event = column.event.clone();
        event
            .parts
            .retain(|part| part.pmu.is_absent() || self.site_for(part).is_some());
        if event.parts.is_empty() {
            return Ok(Err(Unsupported::OffTarget(first_pmu)));
        }
        let fell_back = self.fall_back_if_denied(&mut event);

        let mut counted = Vec::new();
        let mut lacking = Vec::new();
        for mut part in event.parts.clone() {
            match self.examine_part(&mut part, column.cgroup.is_some(), fell_back) {
                Ok(()) => counted.push(part),
                Err(Unsupported::Refused(_, Errno::MFILE)) => {
                    return Err(OpenError::NoDescriptor { event: event.name });
                }
                Err(why) => lacking.push(Lacking { part, why }),
            }
        }
        // A sum over some of a PMU's instances would pass for the whole.
        let can_do_without = |each: &Lacking| each.part.pmu.is_partial() && !counted.is_empty();
        if let Some(fatal) = lacking.iter().find(|each| !can_do_without(each)) {
            if !matches!(fatal.why, Unsupported::Forbidden(_)) {
                column.event = event;
            }
            return Ok(Err(fatal.why.clone()));
        }
        for kind in &event.absent_from {
            let part = Part {
                pmu: kind.clone(),
                ..counted[0].clone()
            };
            if self.site_for(&part).is_some() {
                let why = Unsupported::NotOnKind(kind.name.clone());
                lacking.push(Lacking { part, why });
            }
        }
        event.parts = counted;
        column.event = event;
        column.lacking = lacking;
        self.admission.fell_back |= fell_back;
        if fell_back && column.event.is_kernel_only() {
            return Ok(Err(Unsupported::KernelOnly));
        }
        Ok(Ok(()))
    }

    fn site_for(&self, part: &Part) -> Option<Site> {
        let site = self.sites.stand_in(&Home {
            pmu: part.pmu.clone(),
            cpus: part.cpus.clone(),
            cgroup: None,
        })?;
        // Such a counter is one for a whole package, and a task has no share in it.
        let is_per_package = matches!(&part.origin, Origin::Sysfs(alias) if alias.per_package);
        (!is_per_package || site.task().is_none()).then_some(site)
    }

    /// Leaves the kernel out if this user may not count it, unless the user chose the levels.
    fn fall_back_if_denied(&mut self, event: &mut Event) -> bool {
        let mut on_a_task = event
            .parts
            .iter()
            .filter(|part| self.site_for(part) == Some(Site::CALLER));
        let Some(part) = on_a_task.next().filter(|_| !event.levels_chosen) else {
            return false;
        };
        let is_denied = self
            .attempt(part, &Site::CALLER)
            .is_err_and(crate::sys::is_denial);
        if is_denied {
            event.fall_back_to_user();
        }
        is_denied
    }

    /// Opens one part, and changes it where the kernel takes only another form of it.
    fn examine_part(
        &mut self,
        part: &mut Part,
        in_cgroup: bool,
        fell_back: bool,
    ) -> Result<(), Unsupported> {
        let pmu = part.pmu.name.clone();
        let Some(site) = part.attr().and(self.site_for(part)) else {
            return Err(match &part.config {
                Err(gap) if !part.pmu.is_absent() => Unsupported::NoEncoding(gap.clone()),
                _ => Unsupported::NoPmu(pmu),
            });
        };
        if in_cgroup && part.pmu.class == Class::Uncore {
            return Err(Unsupported::NotInCgroup(pmu));
        }
        let Err(errno) = self.attempt(part, &site) else {
            return Ok(());
        };
        if let Some(other) = self.other_form(part, &site, errno) {
            *part = other;
            return Ok(());
        }

        if crate::sys::is_denial(errno) || errno == Errno::NOSYS {
            return Err(Unsupported::Forbidden(Denial::of(part, &site, errno)));
        }
        if part.pmu.is_absent() {
            return Err(Unsupported::NoPmu(pmu));
        }
        let levels = [
            part.flags.exclude_user,
            part.flags.exclude_kernel,
            part.flags.exclude_hv,
        ];
        if errno == Errno::INVAL && part.takes_no_levels() && levels.contains(&true) {
            // Counting every level is the only way to count it, and that was denied.
            let denial = Denial::of(part, &site, Errno::ACCESS);
            return Err(if fell_back {
                Unsupported::Forbidden(denial)
            } else {
                Unsupported::NoLevels(pmu)
            });
        }
        if let Some(letter) = self.refused_modifier(part, &site) {
            return Err(Unsupported::Modifier(pmu, letter));
        }
        // x86 answers EINVAL for a generic cache event that makes no sense on the CPU.
        if errno == Errno::INVAL && matches!(part.origin, Origin::Generic(Code::Cache(_))) {
            return Err(Unsupported::Refused(pmu, Errno::NOENT));
        }
        Err(Unsupported::Refused(pmu, errno))
    }

    /// The same event in a form that the kernel takes, if there is one.
    fn other_form(&mut self, part: &Part, site: &Site, errno: Errno) -> Option<Part> {
        let mut other = part.clone();
        let is_generic = matches!(part.origin, Origin::Generic(Code::Hardware(_)));
        if errno == Errno::OPNOTSUPP && !part.flags.exclude_host {
            // Apple's cores count only with guests excluded, as does a host that lends its PMU to one.
            other.flags.exclude_guest = true;
        } else if errno == Errno::NOENT && is_generic && part.pmu.is_partial() {
            // An older arm64 driver cannot be named in a generic event, but takes its own code for it.
            other = part.with_raw_config(part.vendor_config()?);
        } else {
            return None;
        }
        self.attempt(&other, site).ok()?;
        self.admission.excludes_guests |= other.flags.exclude_guest && !part.flags.exclude_guest;
        Some(other)
    }

    /// The modifier without which the event would open, if there is one.
    fn refused_modifier(&mut self, part: &Part, site: &Site) -> Option<char> {
        let flags = part.flags;
        let without = [
            (
                'I',
                Flags {
                    exclude_idle: false,
                    ..flags
                },
            ),
            (
                'G',
                Flags {
                    exclude_host: false,
                    ..flags
                },
            ),
            (
                'H',
                Flags {
                    exclude_guest: false,
                    ..flags
                },
            ),
        ];
        for (letter, flags) in without {
            if flags != part.flags
                && self
                    .attempt(
                        &Part {
                            flags,
                            ..part.clone()
                        },
                        site,
                    )
                    .is_ok()
            {
                return Some(letter);
            }
        }
        None
    }

    fn attempt(&mut self, part: &Part, site: &Site) -> Result<(), Errno> {
        let mut attr = part.attr().ok_or(Errno::NOENT)?;
        // Every kernel has the first ten software events, so one answer serves for them all.
        if attr.kind == Attr::SOFTWARE && attr.config[0] <= generic::DUMMY {
            attr.config[0] = generic::DUMMY;
        }
        let key = (attr, site.task().is_some());
        if let Some(&known) = self.answers.get(&key) {
            return known;
        }
        let options = GroupOptions::at(site.clone());
        let opened = match part.required_leader().and_then(|leader| leader.attr()) {
            Some(leader) => self
                .kernel
                .open(leader, &options)
                .and_then(|mut group| group.add(attr).map(|()| group)),
            None => self.kernel.open(attr, &options),
        };
        let answer = opened.map(|group| {
            if attr.kind == Attr::TRACEPOINT {
                self.admission.tracepoints.push(group);
            }
        });
        self.answers.insert(key, answer);
        answer
    }
}
