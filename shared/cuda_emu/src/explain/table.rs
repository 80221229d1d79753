//! Counts in aligned columns.

use std::fmt::{self, Write};

use super::figures::count;
use super::{Counts, Explanation, Line, Traffic};

const TEXT_WIDTH: usize = 112;

/// A heading, and a cell for each row that has something to show.
pub type Column = (String, Vec<Option<String>>);

/// The column that `cell` makes of `rows`.
pub fn column<T>(heading: &str, rows: &[T], cell: impl Fn(&T) -> Option<String>) -> Column {
    (heading.to_owned(), rows.iter().map(cell).collect())
}

/// A column for each kind of count.
pub fn count_columns(rows: &[Option<Counts>], with_requests: bool) -> Vec<Column> {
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

/// The lines that touch memory, leave lanes idle or take a good share of the instructions; the JSON has them all.
/// A precision, as in `{:.30}`, keeps only that many: those that cost the most.
impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let instructions: u64 = self.lines.iter().map(|line| line.counts.instructions).sum();
        let notable = |Line { counts, .. }: &&Line| {
            let requests = counts.global.requests + counts.shared.requests + counts.constant.requests;
            requests > 0 || counts.active_lanes < 31.0 || counts.instructions * 10 > instructions
        };
        let mut shown: Vec<&Line> = self.lines.iter().filter(notable).collect();
        let left_out = shown.len().saturating_sub(f.precision().unwrap_or(usize::MAX));
        if left_out > 0 {
            shown.sort_by_key(|Line { counts, .. }| {
                (counts.global.transactions + counts.shared.transactions, counts.instructions)
            });
            shown.drain(..left_out);
            shown.sort_by_key(|line| (&line.file, line.line));
        }
        let mut columns = vec![column("line", &shown, |line| Some(format!("{}:{}", line.file, line.line)))];
        columns.extend(count_columns(&shown.iter().map(|line| Some(line.counts)).collect::<Vec<_>>(), true));
        let mut table = layout(columns, &shown.iter().map(|line| line.text.clone()).collect::<Vec<_>>());
        if left_out > 0 {
            table += &format!("and {left_out} cheaper\n");
        }
        let picture = self.picture.as_ref().map(|picture| format!("\n\n{picture}")).unwrap_or_default();
        let estimate = self.estimate.as_ref().map(|estimate| wrap(&estimate.sentence()) + "\n").unwrap_or_default();
        write!(f, "{estimate}{}\n\n{}{picture}", wrap(&self.summary), table.trim_end())
    }
}

/// Aligns the columns that have anything in them, the first to the left. Each row ends with its remark.
pub fn layout(mut columns: Vec<Column>, remarks: &[String]) -> String {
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

/// `text` with `margin` before each line that is not empty.
pub fn indent(text: &str, margin: &str) -> String {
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
