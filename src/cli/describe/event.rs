//! Gathers what there is to say about an event.

use crate::events::{
    Error, Event, Mapping, NamedEvent, Namer, Origin, Part, Request, Resolver, fields,
};
use crate::host::Class;
use crate::table::generic::Code;

/// An event on the PMUs that encode it alike, with its other names and spellings.
pub struct DescribedEvent {
    pub event: Event,
    pub spellings: Vec<String>,
    /// The named events with the same encoding.
    pub matches: Vec<NamedEvent>,
    /// What the kernel counts for it, if it is a generic hardware or cache event.
    pub mapping: Option<Mapping>,
}

/// A describer finds the other names and spellings of one machine's events.
pub struct Describer<'a> {
    pub resolver: Resolver<'a>,
    pub namer: Namer<'a>,
}

impl Describer<'_> {
    pub fn describe(&self, event: Event) -> Result<DescribedEvent, Error> {
        let matches = match event.parts.first() {
            Some(part) => self.namer.names_for(part)?,
            None => Vec::new(),
        };
        let mapping = match event.parts.first() {
            Some(part) => self.resolver.mapping(part)?,
            None => None,
        };
        Ok(DescribedEvent {
            mapping,
            spellings: fields::spellings(self.resolver, &event),
            matches,
            event,
        })
    }

    /// Describes a hybrid CPU's event once for each kind of core, and an uncore event once for all
    /// the instances of its PMU.
    pub fn describe_all(&self, request: &Request) -> Result<Vec<DescribedEvent>, Error> {
        let are_alike = |a: &Part, b: &Part| a.config == b.config && a.pmu.class != Class::Core;
        let mut described = Vec::new();
        for column in &request.columns {
            let event = &column.event;
            if event.parts.is_empty() {
                described.push(self.describe(event.clone())?);
            }
            for parts in event.parts.chunk_by(are_alike) {
                described.push(self.describe(event.on(parts))?);
            }
        }
        Ok(described)
    }
}

impl DescribedEvent {
    /// Whether it is a table's event with fields of the user's, which make it count something else.
    pub fn is_changed(&self) -> bool {
        let Some(part) = self.event.parts.first() else {
            return false;
        };
        let Some(own) = part.table_event() else {
            return false;
        };
        part.config.is_ok() && self.matches.iter().all(|named| named.name != own.name())
    }

    /// Whether it was typed as a raw code, or as terms alone.
    pub fn is_raw(&self) -> bool {
        let part = self.event.parts.first();
        part.is_some_and(|part| matches!(part.origin, Origin::Raw))
    }

    /// Where its meaning comes from. A raw code, or a changed event, means what the named event
    /// with that encoding means.
    fn origin(&self) -> Origin {
        if let Some(named) = self.matches.first()
            && (self.is_raw() || self.is_changed())
        {
            return named.origin.clone();
        }
        match (self.event.parts.first(), self.event.tool) {
            (Some(part), _) => part.origin.clone(),
            (None, Some(tool)) => Origin::Generic(Code::Tool(tool)),
            (None, None) => Origin::Raw,
        }
    }

    pub fn topic(&self) -> &'static str {
        self.origin().topic()
    }

    pub fn description(&self) -> String {
        let is_encoded = self.event.parts.iter().all(|part| part.config.is_ok());
        match self.origin() {
            Origin::Table(event) if self.is_changed() && self.matches.is_empty() => format!(
                "{} with some fields changed. As it stands in the table: {}",
                event.name(),
                event.brief()
            ),
            // Without the encoding there is no telling whether some table names it.
            Origin::Raw if !is_encoded => "A raw code.".to_owned(),
            origin => origin.description(),
        }
    }
}
