//! What a case printed through the functions of `prelude.sh`, and the checks that cases share.

use serde_json::Value;

use super::model::Known;

/// A row of `stat -j`, pmuctl's or perf's.
#[derive(Debug)]
pub struct Row {
    /// In lower case, without its PMU and modifiers.
    pub event: String,
    /// Empty unless the row's name has one.
    pub pmu: String,
    /// The count as it was printed, which may be `<not counted>` or `<not supported>`.
    pub printed: String,
    /// The percentage of the time for which it ran.
    pub share: f64,
    pub running_ms: f64,
    /// The whole row, for its CPU, socket, cache or cgroup.
    pub json: Value,
}

/// Splits `pmu/event/u`, `event:u [pmu]` or `event:u` into the event and the PMU.
fn split_name(name: &str) -> (String, String) {
    let name = name.to_lowercase();
    let (name, pmu) = name
        .trim_end_matches(']')
        .split_once(" [")
        .unwrap_or((&name, ""));
    let (event, pmu) = match name.split('/').collect::<Vec<_>>()[..] {
        [pmu, event, _] => (event, pmu),
        _ => (name, pmu),
    };
    let event = event.split(':').next().unwrap();
    (event.replace("cpu-cycles", "cycles"), pmu.to_owned())
}

impl Row {
    pub fn is_counted(&self) -> bool {
        !self.printed.starts_with('<')
    }

    #[track_caller]
    pub fn count(&self) -> f64 {
        assert!(self.is_counted(), "{} is {}", self.event, self.printed);
        self.printed.parse().unwrap()
    }

    /// The count is within `percent` of the truth.
    #[track_caller]
    pub fn assert_near(&self, truth: f64, percent: f64) {
        let count = self.count();
        let is_near = (count - truth).abs() <= truth * percent / 100.0;
        assert!(
            is_near,
            "{} is {count}, not within {percent}% of {truth}",
            self.event
        );
    }

    #[track_caller]
    pub fn assert_share(&self, least: f64, most: f64) {
        let (event, share) = (&self.event, self.share);
        assert!(
            least <= share && share <= most,
            "{event} ran {share}%, not {least}-{most}%"
        );
    }
}

/// The rows and metrics that one tool printed.
#[derive(Default)]
pub struct Counts {
    pub rows: Vec<Row>,
    /// The names and values of the metrics that have a value.
    pub metrics: Vec<(String, f64)>,
}

impl Counts {
    fn add(&mut self, line: &str) {
        let Ok(json) = serde_json::from_str::<Value>(line) else {
            return;
        };
        let text = |key: &str| json[key].as_str().unwrap_or_default();
        if let Ok(value) = text("metric-value").parse::<f64>()
            && value.is_finite()
        {
            // The name comes after the unit, and before the PMU if there is one.
            let mut words = text("metric-unit").split_whitespace();
            let name = words
                .rfind(|word| !word.starts_with('['))
                .unwrap_or_default();
            self.metrics.push((name.to_owned(), value));
        }
        if !text("event").is_empty() {
            let (event, pmu) = split_name(text("event"));
            self.rows.push(Row {
                event,
                pmu,
                printed: text("counter-value").to_owned(),
                share: json["pcnt-running"].as_f64().unwrap(),
                running_ms: json["event-runtime"].as_f64().unwrap() / 1e6,
                json,
            });
        }
    }

    /// The event's rows. A name without a PMU means those of any PMU but `cpu_atom`.
    pub fn rows_of(&self, name: &str) -> Vec<&Row> {
        let (event, pmu) = split_name(name);
        let on_pmu = |row: &Row| {
            if pmu.is_empty() {
                row.pmu != "cpu_atom"
            } else {
                row.pmu == pmu
            }
        };
        self.rows
            .iter()
            .filter(|row| row.event == event && on_pmu(row))
            .collect()
    }

    #[track_caller]
    pub fn row(&self, name: &str) -> &Row {
        let rows = self.rows_of(name);
        assert!(!rows.is_empty(), "there is no row for {name}");
        rows[0]
    }

    #[track_caller]
    pub fn assert_metric(&self, name: &str, truth: f64, tolerance: f64) {
        let found = self.metrics.iter().find(|(metric, _)| metric == name);
        let Some((_, value)) = found else {
            panic!("{name} has no value")
        };
        assert!(
            (value - truth).abs() <= tolerance,
            "{name} is {value}, not {truth}"
        );
    }
}

#[derive(Default)]
pub struct Output {
    /// The exit status of `count`.
    pub status: Option<i32>,
    pub stat: Counts,
    pub witness: Counts,
    pub rival: Counts,
    pub plan: Value,
    pub doctor: Value,
    /// The run as `--save` wrote it. Only this has each row's status and margin, and the hints.
    pub saved: Value,
    /// The notes and errors of `count`, and all that other commands printed.
    pub said: String,
}

impl Output {
    pub fn parse(text: &str) -> Self {
        let mut output = Self::default();
        for line in text.lines() {
            match line.split_once(": ") {
                Some(("status", code)) => output.status = code.parse().ok(),
                Some(("saved", json)) => output.saved = serde_json::from_str(json).unwrap(),
                Some(("plan", json)) => output.plan = serde_json::from_str(json).unwrap(),
                Some(("doctor", json)) => output.doctor = serde_json::from_str(json).unwrap(),
                Some(("perf", row)) => output.witness.add(row),
                Some(("rival", row)) => output.rival.add(row),
                _ if line.starts_with('{') => output.stat.add(line),
                _ => output.said += &format!("{line}\n"),
            }
        }
        for notes in ["notes_before", "notes_after"] {
            for note in items(&output.saved[notes]) {
                if note["kind"] == "hint" {
                    output.said += &format!("{}\n", note["text"].as_str().unwrap());
                }
            }
        }
        output
    }

    /// The part of a case's output that is worth showing when it fails.
    pub fn abridged(text: &str) -> String {
        let lines = text.lines().filter(|line| !line.starts_with("saved: "));
        let squeeze = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
        let lines: Vec<String> = lines
            .take(80)
            .map(|line| format!("{:.2000}", squeeze(line)))
            .collect();
        lines.join("\n")
    }

    #[track_caller]
    pub fn says(&self, text: &str) {
        assert!(self.said.contains(text), "no `{text}` in:\n{}", self.said);
    }

    #[track_caller]
    pub fn never_says(&self, text: &str) {
        assert!(!self.said.contains(text), "`{text}` in:\n{}", self.said);
    }

    #[track_caller]
    pub fn blames_nobody(&self) {
        self.never_says("taken away");
        self.never_says("another program");
    }

    #[track_caller]
    pub fn assert_succeeded(&self) {
        assert_eq!(self.status, Some(0), "the exit status");
    }

    /// The event's entry in the saved run, with its `status` and `margin_percent`.
    #[track_caller]
    pub fn saved_count(&self, name: &str) -> &Value {
        let printed_name = &self.stat.row(name).json["event"];
        let counts = items(&self.saved["runs"][0]["total"]["counts"]);
        counts
            .iter()
            .find(|count| count["event"] == *printed_name)
            .unwrap()
    }

    /// The metric's `status` in the saved run. On a hybrid CPU its name there ends with its PMU.
    #[track_caller]
    pub fn metric_status(&self, name: &str) -> &Value {
        for figure in items(&self.saved["runs"][0]["total"]["metrics"]) {
            if figure["metric"].as_str().unwrap().split(' ').next() == Some(name) {
                return &figure["status"];
            }
        }
        panic!("the saved run has no metric {name}")
    }

    #[track_caller]
    pub fn assert_marked(&self, name: &str, status: &str) {
        assert_eq!(
            self.saved_count(name)["status"],
            status,
            "the status of {name}"
        );
    }

    /// Each event is within `percent` of what it counts in `millions` of instructions.
    #[track_caller]
    pub fn assert_counts(&self, events: &[Known], millions: u64, percent: f64) {
        self.assert_succeeded();
        assert!(!events.is_empty());
        for event in events {
            self.stat
                .row(&event.name)
                .assert_near((event.rate * millions) as f64, percent);
        }
    }

    /// Each event ran for between these percentages of the time.
    #[track_caller]
    pub fn assert_shares(&self, events: &[Known], least: f64, most: f64) {
        for event in events {
            self.stat.row(&event.name).assert_share(least, most);
        }
    }

    /// pmuctl has a count for each event that perf counted on CPU 0's kind of core, and is within
    /// `percent` of perf's. Software events are not compared: the tools cause some themselves.
    #[track_caller]
    pub fn assert_agrees_with_perf(&self, percent: f64) {
        const SOFTWARE: [&str; 4] = [
            "task-clock",
            "context-switches",
            "cpu-migrations",
            "page-faults",
        ];
        self.assert_succeeded();
        let mut compared = 0;
        for theirs in &self.witness.rows {
            if theirs.is_counted()
                && theirs.pmu != "cpu_atom"
                && !SOFTWARE.contains(&theirs.event.as_str())
            {
                self.stat
                    .row(&theirs.event)
                    .assert_near(theirs.count(), percent);
                compared += 1;
            }
        }
        assert!(compared > 0, "perf counted nothing");
    }

    /// Each event ran for the share of the time that `plan` gave it, to within a few ticks.
    #[track_caller]
    pub fn assert_plan_held(&self) {
        self.assert_succeeded();
        assert_eq!(self.plan["probed"], true);
        for event in items(&self.plan["events"]) {
            let row = self.stat.row(event["name"].as_str().unwrap());
            assert_eq!(
                row.is_counted(),
                event["problem"].is_null(),
                "{event} against {row:?}"
            );
            if row.is_counted() {
                let planned = 100.0 * event["coverage"].as_f64().unwrap();
                row.assert_share(planned - 4.0, planned + 4.0);
            }
        }
        self.never_says("taken away");
    }

    /// The rival ran, and none of its events was ever off the counters.
    #[track_caller]
    pub fn assert_rival_undisturbed(&self) {
        assert!(!self.rival.rows.is_empty(), "the rival did not run");
        for row in &self.rival.rows {
            assert!(row.count() > 0.0, "the rival's {} reads 0", row.event);
            row.assert_share(100.0, 100.0);
        }
    }
}

/// The items of a JSON array, or none if it is missing.
pub fn items(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}

/// A PMU's entry in the JSON of `plan` or `doctor`.
#[track_caller]
pub fn pmu_in<'a>(json: &'a Value, name: &str) -> &'a Value {
    let found = items(&json["pmus"]).iter().find(|pmu| pmu["name"] == name);
    found.expect("the PMU is not listed")
}
