//! A report as text for people.

use std::fmt::Write;

use crate::figures::{count, rounded};
use crate::report::{Counts, DeviceKind, Explanation, Line, Report, Row, Status, Traffic};

const TEXT_WIDTH: usize = 112;

/// What is said before the first case.
pub(crate) fn opening(report: &Report) -> String {
    let device = &report.device;
    match device.kind {
        DeviceKind::Gpu => format!("{} on {}: {}\n", report.lesson, device.name, device.reason),
        DeviceKind::Emulator => format!(
            "{} on the emulator: {}\n\
             It counts work and does not time it. Fewer is better; 1.0× means that none is wasted.\n",
            report.lesson, device.reason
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
            .chain(row.explain.as_ref().map(lines))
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
        " --explain shows what each source line costs."
    } else {
        ""
    };
    format!("\n{passed} passed, {failed} failed, {skipped} skipped.{hint}\n")
}

/// A heading, and a cell for each row that has something to show.
type Column = (String, Vec<Option<String>>);

fn column<T>(heading: &str, rows: &[T], cell: impl Fn(&T) -> Option<String>) -> Column {
    (heading.to_owned(), rows.iter().map(cell).collect())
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
    let remark = |row: &&Row| row.reason.clone().filter(|_| row.status == Status::Skipped).unwrap_or_default();
    indent(&layout(columns, &rows.iter().map(remark).collect::<Vec<_>>()), "  ")
}

fn count_columns(rows: &[Option<Counts>], with_requests: bool) -> Vec<Column> {
    let nonzero = |heading, pick: fn(Counts) -> u64| {
        column(heading, rows, |&counts| Some(pick(counts?)).filter(|&n| n > 0).map(count))
    };
    let traffic = |heading, pick: fn(Counts) -> Traffic| {
        column(heading, rows, |&counts| {
            let Traffic { transactions, ideal, .. } = Some(pick(counts?)).filter(|traffic| traffic.ideal > 0)?;
            Some(format!("{} {:4.1}×", count(transactions), transactions as f64 / ideal as f64))
        })
    };
    let requests = with_requests.then(|| nonzero("global requests", |counts| counts.global.requests));
    let others = [
        traffic("global sectors", |counts| counts.global),
        traffic("shared wavefronts", |counts| counts.shared),
        traffic("constant reads", |counts| counts.constant),
        nonzero("global atomics", |counts| counts.global_atomics),
        nonzero("shared atomics", |counts| counts.shared_atomics),
        nonzero("instructions", |counts| counts.instructions),
        column("active lanes", rows, |&counts| Some(format!("{:.1}", counts?.active_lanes))),
    ];
    requests.into_iter().chain(others).collect()
}

/// The lines that touch memory, leave lanes idle or take a good share of the instructions. `--json` has them all.
fn lines(explanation: &Explanation) -> String {
    let instructions: u64 = explanation.lines.iter().map(|line| line.counts.instructions).sum();
    let notable = |Line { counts, .. }: &&Line| {
        let requests = counts.global.requests + counts.shared.requests + counts.constant.requests;
        requests > 0 || counts.active_lanes < 31.0 || counts.instructions * 10 > instructions
    };
    let shown: Vec<&Line> = explanation.lines.iter().filter(notable).collect();
    let mut columns = vec![column("line", &shown, |line| Some(format!("{}:{}", line.file, line.line)))];
    columns.extend(count_columns(&shown.iter().map(|line| Some(line.counts)).collect::<Vec<_>>(), true));
    let table = layout(columns, &shown.iter().map(|line| line.text.clone()).collect::<Vec<_>>());
    let picture = explanation.picture.as_ref().map(|picture| format!("\n\n{picture}")).unwrap_or_default();
    format!("{table}\n{}{picture}", wrap(&explanation.summary))
}

/// Aligns the columns that have anything in them, the first to the left. Each row ends with its remark.
fn layout(mut columns: Vec<Column>, remarks: &[String]) -> String {
    columns.retain(|(_, cells)| cells.iter().any(Option::is_some));
    let mut lines = vec![String::new(); remarks.len() + 1];
    for (place, (heading, cells)) in columns.iter().enumerate() {
        let cells = || [heading.as_str()].into_iter().chain(cells.iter().map(|cell| cell.as_deref().unwrap_or("")));
        let width = cells().map(|cell| cell.chars().count()).max().unwrap_or(0);
        for (line, cell) in lines.iter_mut().zip(cells()) {
            let _ = if place == 0 { write!(line, "{cell:width$}") } else { write!(line, "  {cell:>width$}") };
        }
    }
    for (line, remark) in lines.iter_mut().skip(1).zip(remarks).filter(|(_, remark)| !remark.is_empty()) {
        *line = format!("{}  {remark}", line.trim_end());
    }
    lines.iter().map(|line| line.trim_end().to_owned() + "\n").collect()
}

fn indent(text: &str, margin: &str) -> String {
    text.lines().map(|line| if line.is_empty() { "\n".to_owned() } else { format!("{margin}{line}\n") }).collect()
}

fn wrap(text: &str) -> String {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split(' ') {
        match lines.last_mut() {
            Some(line) if line.len() + word.len() < TEXT_WIDTH => *line += &format!(" {word}"),
            _ => lines.push(word.to_owned()),
        }
    }
    lines.join("\n")
}
