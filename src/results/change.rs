//! Whether two samples differ.

use serde::Serialize;
use statrs::distribution::{ContinuousCDF, StudentsT};

use super::statistics::Sample;

/// A change is the difference between a sample's mean and a baseline's, and how sure that is.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Change {
    pub difference: f64,
    /// Half the width of Welch's 95% interval, widened by the error bars of estimates.
    pub margin: Option<f64>,
    /// The difference as a percentage of the baseline, or `None` for a change from 0.
    pub percent: Option<f64>,
    pub percent_margin: Option<f64>,
    pub verdict: Verdict,
}

/// A verdict says whether a change can be told from noise.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Higher,
    Lower,
    /// The interval reaches to within 1% of no change.
    NoClearDifference,
    /// One side has a single run.
    TooFewRuns,
}

impl Change {
    /// `estimate_margin` is how far off the difference may be because the values are estimates.
    /// That error can be the same in every run, so their spread does not show it.
    pub fn between(baseline: &Sample, other: &Sample, estimate_margin: f64) -> Self {
        let difference = other.mean() - baseline.mean();
        let margin = welch_margin(baseline, other).map(|margin| margin.hypot(estimate_margin));
        let negligible = baseline.mean().abs() / 100.0;
        let verdict = match margin {
            None => Verdict::TooFewRuns,
            Some(margin) if difference - margin > negligible => Verdict::Higher,
            Some(margin) if difference + margin < -negligible => Verdict::Lower,
            Some(_) => Verdict::NoClearDifference,
        };
        let mut change = Self {
            difference,
            margin,
            percent: percent_of(baseline, difference),
            percent_margin: margin.and_then(|margin| percent_of(baseline, margin)),
            verdict,
        };
        // No change at all is 0%, even from a baseline of 0.
        if difference == 0.0 && margin.is_none_or(|margin| margin == 0.0) {
            change.percent = Some(0.0);
            change.percent_margin = margin;
        }
        change
    }

    pub fn exceeds(&self, limit_percent: f64) -> bool {
        /// A change of exactly the limit must not exceed it by a rounding error.
        const SLACK: f64 = 1e-9;
        match self.percent {
            Some(percent) => percent > limit_percent + SLACK,
            // Any rise from a baseline of 0 is above every limit.
            None => self.difference > 0.0,
        }
    }
}

fn percent_of(baseline: &Sample, amount: f64) -> Option<f64> {
    let percent = 100.0 * amount / baseline.mean().abs();
    percent.is_finite().then_some(percent)
}

/// Half the width of the 95% interval for the difference of two means, whose variances may differ.
fn welch_margin(a: &Sample, b: &Sample) -> Option<f64> {
    if a.count() < 2 || b.count() < 2 {
        return None;
    }
    let a_variance = a.standard_error().powi(2);
    let b_variance = b.standard_error().powi(2);
    let variance = a_variance + b_variance;
    if variance == 0.0 {
        return Some(0.0);
    }
    // The terms are in shares of the variance, because its square could overflow.
    let a_term = (a_variance / variance).powi(2) / (a.count() - 1) as f64;
    let b_term = (b_variance / variance).powi(2) / (b.count() - 1) as f64;
    let degrees_of_freedom = 1.0 / (a_term + b_term);
    let student = StudentsT::new(0.0, 1.0, degrees_of_freedom).ok()?;
    Some(student.inverse_cdf(0.975) * variance.sqrt())
}

/// How many values lie outside Tukey's fences.
pub fn outliers(values: &[f64]) -> usize {
    if values.is_empty() {
        return 0;
    }
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let low = sorted[values.len() / 4];
    let high = sorted[values.len() * 3 / 4];
    // Counters often repeat exactly, and a count that is off by one or by 1% is no outlier.
    let least_reach = f64::max(high.abs() / 100.0, high.abs().min(1.0));
    let reach = f64::max(1.5 * (high - low), least_reach);
    let is_outside = |&&value: &&f64| value < low - reach || value > high + reach;
    values.iter().filter(is_outside).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample(values: &[f64]) -> Sample {
        values.iter().copied().collect()
    }

    #[test]
    fn the_interval_uses_students_t() {
        // Both variances are 2.5, so the standard error is 1 with 8 degrees of freedom: t is 2.306.
        let change = Change::between(
            &sample(&[8.0, 9.0, 10.0, 11.0, 12.0]),
            &sample(&[11.0, 12.0, 13.0, 14.0, 15.0]),
            0.0,
        );
        assert!((change.margin.unwrap() - 2.306).abs() < 0.001);
        assert_eq!(
            (change.percent, change.verdict),
            (Some(30.0), Verdict::Higher)
        );
    }

    #[test]
    fn zero_variance_zero_baselines_and_single_runs_claim_only_what_they_show() {
        let (zeros, fives) = (sample(&[0.0, 0.0]), sample(&[5.0, 5.0]));
        let from_zero = Change::between(&zeros, &fives, 0.0);
        assert_eq!(
            (from_zero.percent, from_zero.verdict, from_zero.exceeds(1e6)),
            (None, Verdict::Higher, true)
        );
        let level = Change::between(&zeros, &zeros, 0.0);
        assert_eq!(
            (level.percent, level.verdict, level.exceeds(0.0)),
            (Some(0.0), Verdict::NoClearDifference, false)
        );
        assert_eq!(
            Change::between(&sample(&[1.0]), &fives, 0.0).verdict,
            Verdict::TooFewRuns
        );
    }

    #[test]
    fn a_command_is_called_different_from_itself_in_at_most_about_one_trial_in_twenty() {
        let mut random = fastrand::Rng::with_seed(7);
        let mut normal = move || (0..12).map(|_| random.f64()).sum::<f64>() - 6.0;
        // Times are skewed, and small counts take few values.
        let shapes: [fn(f64) -> f64; 4] = [
            |z| 1000.0 + 30.0 * z,
            |z| 1000.0 + 300.0 * z,
            |z| 1000.0 + 200.0 * z.exp(),
            |z| (3.0 + z).round(),
        ];
        for (number, shape) in shapes.into_iter().enumerate() {
            for runs in [5, 10, 30] {
                let mut draw = || (0..runs).map(|_| shape(normal())).collect::<Sample>();
                let verdicts = (0..2000).map(|_| Change::between(&draw(), &draw(), 0.0).verdict);
                let different = verdicts
                    .filter(|&verdict| verdict != Verdict::NoClearDifference)
                    .count();
                println!("shape {number}, {runs} runs: {different} of 2000");
                assert!(different <= 110);
            }
        }
    }

    #[test]
    fn one_stray_run_is_an_outlier_but_a_count_one_off_is_not() {
        assert_eq!(
            outliers(&[50.0, 51.0, 49.0, 50.0, 52.0, 50.0, 48.0, 90.0]),
            1
        );
        assert_eq!(
            outliers(&[50.0, 50.0, 50.0, 50.0, 50.0, 50.0, 50.0, 51.0]),
            0
        );
    }
}
