//! A table of nodes and a list of edges, as Cora and its like are published.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use application::{files, say};
use formats::Csr;
use lesson::{Error, Result};

/// The class of a node whose class is not known.
const UNKNOWN: &str = "?";

pub struct Dataset {
    pub ids: Vec<String>,
    /// Each node's row has a length of 2, which suits the network's first weights.
    pub features: Csr,
    pub classes: Vec<String>,
    pub labels: Vec<Option<usize>>,
    pub edges: Vec<[u32; 2]>,
}

impl Dataset {
    /// From the folder's `NAME.content` and `NAME.cites`.
    pub fn read(folder: &Path) -> Result<Self> {
        let [nodes, edges] = [find(folder, ".content")?, find(folder, ".cites")?];
        let mut dataset = Self::of_nodes(&files::read_text(&nodes)?).map_err(|error| error.about(nodes.display()))?;
        dataset.add_edges(&files::read_text(&edges)?).map_err(|error| error.about(edges.display()))?;
        Ok(dataset)
    }

    fn of_nodes(text: &str) -> Result<Self> {
        let (mut ids, mut names, mut rows, mut seen, mut columns) =
            (Vec::new(), Vec::new(), Vec::new(), HashMap::new(), None);
        for (place, (number, cells)) in lines(text).enumerate() {
            let wrong = |problem: String| Err(Error::input(format!("line {number} {problem}")));
            let [id, features @ .., class] = &cells[..] else {
                return wrong("needs an id, features and a class".into());
            };
            let values = Vec::from_iter(features.iter().map(|cell| cell.parse::<f32>().ok()));
            if place == 0 && !values.is_empty() && (values.iter().all(Option::is_none) || id.eq_ignore_ascii_case("id"))
            {
                continue; // The columns' names.
            }
            let expected = *columns.get_or_insert(features.len().max(1));
            if features.len() != expected {
                return wrong(format!(
                    "has {} features between its id and its class, and needs {expected}",
                    features.len()
                ));
            } else if let Some(at) = values.iter().position(|value| !value.is_some_and(f32::is_finite)) {
                return wrong(format!("has the feature `{}`, which is not a finite number", features[at]));
            } else if let Some(earlier) = seen.insert(*id, number) {
                return wrong(format!("has the same id as line {earlier}, `{id}`"));
            }
            let total = values.iter().flatten().fold(0.0, |length: f64, &value| length.hypot(value.into())) / 2.0;
            let nonzero = (0..).zip(values.into_iter().flatten()).filter(|&(_, value)| value != 0.0);
            rows.push(Vec::from_iter(nonzero.map(|(column, value)| (column, (f64::from(value) / total) as f32))));
            ids.push((*id).to_owned());
            names.push(if class.is_empty() { UNKNOWN } else { *class });
        }
        let classes = Vec::from_iter(BTreeSet::from_iter(names.iter().copied().filter(|name| *name != UNKNOWN)));
        if classes.len() < 2 {
            return Err(Error::input("it needs nodes of two classes or more"));
        }
        Ok(Self {
            features: Csr::from_rows([ids.len(), columns.unwrap_or(1)], |node| rows[node].clone())?,
            ids,
            labels: names.iter().map(|name| classes.binary_search(name).ok()).collect(),
            classes: classes.into_iter().map(String::from).collect(),
            edges: Vec::new(),
        })
    }

    fn add_edges(&mut self, text: &str) -> Result<()> {
        let (number_of, mut strangers): (HashMap<&str, u32>, _) =
            (self.ids.iter().map(String::as_str).zip(0..).collect(), Vec::new());
        for (place, (number, cells)) in lines(text).enumerate() {
            let [from, to, ..] = cells[..] else { return Err(Error::input(format!("line {number} needs two ids"))) };
            match [from, to].map(|id| number_of.get(id)) {
                [Some(&from), Some(&to)] => self.edges.push([from, to]),
                [None, None] if place == 0 => {} // The columns' names.
                _ => strangers.push(number),
            }
        }
        // CiteSeer, as it is published, has a few.
        let Some(first) = strangers.first() else { return Ok(()) };
        let problem = format!("{} edges name a node that is not in the table, from line {first} on", strangers.len());
        if strangers.len() > self.edges.len() {
            return Err(Error::input(problem));
        }
        say(&format!("warning: {problem}; they are left out"));
        Ok(())
    }
}

/// The number and the cells of each line that is neither blank nor a comment.
fn lines(text: &str) -> impl Iterator<Item = (usize, Vec<&str>)> {
    let numbered = (1..).zip(text.lines().flat_map(|line| line.split('\r')));
    let filled =
        numbered.filter(|(_, line)| !line.trim_start().starts_with('#') && line.contains(char::is_alphanumeric));
    filled.map(|(number, line)| {
        let cells = match ['\t', ';', ','].into_iter().find(|&mark| line.trim().contains(mark)) {
            Some(mark) => line.split(mark).map(|cell| cell.trim().trim_matches('"')).collect(),
            None => line.split_whitespace().map(|cell| cell.trim_matches('"')).collect(),
        };
        (number, cells)
    })
}

/// The one file with this ending. A packed copy counts if there is no other.
fn find(folder: &Path, ending: &str) -> Result<PathBuf> {
    let listing = std::fs::read_dir(folder)
        .map_err(|cause| Error::input(format!("cannot list {}: {cause}", folder.display())))?;
    let names = Vec::from_iter(listing.flatten().map(|entry| entry.file_name().to_string_lossy().into_owned()));
    for ending in [ending.to_owned(), format!("{ending}.gz")] {
        match Vec::from_iter(names.iter().filter(|name| name.ends_with(&ending) && !name.starts_with('.')))[..] {
            [] => {}
            [name] => return Ok(folder.join(name)),
            _ => return Err(Error::input(format!("{} has several files that end in {ending}", folder.display()))),
        }
    }
    Err(Error::input(format!("{} has no file that ends in {ending} or {ending}.gz", folder.display())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_usual_spelling_gives_the_same_nodes_and_edges() {
        for (nodes, edges) in [
            ("a\t4\t3\tB\n7\t0\t0\tA\nc\t-2\t0\t?\n", "a\t7\nc\ta\nc\tnobody\n"),
            (
                "# Papers\r\nid,x,y,class\r\n\"a\",4,3.0,B\r\n7,0,0,A\r\nc,-2,0,\r\n,,,\r\n",
                "cited,citing\r\na,7,1\r\nc,a,1",
            ),
            ("a  4 3 B \r7 0 0 A\r\rc -2 0 ?", "a 7\rc a"),
        ] {
            let mut dataset = Dataset::of_nodes(nodes).unwrap();
            dataset.add_edges(edges).unwrap();
            assert_eq!((dataset.features.values, dataset.features.offsets), (vec![1.6, 1.2, -2.0], vec![0, 2, 2, 3]));
            assert_eq!((dataset.labels, dataset.edges), (vec![Some(1), Some(0), None], vec![[0, 1], [2, 0]]));
        }
    }

    #[test]
    fn a_bad_line_is_named() {
        for (nodes, cause) in [
            ("a 1 0 A\nb 1 B", "line 2 has 1 features between its id and its class, and needs 2"),
            ("a 1 A\nb NaN B", "line 2 has the feature `NaN`"),
            ("a 1 A\n\na 1 B", "line 3 has the same id as line 1"),
            ("a 1 A\nb", "line 2 needs an id"),
            ("a 1 A\nb 1 A", "it needs nodes of two classes"),
        ] {
            assert!(Dataset::of_nodes(nodes).err().unwrap().to_string().starts_with(cause), "{nodes}");
        }
        let strangers = Dataset::of_nodes("a 1 A\nb 1 B").unwrap().add_edges("1 2\n2 3");
        assert!(strangers.unwrap_err().to_string().contains("not in the table, from line 2"));
    }
}
