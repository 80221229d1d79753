//! Figures, tables and generated blocks in Markdown.

use lesson::report::{Row, rounded};

/// `page` with `content` between the comments `<!-- NAME -->` and `<!-- /NAME -->`. If it has none, they go in at `place`.
pub fn with_block(page: &str, name: &str, content: &str, place: usize) -> String {
    let (open, close) = (format!("<!-- {name} -->\n"), format!("<!-- /{name} -->\n"));
    match page.split_once(&open).and_then(|(before, rest)| Some((before, rest.split_once(&close)?.1))) {
        Some((before, after)) => format!("{before}{open}{content}{close}{after}"),
        None => format!("{}\n{open}{content}{close}{}", &page[..place], &page[place..]),
    }
}

pub fn time(row: &Row) -> Option<String> {
    Some(format!("{} ms", rounded(row.ms?)))
}

pub fn rate(row: &Row) -> Option<String> {
    Some(format!("{} {}", rounded(row.rate?), text(row.unit.as_ref()?)))
}

pub fn ratio(value: f64) -> String {
    format!("{value:.3}×")
}

pub fn header(titles: &[&str]) -> String {
    line(&titles.iter().map(|title| text(title)).collect::<Vec<_>>()) + &"|---".repeat(titles.len()) + "|\n"
}

pub fn line(cells: &[String]) -> String {
    format!("| {} |\n", cells.join(" | "))
}

/// Keeps a name from being read as Markdown or HTML.
pub fn text(name: &str) -> String {
    let escaped = name.chars().map(|letter| match letter {
        '\\' | '`' | '*' | '[' | ']' | '<' | '>' | '|' | '&' | '~' => format!("\\{letter}"),
        _ if letter.is_control() => " ".to_owned(),
        _ => letter.to_string(),
    });
    escaped.collect()
}
