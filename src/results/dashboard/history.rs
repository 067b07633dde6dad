//! A gauge's recent intervals, in little memory.

use std::collections::VecDeque;
use std::iter;

use super::{Doubts, Indication, Magnitude};

/// How many intervals are remembered, which is enough to fill a wide screen.
pub(super) const LENGTH: u8 = 240;

/// A history holds the latest intervals. Like ones are kept once, so that a task that sleeps
/// takes next to no room.
#[derive(Debug, Clone, Default)]
pub(super) struct History {
    latest: Indication,
    /// From the oldest to the latest.
    streaks: VecDeque<Streak>,
    /// The intervals in all the streaks.
    intervals: u8,
}

/// A streak is a series of intervals that a sparkline could not tell apart.
#[derive(Debug, Clone, Copy)]
struct Streak {
    sketch: Sketch,
    intervals: u8,
}

/// A sketch is an indication with only as much detail as a sparkline shows.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Sketch {
    Absent,
    Known(f32, Doubts),
    Undefined,
    Unknown,
}

impl History {
    pub fn latest(&self) -> Indication {
        self.latest
    }

    pub fn push(&mut self, indication: Indication) {
        self.latest = indication;
        if self.intervals == LENGTH {
            self.forget_oldest();
        }
        self.intervals += 1;
        let sketch = Sketch::from(indication);
        match self.streaks.back_mut() {
            Some(last) if last.sketch == sketch => last.intervals += 1,
            _ => self.streaks.push_back(Streak {
                sketch,
                intervals: 1,
            }),
        }
    }

    fn forget_oldest(&mut self) {
        self.intervals -= 1;
        if let Some(oldest) = self.streaks.front_mut()
            && oldest.intervals > 1
        {
            oldest.intervals -= 1;
            return;
        }
        self.streaks.pop_front();
        if self.streaks.len() == 1 {
            self.streaks.shrink_to_fit();
        }
    }

    pub fn newest_first(&self) -> impl Iterator<Item = Indication> {
        let streaks = self.streaks.iter().rev();
        streaks.flat_map(|streak| iter::repeat_n(streak.sketch.into(), streak.intervals.into()))
    }
}

impl From<Indication> for Sketch {
    fn from(indication: Indication) -> Self {
        match indication {
            Indication::Absent => Self::Absent,
            Indication::Known(magnitude) => Self::Known(magnitude.value as f32, magnitude.doubts),
            Indication::Undefined => Self::Undefined,
            Indication::Unknown => Self::Unknown,
        }
    }
}

impl From<Sketch> for Indication {
    fn from(sketch: Sketch) -> Self {
        match sketch {
            Sketch::Absent => Self::Absent,
            Sketch::Known(value, doubts) => Self::Known(Magnitude {
                doubts,
                ..Magnitude::exactly(value.into())
            }),
            Sketch::Undefined => Self::Undefined,
            Sketch::Unknown => Self::Unknown,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn push(history: &mut History, value: u32) {
        history.push(Indication::Known(Magnitude::exactly(value.into())));
    }

    #[test]
    fn it_keeps_the_latest_intervals_and_no_more() {
        let mut history = History::default();
        for interval in 0..1000 {
            push(&mut history, interval / 3);
        }
        let kept: Vec<Option<f64>> = history.newest_first().map(Indication::value).collect();
        let latest = (760..1000)
            .rev()
            .map(|interval| Some((interval / 3).into()));
        assert_eq!(kept, latest.collect::<Vec<_>>());
    }

    #[test]
    fn a_task_that_falls_asleep_gives_its_room_back() {
        let mut history = History::default();
        for value in 1..500 {
            push(&mut history, value);
        }
        assert!(history.streaks.capacity() >= usize::from(LENGTH));
        for _ in 0..LENGTH {
            push(&mut history, 0);
        }
        assert_eq!(history.streaks.capacity(), 1);
        assert_eq!(history.newest_first().count(), usize::from(LENGTH));
    }
}
