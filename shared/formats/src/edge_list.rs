//! Graphs as they are usually published: an edge on each line, as the ids of its two ends.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytes;
use lesson::{Error, Result, check_host_memory};

use crate::Csr;

/// What a spreadsheet writes for a value that it lacks. They are not comments.
const SPREADSHEET_ERRORS: [&str; 6] = ["#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!"];

/// A graph whose vertices are numbered from 0, in ascending order of their ids.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct EdgeList {
    /// What the file calls each vertex.
    pub ids: Vec<u64>,
    /// The vertex that each listed edge leaves, and the one that it reaches.
    pub edges: Vec<[u32; 2]>,
    /// Whether a comment says that each edge runs both ways.
    pub is_undirected: bool,
}

/// Reads a file. docs/formats.md says what it may look like.
pub fn read(path: &Path) -> Result<EdgeList> {
    text_of(path).and_then(|text| parse(&text)).map_err(|error| error.about(path.display()))
}

fn text_of(path: &Path) -> Result<String> {
    let unreadable = |error: std::io::Error| Error::input(error.to_string());
    let (file, mut bytes) = (File::open(path).map_err(unreadable)?, Vec::new());
    let length = file.metadata().map_err(unreadable)?.len();
    // A line of four bytes becomes four ids, and an edge.
    check_host_memory("the edge list", 12.0 * length as f64)?;
    DecodeReaderBytes::new(file.take(length)).read_to_end(&mut bytes).map_err(unreadable)?;
    if bytes.contains(&0) {
        return Err(Error::input("it is not text; unpack a compressed file first"));
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn parse(text: &str) -> Result<EdgeList> {
    let (mut pairs, mut is_undirected, mut columns) = (Vec::new(), false, [0, 1]);
    let lines = text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r'));
    for (number, line) in (1..).zip(lines.map(|line| line.trim_matches(' '))) {
        let cells = cells(line);
        let Some(first) = cells.iter().find(|cell| !cell.is_empty()) else { continue };
        if first.starts_with(['#', '%', '/']) && !SPREADSHEET_ERRORS.contains(first) {
            is_undirected |= pairs.is_empty() && says_undirected(line);
        } else if pairs.is_empty() && first.starts_with(char::is_alphabetic) && !looks_like_an_edge(&cells) {
            // A title, or the columns' names.
            columns = named_columns(&cells).unwrap_or(columns);
        } else {
            let [tail, head] = columns.map(|column| match cells.get(column).copied().unwrap_or_default() {
                "" => Err(format!("an edge needs two ids, and column {} is empty", column + 1)),
                cell => id(cell).ok_or_else(|| not_an_id(cell)),
            });
            pairs.push(
                tail.and_then(|tail| Ok([tail, head?]))
                    .map_err(|cause| Error::input(format!("line {number}: {cause}")))?,
            );
        }
    }
    if pairs.is_empty() {
        return Err(Error::input("it has no edges; each is a line such as `0 1`, and ids are whole numbers"));
    }
    let mut ids = pairs.concat();
    ids.sort_unstable();
    ids.dedup();
    Csr::check_limit([ids.len(); 2], pairs.len() * if is_undirected { 2 } else { 1 })?;
    let edges = pairs.iter().map(|pair| pair.map(|id| ids.partition_point(|&less| less < id) as u32)).collect();
    Ok(EdgeList { ids, edges, is_undirected })
}

/// As SNAP and KONECT put it.
fn says_undirected(comment: &str) -> bool {
    let first = comment.split(|letter: char| !letter.is_alphabetic()).find(|word| !word.is_empty());
    first.is_some_and(|word| ["undirected", "sym"].iter().any(|known| word.eq_ignore_ascii_case(known)))
}

/// Spreadsheets and NumPy may write a whole number as `3.0` or `3.000e+00`.
fn id(word: &str) -> Option<u64> {
    const EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
    let as_float = || word.parse().ok().filter(|x: &f64| x.fract() == 0.0 && (0.0..EXACT).contains(x));
    word.parse().ok().or_else(|| as_float().map(|x| x as u64))
}

/// The separator that follows a line's first cell is its only one, so that `1,500` is not taken for two ids.
fn cells(line: &str) -> Vec<&str> {
    const MARKS: [char; 4] = ['\t', ',', ';', '|'];
    let rest = line.trim_start_matches(|letter| letter != ' ' && !MARKS.contains(&letter)).trim_start_matches(' ');
    let separator = rest.chars().next().filter(|letter| MARKS.contains(letter)).unwrap_or(' ');
    let cells = line.split(separator).map(str::trim).filter(|cell| !(separator.is_whitespace() && cell.is_empty()));
    cells
        .map(|cell| ['"', '\''].iter().find_map(|&quote| cell.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(cell))
        .collect()
}

/// One whose first id is damaged must not pass for a title.
fn looks_like_an_edge(cells: &[&str]) -> bool {
    let last = cells.last().and_then(|cell| cell.rsplit([',', ';', '|', '\t']).next());
    cells.get(1).copied().into_iter().chain(last).any(|cell| id(cell).is_some())
}

/// Where a header puts each edge's two ends, if it names both.
fn named_columns(cells: &[&str]) -> Option<[usize; 2]> {
    let [tail, head] = [["source", "src", "from"], ["target", "dst", "to"]]
        .map(|names| cells.iter().position(|cell| names.iter().any(|name| cell.eq_ignore_ascii_case(name))));
    // A title such as "roads from A to B" names them too, but is not a header.
    tail.zip(head).map(Into::into).filter(|&[tail, head]: &[usize; 2]| tail.abs_diff(head) == 1)
}

fn not_an_id(word: &str) -> String {
    format!("`{}` is not an id: a whole number from 0 up", word.chars().take(40).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_usual_spelling_gives_the_same_graph() {
        let graph = EdgeList { ids: vec![3, 7, 1 << 40], edges: vec![[1, 0], [0, 2]], is_undirected: false };
        for text in [
            "7  3 {'a': 1, 'b': 2}\n3 1099511627776",
            "# Directed graph\n# FromNodeId\tToNodeId\n7\t3\n\n3\t1099511627776\n",
            "\u{feff}source,target,weight\r\n7,3,0.5\r\n3,1099511627776,2\r\n,,\r\n",
            "roads from here to there\n,Target,Source\n0,3,7\n1,1099511627776,3",
            "% asym\r\"7\";\"3\"\r3.0 ; 1.099511627776e+12\r",
        ] {
            assert_eq!(parse(text).as_ref(), Ok(&graph), "{text}");
        }
        assert!(parse("# Undirected graph: roads\n1 2").unwrap().is_undirected);
        assert!(parse("% sym unweighted\n1 2").unwrap().is_undirected);
    }

    #[test]
    fn a_line_that_is_no_edge_is_named() {
        for (text, cause) in [
            ("0 1\n2", "line 2: an edge needs two ids"),
            ("0 1\r\n\r\n1 -2", "line 3: `-2` is not an id"),
            ("-1 2", "line 1: `-1` is not an id"),
            ("0 1\nann bob", "line 2: `ann` is not an id"),
            ("0,1,5\n2,,5", "line 2: an edge needs two ids, and column 2 is empty"),
            ("0.5 1", "line 1: `0.5` is not an id"),
            ("0\t1,500", "line 1: `1,500` is not an id"),
            ("from,to\nNaN,2\n2,3", "line 2: `NaN` is not an id"),
            ("from,to\nabout 10,20\n2,3", "line 2: `about` is not an id"),
            ("0,1\n#N/A,2", "line 2: `#N/A` is not an id"),
            ("ann bob\nbob cy", "it has no edges"),
        ] {
            assert!(parse(text).unwrap_err().to_string().starts_with(cause), "{text}");
        }
    }
}
