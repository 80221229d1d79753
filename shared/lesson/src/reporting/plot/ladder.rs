//! The ladder: a bar for each rung, of its speed on a GPU or its counts on the emulator.

use super::canvas::{Canvas, Point, Text, colour};
use crate::figures;
use crate::report::{Counts, Row, Status};

pub(super) const WIDTH: f64 = 680.0;
const NAMES: f64 = 150.0;
const HEADER: f64 = 44.0;
const PITCH: f64 = 24.0;

/// A column of bars: for each row, a length and its label.
struct Column {
    heading: String,
    label_width: f64,
    bars: Vec<Option<(f64, String)>>,
}

/// Draws the ladder, and returns its height.
pub(super) fn draw(canvas: &mut Canvas, [left, top]: Point, case: &str, rows: &[&Row]) -> f64 {
    let baseline_of = |index: usize| top + HEADER + PITCH * index as f64 + 13.0;
    canvas.text([left, top + 14.0], Text::Heading, case);
    for (index, row) in rows.iter().enumerate() {
        canvas.text([left + NAMES - 8.0, baseline_of(index)], Text::Right, &row.rung);
        let remark = match row.status {
            Status::Pass if row.ms.is_some() || row.counts.is_some() => continue,
            Status::Pass => "passed",
            Status::Fail => "failed",
            Status::Skipped => "skipped",
        };
        canvas.text([left + NAMES, baseline_of(index)], Text::FaintLeft, remark);
    }

    let columns = if rows.iter().any(|row| row.counts.is_some()) { counts(rows) } else { vec![speeds(rows)] };
    let column_width = (WIDTH - NAMES) / columns.len() as f64;
    for (place, column) in columns.iter().enumerate() {
        let x = left + NAMES + column_width * place as f64;
        let longest = column.bars.iter().flatten().map(|bar| bar.0).fold(f64::MIN_POSITIVE, f64::max);
        canvas.text([x, top + HEADER - 8.0], Text::FaintLeft, &column.heading);
        for (index, (row, bar)) in rows.iter().zip(&column.bars).enumerate() {
            let Some((value, label)) = bar.as_ref().filter(|_| row.status == Status::Pass) else { continue };
            let length = (value / longest * (column_width - column.label_width)).max(1.0);
            canvas.bar([x, baseline_of(index) - 13.0], [length, PITCH - 6.0], colour(row));
            canvas.text([x + length + 6.0, baseline_of(index)], Text::Left, label);
        }
    }
    HEADER + PITCH * rows.len() as f64
}

fn speeds(rows: &[&Row]) -> Column {
    let unit = rows.iter().find_map(|row| row.unit.as_deref());
    let bar = |row: &&Row| {
        let value = if unit.is_some() { row.rate } else { row.ms }?;
        let ratio = row.vs_baseline.map(|ratio| format!(" ({ratio:.2}×)")).unwrap_or_default();
        Some((value, figures::rounded(value) + &ratio))
    };
    let measure = unit.map_or("ms, shorter is faster".to_owned(), |unit| format!("{unit}, longer is faster"));
    let against = rows.iter().find(|row| row.baseline && row.vs_baseline.is_some());
    let against = against.map(|row| format!(" (speed against {})", row.rung)).unwrap_or_default();
    Column { heading: measure + &against, label_width: 120.0, bars: rows.iter().map(bar).collect() }
}

fn counts(rows: &[&Row]) -> Vec<Column> {
    let column = |heading: &str, count: fn(Counts) -> u64| Column {
        heading: heading.to_owned(),
        label_width: 66.0,
        bars: rows.iter().map(|row| row.counts.map(count).map(|n| (n as f64, figures::count(n)))).collect(),
    };
    vec![
        column("global sectors (fewer is better)", |counts| counts.global.transactions),
        column("shared wavefronts", |counts| counts.shared.transactions),
        column("warp instructions", |counts| counts.instructions),
    ]
}
