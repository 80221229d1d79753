//! The text of docs/performance.md.

use std::fmt::Write;
use std::path::PathBuf;

use lesson::plot;
use lesson::report::{Report, Row, Status, rounded};

use crate::record::Record;

const INTRODUCTION: &str = "\
# Performance

<!-- Made by `scripts/verify_all --write-docs` from docs/results. Do not edit it by hand. -->

Every figure here comes from a recorded run in which each rung's output was also checked. A time is the median of
repeated runs between CUDA events, after a warm-up and with a cold L2 cache. A ratio is the rung's speed over the
baseline's in the same run, so above 1 is faster. [Verifying](verifying.md#recording-results) says how to record a card.

A best rung is simply the quickest row. In a few lessons it does a lighter job than the baseline, such as `fp16` or
`resident`; each lesson's README says what its rows do.
";

/// More cases than this side by side would not fit a page.
const CASES_PER_TABLE: usize = 4;

/// A record, and the folder of its lesson.
pub struct Entry {
    pub folder: PathBuf,
    pub record: Record,
}

/// The fastest of our rungs at one case, and what it is measured against.
pub struct Best<'a> {
    pub rung: &'a Row,
    pub baseline: Option<&'a Row>,
}

impl<'a> Best<'a> {
    fn of_each_case(report: &'a Report) -> Vec<Self> {
        let of_case = |case| {
            let timed = || report.rows(case).into_iter().filter(|row| row.status == Status::Pass && row.ms.is_some());
            let rung = timed().filter(|row| !row.baseline).reduce(|a, b| if b.ms < a.ms { b } else { a })?;
            Some(Self { rung, baseline: timed().find(|row| row.baseline) })
        };
        report.cases().into_iter().filter_map(of_case).collect()
    }

    /// That of the lesson's first case with a baseline, or else of its first case. It is never picked for its ratio.
    pub fn headline(report: &'a Report) -> Option<Self> {
        Self::of_each_case(report).into_iter().min_by_key(|best| best.baseline.is_none())
    }
}

impl Entry {
    /// The headline case's ladder, then every case with its roofline: each one's path under docs/, and its text.
    pub fn plots(&self) -> Vec<(String, String)> {
        let (report, stem) = (&self.record.report, self.record.stem());
        let Some(best) = Best::headline(report) else { return Vec::new() };
        let ladder = (format!("plots/{stem}.svg"), plot::ladder(report, &best.rung.case));
        vec![ladder, (format!("plots/{stem}.all.svg"), plot::svg(report))]
    }
}

pub fn page(entries: &[Entry]) -> String {
    let mut page = INTRODUCTION.to_owned();
    if entries.is_empty() {
        return page + "\nNo results are recorded.\n";
    }
    let mut cards: Vec<_> = entries.iter().map(|entry| &entry.record.report.device.name).collect();
    cards.sort();
    cards.dedup();
    for card in cards {
        let _ = writeln!(page, "\n## Best rungs on {}\n", text(card));
        page += &header(&["Lesson", "Case", "Best rung", "Speed", "Baseline", "Ratio", "Ratio over all cases"]);
        page.extend(entries.iter().filter(|entry| entry.record.report.device.name == *card).filter_map(headline));
    }
    for lesson in entries.chunk_by(|a, b| a.folder == b.folder) {
        let (name, folder) = (&lesson[0].record.report.lesson, lesson[0].folder.display());
        let _ = writeln!(page, "\n## {name}\n\nThe lesson: [{folder}](../{folder}).");
        page.extend(lesson.iter().map(details));
    }
    page
}

fn headline(entry: &Entry) -> Option<String> {
    let report = &entry.record.report;
    let Best { rung, baseline } = Best::headline(report)?;
    let ratios = || Best::of_each_case(report).into_iter().filter_map(|best| best.rung.vs_baseline);
    let range = ratios().reduce(f64::min).zip(ratios().reduce(f64::max));
    Some(line(&[
        format!("[{0}](#{0})", report.lesson),
        text(&rung.case),
        text(&rung.rung),
        rate(rung).or(time(rung)).unwrap_or_default(),
        baseline.map(|baseline| text(&baseline.rung)).unwrap_or_default(),
        rung.vs_baseline.map(|value| format!("**{}**", ratio(value))).unwrap_or_default(),
        range.map(|(least, most)| format!("{} to {}", ratio(least), ratio(most))).unwrap_or_default(),
    ]))
}

fn details(entry: &Entry) -> String {
    let Record { command, edge_cases, report } = &entry.record;
    let (card, driver, stem) = (text(&report.device.name), text(&report.device.driver), entry.record.stem());
    let mut section =
        format!("\nOn {card}, with a CUDA {driver} driver: `{command}` ([report](results/{stem}.json)).\n");
    let _ = writeln!(section, "Edge cases in the same run: {}.", text(edge_cases));
    if let [(ladder, _), (all, _)] = entry.plots().as_slice() {
        let _ = writeln!(section, "\n![The speed of each rung]({ladder})\n\n[Every case, with its roofline]({all})");
    }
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
    section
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

fn time(row: &Row) -> Option<String> {
    Some(format!("{} ms", rounded(row.ms?)))
}

fn rate(row: &Row) -> Option<String> {
    Some(format!("{} {}", rounded(row.rate?), text(row.unit.as_ref()?)))
}

fn ratio(value: f64) -> String {
    format!("{value:.3}×")
}

fn header(titles: &[&str]) -> String {
    line(&titles.iter().map(|title| text(title)).collect::<Vec<_>>()) + &"|---".repeat(titles.len()) + "|\n"
}

fn line(cells: &[String]) -> String {
    format!("| {} |\n", cells.join(" | "))
}

/// Keeps a name from being read as Markdown or HTML.
fn text(name: &str) -> String {
    let escaped = name.chars().map(|letter| match letter {
        '\\' | '`' | '*' | '[' | ']' | '<' | '>' | '|' | '&' | '~' => format!("\\{letter}"),
        _ if letter.is_control() => " ".to_owned(),
        _ => letter.to_string(),
    });
    escaped.collect()
}
