//! A report as text for people.

use std::fmt::Write;

use cuda_emu::explain::table::{column, count_columns, indent, layout};

use crate::figures::rounded;
use crate::report::{DeviceKind, Projection, Report, Row, Status};

/// What is said before the first case.
pub(crate) fn opening(report: &Report) -> String {
    let device = &report.device;
    match device.kind {
        DeviceKind::Gpu => format!("{} on {}: {}\n", report.lesson, device.name, device.reason),
        DeviceKind::Emulator => format!(
            "{} on the emulator{}: {}\n\
             It counts work, and estimates times from that. Fewer is better; 1.0× means that none is wasted.\n",
            report.lesson,
            device.other_card().map(|card| format!(" as {card}")).unwrap_or_default(),
            device.reason
        ),
    }
}

/// One case: the lesson's notes, the table, and then what there is to say about each rung.
pub(crate) fn case(report: &Report, case: &str) -> String {
    let rows = report.rows(case);
    let notes = |rung: Option<&str>| {
        let about = report.notes.iter().filter(|note| note.case == case && note.rung.as_deref() == rung);
        about.map(|note| note.text.trim_end().to_owned()).collect::<Vec<_>>()
    };
    let mut text = format!("\n{case}\n");
    notes(None).iter().for_each(|note| text += &(indent(note, "  ") + "\n"));
    text += &rungs(&rows);
    for row in rows {
        let failure = row.reason.clone().filter(|_| row.status == Status::Fail);
        let heading = if failure.is_some() { " failed" } else { "" };
        let warnings = row.warnings.iter().map(|warning| format!("warning: {}", warning.text));
        let parts: Vec<String> = failure
            .into_iter()
            .chain(warnings)
            .chain(notes(Some(&row.rung)))
            .chain(row.explain.as_ref().map(ToString::to_string))
            .collect();
        if !parts.is_empty() {
            let _ = write!(text, "\n  {}{heading}:\n{}", row.rung, indent(&parts.join("\n\n"), "    "));
        }
    }
    text
}

/// What is said after the last case.
pub(crate) fn closing(report: &Report) -> String {
    let [passed, failed, skipped] = [Status::Pass, Status::Fail, Status::Skipped].map(|status| report.count(status));
    let unexplained = report.results.iter().all(|row| row.explain.is_none());
    let hint = if report.device.kind == DeviceKind::Emulator && unexplained && failed == 0 && passed > 0 {
        " --explain says why, line by line."
    } else {
        ""
    };
    let sweeps: String = report.sweeps.iter().map(|sweep| format!("\n{}", sweep.summary())).collect();
    let sweeps = if sweeps.is_empty() { sweeps } else { sweeps + "\n" };
    format!("{sweeps}\n{passed} passed, {failed} failed, {skipped} skipped.{hint}\n")
}

fn rungs(rows: &[&Row]) -> String {
    let status = |row: &&Row| match row.status {
        Status::Pass => "pass",
        Status::Fail => "FAIL",
        Status::Skipped => "skipped",
    };
    let baseline = rows.iter().find(|row| row.baseline && row.vs_baseline.is_some());
    let mut columns = vec![
        column("rung", rows, |row| Some(row.rung.clone())),
        column("check", rows, |row| Some(status(row).to_owned())),
        column("error", rows, |row| {
            row.error.map(|error| if error == 0.0 { "0".into() } else { format!("{error:.1e}") })
        }),
        column("ms", rows, |row| row.ms.map(rounded)),
        column("spread", rows, |row| Some(format!("{:.1}%", 100.0 * row.spread?))),
        column("rate", rows, |row| Some(format!("{} {}", rounded(row.rate?), row.unit.as_ref()?))),
        column(&format!("vs {}", baseline.map_or("", |row| &row.rung)), rows, |row| {
            Some(format!("{:.3}×", row.vs_baseline?))
        }),
    ];
    columns.extend(count_columns(&rows.iter().map(|row| row.counts).collect::<Vec<_>>(), false));
    let estimates = Vec::from_iter(rows.iter().map(|row| row.estimate.as_ref()));
    let remark = |row: &&Row| row.reason.clone().filter(|_| row.status == Status::Skipped).unwrap_or_default();
    let table = indent(&layout(columns, &rows.iter().map(remark).collect::<Vec<_>>()), "  ");
    table + &estimates.into_iter().flatten().next().map_or_else(String::new, |first| estimated(rows, first))
}

/// A second table, so that nobody takes an estimate for a count or a measurement.
fn estimated(rows: &[&Row], first: &Projection) -> String {
    let rows = Vec::from_iter(rows.iter().filter_map(|row| Some((*row, row.estimate.as_ref()?))));
    let recorded_on = rows.iter().find_map(|(_, it)| it.recorded_on.as_deref()).unwrap_or_default();
    let columns = vec![
        column("rung", &rows, |(row, _)| Some(row.rung.clone())),
        column("estimated ms", &rows, |(_, it)| Some(rounded(it.estimate.estimated_ms))),
        column("estimated rate", &rows, |(row, it)| {
            Some(format!("{} {}", rounded(it.estimated_rate?), row.work.as_ref()?.unit()))
        }),
        column("bound", &rows, |(_, it)| Some(it.estimate.bound.clone())),
        column(&format!("ms recorded on an {recorded_on}"), &rows, |(_, it)| it.recorded_ms.map(rounded)),
    ];
    let heading = format!("\n  Estimated for {} at {}:\n", first.estimate.card_in_words(), first.case);
    heading + &indent(&layout(columns, &vec![String::new(); rows.len()]), "  ")
}
