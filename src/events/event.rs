//! An event that has been looked up.

use super::{Caveat, Origin, Part};
use crate::host::{CpuList, PmuRef};
use crate::table::generic::{KERNEL_ONLY, Tool};

/// One thing to count, which gives one number: the sum over all the PMUs that count it.
#[derive(Clone)]
pub struct Event {
    /// The event as it was typed, or what its `name=` term says.
    pub name: String,
    /// Text that resolves to this event again, its group's modifiers included.
    pub spec: String,
    /// One for each PMU that it is summed over. What pmuctl finds out by itself has none.
    pub parts: Vec<Part>,
    /// The kinds of core that lack it, where its name says nothing of a kind of core.
    pub absent_from: Vec<PmuRef>,
    /// What it is, if pmuctl finds it out by itself.
    pub tool: Option<Tool>,
    /// How many of `unit` one count is worth.
    pub scale: f64,
    pub unit: String,
    /// Whether the user chose privilege levels, which a fallback to user mode must not override.
    pub levels_chosen: bool,
    /// The cores whose CPUs each show the whole core's count. Most events have none.
    pub summed_cores: Vec<CpuList>,
    /// Whether a colon must come between the name and a modifier that is added to it.
    pub(super) needs_colon: bool,
    /// Whether it is a tracepoint that fires with a program's own registers, and so in user mode.
    pub(super) fires_in_user_mode: bool,
    /// Ways in which the text that named it does not do what its author may expect.
    pub(super) remarks: Vec<Caveat>,
}

impl Event {
    pub(super) fn new(parts: Vec<Part>) -> Self {
        let (scale, unit) = parts.first().map_or((1.0, ""), Part::scale_and_unit);
        Self {
            name: String::new(),
            spec: String::new(),
            unit: unit.to_owned(),
            parts,
            absent_from: Vec::new(),
            tool: None,
            scale,
            levels_chosen: false,
            summed_cores: Vec::new(),
            needs_colon: true,
            fires_in_user_mode: false,
            remarks: Vec::new(),
        }
    }

    pub(super) fn of_tool(tool: Tool) -> Self {
        let unit = match tool {
            Tool::Fact { .. } => "",
            _ => "ns",
        };
        Self {
            tool: Some(tool),
            unit: unit.into(),
            ..Self::new(Vec::new())
        }
    }

    /// Leaves the kernel out, and says so in the name as perf does.
    pub fn fall_back_to_user(&mut self) {
        for part in &mut self.parts {
            part.flags.exclude_kernel = true;
            part.flags.exclude_hv = true;
        }
        self.name += if self.needs_colon { ":u" } else { "u" };
        // Without braces a spec has no group modifiers; with them it ends in some.
        if self.spec.starts_with('{') {
            self.spec.push('u');
        } else {
            self.spec = format!("{{{}}}:u", self.spec);
        }
    }

    /// The same event on some of its PMUs.
    pub fn on(&self, parts: &[Part]) -> Self {
        Self {
            parts: parts.to_vec(),
            absent_from: Vec::new(),
            ..self.clone()
        }
    }

    /// An event for each PMU, named after it.
    pub(super) fn split(self) -> Vec<Self> {
        if self.parts.len() < 2 {
            return vec![self];
        }
        let mut events = Vec::new();
        for part in &self.parts {
            events.push(Self {
                name: format!("{} [{}]", self.name, part.pmu.name),
                needs_colon: true,
                ..self.on(std::slice::from_ref(part))
            });
        }
        events
    }

    /// Whether it would read 0 with the kernel left out.
    pub fn is_kernel_only(&self) -> bool {
        self.parts.iter().any(|part| match part.origin {
            Origin::Tracepoint => !self.fires_in_user_mode,
            _ => part.is_software(&KERNEL_ONLY),
        })
    }

    /// Whether both would always read the same, so that one can stand for the other.
    pub fn counts_same_as(&self, other: &Self) -> bool {
        // Without an encoding, only the name tells two events of one PMU apart.
        let is_encoded = self.parts.iter().all(|part| part.config.is_ok());
        self.tool == other.tool
            && self.remarks == other.remarks
            && self.summed_cores == other.summed_cores
            && self.parts.len() == other.parts.len()
            && self
                .parts
                .iter()
                .zip(&other.parts)
                .all(|(a, b)| a.opens_same_as(b))
            && (is_encoded || self.name.eq_ignore_ascii_case(&other.name))
    }

    /// Reasons to doubt any count of this event.
    pub fn caveats(&self) -> Vec<Caveat> {
        let mut caveats: Vec<Caveat> = self.parts.iter().flat_map(Part::caveats).collect();
        caveats.dedup();
        caveats.extend_from_slice(&self.remarks);
        caveats
    }
}
