//! Means and spreads.

/// A sample is the mean and variance of some values, kept up by Welford's method as they come.
#[derive(Debug, Clone, Copy, Default)]
pub struct Sample {
    count: u64,
    mean: f64,
    /// The sum of the squared distances from the mean.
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
        let from_old_mean = value - self.mean;
        self.mean += from_old_mean / self.count as f64;
        self.squares += from_old_mean * (value - self.mean);
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn mean(&self) -> f64 {
        self.mean
    }

    /// The standard deviation, or `None` for a single value, which shows no spread either way.
    pub fn deviation(&self) -> Option<f64> {
        if self.count < 2 {
            return None;
        }
        Some((self.squares / (self.count - 1) as f64).sqrt())
    }

    pub fn standard_error(&self) -> f64 {
        match self.deviation() {
            Some(deviation) => deviation / (self.count as f64).sqrt(),
            None => 0.0,
        }
    }

    /// The standard error as a percentage of the mean, which perf calls noise. One value has none.
    pub fn noise(&self) -> Option<f64> {
        self.deviation()?;
        if self.mean == 0.0 {
            return Some(0.0);
        }
        Some(100.0 * self.standard_error() / self.mean)
    }
}

impl FromIterator<f64> for Sample {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        let mut sample = Self::default();
        for value in values {
            sample.add(value);
        }
        sample
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn noise_is_perfs() {
        let runs = Sample::from_iter([100.0, 200.0, 300.0]);
        let noise = runs.noise().unwrap();
        assert_eq!(format!("{} {noise:.2}", runs.mean()), "200 28.87");
        assert_eq!(Sample::from_iter([100.0]).noise(), None);
    }
}
