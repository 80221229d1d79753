//! The table that a run ends with.

use std::collections::BTreeSet;
use std::fmt::Write;

use lesson::report::{Report, Row, Status};

use crate::run::Verdict;

/// How many of one lesson's failures are shown in full.
const SHOWN_FAILURES: usize = 5;

/// The fastest of our rungs at one case, and what it is measured against.
pub struct Best<'a> {
    pub rung: &'a Row,
    pub baseline: Option<&'a Row>,
}

impl<'a> Best<'a> {
    /// That of the lesson's first case with a baseline, or else of its first case. It is never picked for its ratio.
    pub fn of(report: &'a Report) -> Option<Self> {
        let of_case = |case| {
            let timed = || report.rows(case).into_iter().filter(|row| row.status == Status::Pass && row.ms.is_some());
            let rung = timed().filter(|row| !row.baseline).reduce(|a, b| if b.ms < a.ms { b } else { a })?;
            Some(Self { rung, baseline: timed().find(|row| row.baseline) })
        };
        report.cases().into_iter().filter_map(of_case).min_by_key(|best| best.baseline.is_none())
    }
}

/// Such as "24 passed, 3 skipped".
pub fn tally(report: &Report) -> String {
    tally_of(|status| report.count(status))
}

fn tally_of(count: impl Fn(Status) -> usize) -> String {
    let counts = [(Status::Fail, "FAILED"), (Status::Pass, "passed"), (Status::Skipped, "skipped")];
    let counts = counts.into_iter().filter(|(status, _)| count(*status) > 0);
    counts.map(|(status, word)| format!("{} {word}", count(status))).collect::<Vec<_>>().join(", ")
}

pub fn summary(verdicts: &[Verdict]) -> String {
    let reports: Vec<_> = verdicts.iter().map(Verdict::whole_report).collect();
    let mut rows = vec![["Lesson", "Result", "Default cases", "Edge cases", "Time", "Best rung"].map(str::to_owned)];
    rows.extend(verdicts.iter().map(row));
    let widths: Vec<_> = (0..6).map(|at| rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0)).collect();
    // The emulator times nothing, so it has no best rung.
    let columns = if rows[1..].iter().all(|row| row[5].is_empty()) { 5 } else { 6 };

    let mut text = String::new();
    for row in &rows {
        let cells = row.iter().zip(&widths).take(columns).map(|(cell, width)| format!("{cell:width$}  "));
        let _ = writeln!(text, "{}", cells.collect::<String>().trim_end());
    }
    text.extend(reports.iter().map(skips));
    text.extend(reports.iter().map(failures));
    let devices: BTreeSet<_> =
        reports.iter().map(|report| report.device.title()).filter(|name| !name.is_empty()).collect();
    let place = devices.into_iter().map(|name| format!(" on {name}")).collect::<Vec<_>>().join(" and");
    let lessons = tally_of(|status| verdicts.iter().filter(|verdict| verdict.status() == status).count());
    text + &format!("\nLessons{place}: {lessons}\n")
}

fn row(verdict: &Verdict) -> [String; 6] {
    let Verdict { default, edges } = verdict;
    let result = match verdict.status() {
        Status::Pass => "pass",
        Status::Fail => "FAIL",
        Status::Skipped => "skipped",
    };
    let sweeps = Vec::from_iter(
        default.report.sweeps.iter().map(|sweep| format!("mean {:.2}×, worst {:.2}×", sweep.mean, sweep.worst)),
    );
    let best = Best::of(&default.report).filter(|_| sweeps.is_empty()).map_or_else(
        || sweeps.join("; "),
        |Best { rung, baseline }| {
            let against =
                baseline.zip(rung.vs_baseline).map(|(baseline, ratio)| format!(", {ratio:.2}× {}", baseline.rung));
            format!("{}{}", rung.rung, against.unwrap_or_default())
        },
    );
    let time = format!("{:.1} s", (default.time + edges.time).as_secs_f64());
    [default.report.lesson.clone(), result.to_owned(), tally(&default.report), tally(&edges.report), time, best]
}

/// Each rung that was skipped, once for each reason.
fn skips(report: &Report) -> String {
    let skipped = report.results.iter().filter(|row| row.status == Status::Skipped);
    let reasons: BTreeSet<_> =
        skipped.map(|row| (&row.rung, row.reason.as_deref().unwrap_or("no reason given"))).collect();
    reasons
        .iter()
        .map(|(rung, reason)| format!("\nskipped: {} {rung}: {}\n", report.lesson, indented(reason)))
        .collect()
}

fn failures(report: &Report) -> String {
    let mut text = String::new();
    for row in report.results.iter().filter(|row| row.status == Status::Fail).take(SHOWN_FAILURES) {
        let reason = indented(row.reason.as_deref().unwrap_or("no reason given"));
        let _ = writeln!(text, "\nFAILED: {} {} at {}: {reason}", report.lesson, row.rung, row.case);
    }
    if let more @ 1.. = report.count(Status::Fail).saturating_sub(SHOWN_FAILURES) {
        let _ = writeln!(text, "\nFAILED: {} has {more} more; --json lists them", report.lesson);
    }
    text
}

fn indented(text: &str) -> String {
    text.trim_end().replace('\n', "\n    ")
}
