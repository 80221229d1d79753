//! The summaries: docs/performance.md, and the README's table of speeds.

use std::fmt::Write;

use lesson::report::{Row, Sweep};
use serde::Deserialize;

use crate::markdown::{header, line, rate, text, time};
use crate::measured::Entry;
use crate::{Error, Result};

const INTRODUCTION: &str = "\
# Performance

<!-- Made by `scripts/verify_all --write-docs` from docs/results and docs/headlines.json. Do not edit it by hand. -->

This is the summary. Each lesson's README ends with all of its figures.

## Method

Every figure comes from a recorded run in which each rung's output was also checked. A time is the median of repeated
runs between CUDA events, after a warm-up and with a cold L2 cache. A ratio is the rung's speed over the baseline's in the
same run, so above 1 is faster. `copy` is a device copy of as many bytes as the job must move.
[Verifying](verifying.md#recording-results) says how to record a card.

A headline compares equal work at equal accuracy with a library, or with a limit of the hardware. A lesson that only
compares its own rungs has none. Headlines are chosen in [headlines.json](headlines.json).

A sweep (`--sweep`) runs what the library would run beside the fastest of its baselines, over a wide range of sizes, odd
ones among them. Its mean is geometric. The lesson's README plots every size.
";

/// An item of docs/headlines.json.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Headline {
    job: String,
    pub lesson: String,
    pub case: String,
    rung: String,
    baseline: String,
    /// `LESSON/OPERATION`, or `LESSON` for one that has a single operation.
    sweep: Option<String>,
    /// Whether the project's README shows it too.
    #[serde(default)]
    pub front: bool,
}

impl Headline {
    /// Its line of a table, given one card's entries and the way from the page to the root. `None` if it was not run there.
    fn line(&self, entries: &[&Entry], root: &str) -> Result<Option<String>> {
        let Some(entry) = entries.iter().find(|entry| entry.record.report.lesson == self.lesson) else {
            return Ok(None);
        };
        let stale = |what: &str| {
            Error::input(format!("docs/headlines.json: `{}` names {what}, which is not recorded", self.job))
        };
        let timed = |name: &str| -> Result<(&Row, f64)> {
            let row = entry.record.report.rows(&self.case).into_iter().find(|row| row.rung == name);
            row.and_then(|row| Some((row, row.vs_baseline?))).ok_or_else(|| stale(&format!("{name} at {}", self.case)))
        };
        let ((rung, ours), (_, theirs)) = (timed(&self.rung)?, timed(&self.baseline)?);
        let sweep = |name: &String| {
            sweeps(entries).find(|(entry, sweep)| sweep_name(entry, sweep) == *name).ok_or_else(|| stale(name))
        };
        let sweep = self.sweep.as_ref().map(sweep).transpose()?;
        let [mean, worst] = sweep.map_or_else(Default::default, |(_, sweep)| [sweep.mean, sweep.worst].map(ratio));
        let (speed, against) = (
            rate(rung).or(time(rung)).unwrap_or_default(),
            format!("{} {}", ratio(ours / theirs), text(&self.baseline)),
        );
        Ok(Some(line(&[text(&self.job), link(entry, root), speed, against, mean, worst])))
    }
}

/// The table of these headlines on one card.
pub fn headlines<'a>(headlines: impl Iterator<Item = &'a Headline>, entries: &[&Entry], root: &str) -> Result<String> {
    let lines: Result<String> = headlines.filter_map(|headline| headline.line(entries, root).transpose()).collect();
    Ok(header(&["Job", "Lesson", "Speed", "Ratio", "Its sweep's mean", "Its worst"]) + &lines?)
}

/// The entries of each card, the card with the most first.
pub fn by_card(entries: &[Entry]) -> Vec<Vec<&Entry>> {
    let card = |entry: &Entry| entry.record.report.device.name.clone();
    let mut entries = Vec::from_iter(entries);
    entries.sort_by_key(|entry| card(entry));
    let mut cards = Vec::from_iter(entries.chunk_by(|a, b| card(a) == card(b)).map(<[_]>::to_vec));
    cards.sort_by_key(|entries| std::cmp::Reverse(entries.len()));
    cards
}

pub fn page(chosen: &[Headline], entries: &[Entry]) -> Result<String> {
    let mut page = INTRODUCTION.to_owned();
    for entries in by_card(entries) {
        let card = text(&entries[0].record.report.device.name);
        let _ = write!(page, "\n## Headlines on {card}\n\n{}", headlines(chosen.iter(), &entries, "../")?);
        if sweeps(&entries).next().is_some() {
            let _ = writeln!(page, "\n## Sweeps on {card}\n");
            page += &header(&["Lesson", "Operation", "Sizes", "Baseline", "Mean", "Worst", "At"]);
            page.extend(sweeps(&entries).map(|(entry, sweep)| {
                let worst =
                    sweep.points.iter().find(|point| point.ratio == sweep.worst).map_or("", |point| &point.case);
                let (sizes, at) =
                    (sweep.points.len().to_string(), worst.trim_start_matches(&sweep.operation).trim_start());
                line(&[
                    link(entry, "../"),
                    text(&sweep.operation),
                    sizes,
                    text(&sweep.baselines()),
                    ratio(sweep.mean),
                    ratio(sweep.worst),
                    text(at),
                ])
            }));
        }
    }
    Ok(page)
}

fn sweeps<'a>(entries: &[&'a Entry]) -> impl Iterator<Item = (&'a Entry, &'a Sweep)> {
    entries
        .iter()
        .flat_map(|&entry| entry.sweep.iter().flat_map(|record| &record.report.sweeps).map(move |sweep| (entry, sweep)))
}

fn sweep_name(entry: &Entry, sweep: &Sweep) -> String {
    format!("{}/{}", entry.record.report.lesson, sweep.operation).trim_end_matches('/').to_owned()
}

fn link(entry: &Entry, root: &str) -> String {
    format!("[{}]({root}{}/README.md#measured)", entry.record.report.lesson, entry.folder.display())
}

fn ratio(value: f64) -> String {
    format!("{value:.2}×")
}
