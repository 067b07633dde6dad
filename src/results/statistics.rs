//! Means, spreads, and whether two of them differ.

/// A running mean and variance, by Welford's method.
#[derive(Debug, Clone, Copy, Default)]
pub struct Sample {
    count: u64,
    mean: f64,
    squares: f64,
}

impl Sample {
    pub fn of_zeros(count: u64) -> Self {
        Self {
            count,
            ..Self::default()
        }
    }

    pub fn add(&mut self, value: f64) {
        self.count += 1;
        let before = value - self.mean;
        self.mean += before / self.count as f64;
        self.squares += before * (value - self.mean);
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn mean(&self) -> f64 {
        self.mean
    }

    /// `None` for a single value, which shows no spread either way.
    pub fn deviation(&self) -> Option<f64> {
        (self.count > 1).then(|| (self.squares / (self.count - 1) as f64).sqrt())
    }

    pub fn standard_error(&self) -> f64 {
        self.deviation()
            .map_or(0.0, |deviation| deviation / (self.count as f64).sqrt())
    }

    /// perf's "noise": the standard error as a percentage of the mean.
    pub fn noise(&self) -> f64 {
        if self.mean == 0.0 {
            0.0
        } else {
            100.0 * self.standard_error() / self.mean
        }
    }
}

impl FromIterator<f64> for Sample {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        let mut sample = Self::default();
        values.into_iter().for_each(|value| sample.add(value));
        sample
    }
}
