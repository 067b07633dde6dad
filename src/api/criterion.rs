//! Lets a Criterion benchmark count an event in place of time.

use std::cell::RefCell;
use std::fmt;

use criterion::Throughput;
use criterion::measurement::{Measurement, ValueFormatter};

use super::{Counting, Error, ErrorKind, Events, Machine, Target, Value, Warning};

/// One event as a measurement for Criterion 0.8. It needs the `criterion` feature.
///
/// It counts the thread that made it, with the threads and children that start after that.
///
/// ```
/// use criterion::Criterion;
/// use pmuctl::EventMeasurement;
///
/// let faults = EventMeasurement::new("page-faults")?;
/// // Criterion cannot plot samples that are all the same, as counts often are.
/// let criterion = Criterion::default().with_measurement(faults).without_plots();
/// # Ok::<(), pmuctl::Error>(())
/// ```
///
/// # Panics
/// Criterion cannot be told of an estimate or a failure. So a benchmark panics if the event was not
/// counted for the whole of a sample, as when another program takes its counter.
pub struct EventMeasurement {
    counting: RefCell<Counting>,
    /// How many of its unit one count is worth.
    scale: f64,
    units: Units,
}

impl EventMeasurement {
    /// Starts to count one event, which is written as for [`Events::with_events`].
    pub fn new(event: &str) -> Result<Self, Error> {
        let events = Events::new().with_events(event);
        let plan = Machine::local()?.plan(&events, &Target::calling_thread())?;
        let counting = plan.start()?;
        let counts: Vec<_> = counting.interval().events().collect();
        let [count] = counts[..] else {
            let message = format!(
                "a benchmark measures one event, and `{event}` is {}",
                counts.len()
            );
            return Err(Error::new(ErrorKind::InvalidInput, message));
        };
        if plan
            .warnings()
            .iter()
            .any(|warning| matches!(warning, Warning::WiderThanTarget { .. }))
        {
            let message = format!("{event} counts more than the benchmark's own threads");
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        Ok(Self {
            scale: count.scale(),
            units: Units::of(format!("{} {}", count.unit(), count.name()).trim()),
            counting: RefCell::new(counting),
        })
    }
}

impl Measurement for EventMeasurement {
    type Intermediate = ();
    type Value = u64;

    fn start(&self) {
        self.counting.borrow_mut().end_interval();
    }

    fn end(&self, (): ()) -> u64 {
        let mut counting = self.counting.borrow_mut();
        match counting
            .end_interval()
            .events()
            .next()
            .map(|count| count.value())
        {
            Some(Value::Counted(count)) => count,
            _ => panic!(
                "{} was not counted for the whole of a sample",
                self.units.plain
            ),
        }
    }

    fn add(&self, first: &u64, second: &u64) -> u64 {
        first + second
    }

    fn zero(&self) -> u64 {
        0
    }

    fn to_f64(&self, count: &u64) -> f64 {
        *count as f64 * self.scale
    }

    fn formatter(&self) -> &dyn ValueFormatter {
        &self.units
    }
}

impl fmt::Debug for EventMeasurement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("EventMeasurement")
            .field(&self.units.plain)
            .finish()
    }
}

/// The units are what Criterion prints after a number. It wants them to last for ever.
struct Units {
    plain: &'static str,
    per_bit: &'static str,
    per_byte: &'static str,
    per_element: &'static str,
}

impl Units {
    fn of(event: &str) -> Self {
        Self {
            plain: event.to_owned().leak(),
            per_bit: format!("{event}/bit").leak(),
            per_byte: format!("{event}/byte").leak(),
            per_element: format!("{event}/element").leak(),
        }
    }
}

impl ValueFormatter for Units {
    fn scale_values(&self, _typical: f64, _values: &mut [f64]) -> &'static str {
        self.plain
    }

    fn scale_throughputs(
        &self,
        _typical: f64,
        throughput: &Throughput,
        values: &mut [f64],
    ) -> &'static str {
        let (amount, unit) = match *throughput {
            Throughput::Bits(bits) => (bits, self.per_bit),
            Throughput::Bytes(bytes) | Throughput::BytesDecimal(bytes) => (bytes, self.per_byte),
            Throughput::Elements(elements) | Throughput::ElementsAndBytes { elements, .. } => {
                (elements, self.per_element)
            }
        };
        for value in values {
            *value /= amount as f64;
        }
        unit
    }

    fn scale_for_machines(&self, _values: &mut [f64]) -> &'static str {
        self.plain
    }
}
