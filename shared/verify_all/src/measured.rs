//! What a lesson's README shows of its records: a plot near its top, and every figure at its end.

use std::fmt::Write;
use std::path::PathBuf;

use lesson::plot;
use lesson::report::{Grid, Row, Status, rounded};

use crate::markdown::{header, line, rate, ratio, text, time, with_block};
use crate::record::Record;
use crate::table::Best;

/// More cases than this side by side would not fit a page.
const CASES_PER_TABLE: usize = 4;

/// A lesson's records on one card.
pub struct Entry {
    pub folder: PathBuf,
    pub record: Record,
    pub sweep: Option<Record>,
    /// The case to draw, if a headline names one.
    pub case: Option<String>,
}

impl Entry {
    /// The plot's path under docs/, and its text. A lesson that times nothing has none.
    pub fn ladder(&self) -> Option<(String, String)> {
        let report = &self.record.report;
        let case = self.case.as_ref().or(Best::of(report).map(|best| &best.rung.case))?;
        Some((format!("plots/{}.svg", self.record.stem()), plot::ladder(report, case)))
    }

    /// Likewise.
    pub fn sweep_plot(&self) -> Option<(String, String)> {
        self.sweep.as_ref().map(|sweep| (format!("plots/{}.sweep.svg", sweep.stem()), plot::svg(&sweep.report)))
    }

    /// Its lines of recorded.tsv. Estimates are for an operation's first case there, so the headline's leads.
    pub fn times(&self) -> String {
        let report = &self.record.report;
        let card = report
            .device
            .name
            .split(' ')
            .find(|word| word.contains(|letter: char| letter.is_ascii_digit()))
            .unwrap_or(&report.device.name);
        let line = |row: &Row| {
            let (ms, [amount, bytes]) =
                (rounded(row.ms?), row.work.as_ref().map_or([0.0; 2], |work| [work.amount, work.bytes]));
            let grid = |it: &Grid| format!("{},{},{},{}", it.kernel, it.launches, it.blocks, it.threads);
            let grids = Vec::from_iter(row.grids.iter().map(grid)).join(" ");
            Some(format!("{}\t{card}\t{}\t{}\t{ms}\t{amount}\t{bytes}\t{grids}\n", report.lesson, row.case, row.rung))
        };
        let mut rows = Vec::from_iter(&report.results);
        rows.sort_by_key(|row| Some(&row.case) != self.case.as_ref());
        rows.into_iter().filter_map(line).collect()
    }

    /// From the lesson's folder.
    fn docs(&self) -> String {
        "../".repeat(self.folder.iter().count()) + "docs"
    }

    fn figures(&self) -> String {
        let Record { command, edge_cases, report } = &self.record;
        let (card, driver, stem) = (text(&report.device.name), text(&report.device.driver), self.record.stem());
        let (docs, edge_cases) = (self.docs(), text(edge_cases));
        let mut section = format!(
            "\nOn {card}, with a CUDA {driver} driver: `{command}` ([report]({docs}/results/{stem}.json), \
             [method]({docs}/performance.md#method)).\nEdge cases in the same run: {edge_cases}.\n\n\
             <details><summary>Each rung's time, rate and speed over the baseline</summary>\n"
        );
        let rungs_of = |case| report.rows(case).into_iter().map(|row| (&row.rung, row.baseline)).collect::<Vec<_>>();
        let cases = report.cases();
        for cases in cases.chunk_by(|a, b| rungs_of(a) == rungs_of(b)).flat_map(|alike| alike.chunks(CASES_PER_TABLE)) {
            section += "\n";
            section += &header(&[&["Rung"], cases].concat());
            for (index, (rung, is_baseline)) in rungs_of(cases[0]).into_iter().enumerate() {
                let name = format!("{}{}", text(rung), if is_baseline { " (baseline)" } else { "" });
                let cells = cases.iter().map(|case| cell(report.rows(case)[index]));
                section += &line(&std::iter::once(name).chain(cells).collect::<Vec<_>>());
            }
        }
        section += "\n</details>\n";
        if let Some((path, _)) = self.sweep_plot() {
            let _ = writeln!(section, "\nWith `--sweep` ([report]({docs}/results/sweeps/{stem}.json)):\n");
            let _ = writeln!(section, "![The best rung's speed over its baseline's, at each size]({docs}/{path})");
        }
        section
    }
}

/// A lesson's README, brought up to date with its entries, of which there is at least one.
pub fn readme(old: &str, entries: &[Entry]) -> String {
    let mut page = old.to_owned();
    if let Some((path, _)) = entries[0].ladder() {
        let after_introduction = old.match_indices("\n\n").nth(1).map_or(old.len(), |(at, _)| at + 1);
        let plot = format!("[![The speed of each rung]({}/{path})](#measured)\n", entries[0].docs());
        page = with_block(&page, "plot", &plot, after_introduction);
    }
    let figures = "## Measured\n".to_owned() + &entries.iter().map(Entry::figures).collect::<String>();
    with_block(&page, "measured", &figures, page.len())
}

fn cell(row: &Row) -> String {
    if row.status == Status::Skipped {
        return format!(
            "skipped: {}",
            text(row.reason.as_deref().and_then(|reason| reason.lines().next()).unwrap_or(""))
        );
    }
    let against = row.vs_baseline.filter(|_| !row.baseline).map(ratio);
    let figures: Vec<_> = [time(row), rate(row), against].into_iter().flatten().collect();
    if figures.is_empty() { "passed, not timed".to_owned() } else { figures.join(", ") }
}
