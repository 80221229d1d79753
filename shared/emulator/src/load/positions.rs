//! Follows `.loc` directives, to give each instruction its line in the user's source.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use crate::SourceLine;
use crate::program::Origin;
use crate::syntax::{Position, Unit};

/// Inlining deeper than this is cut off, so that no text makes the chains grow without bound.
const MAX_INLINING: usize = 64;

/// The lines of a PTX text, and the source files that it names.
pub(super) struct Sources<'a> {
    lines: Vec<&'a str>,
    /// Each file's name, and whether it is one of NVIDIA's headers.
    files: HashMap<u32, (&'a str, bool)>,
}

impl<'a> Sources<'a> {
    pub fn new(text: &'a str, unit: &'a Unit<'a>) -> Self {
        let files =
            unit.files.iter().map(|(number, name)| (*number, (name.as_str(), is_toolkit_header(name)))).collect();
        Self { lines: text.lines().collect(), files }
    }
}

fn is_toolkit_header(name: &str) -> bool {
    let in_toolkit = |folder: &Path| {
        folder.ends_with("include")
            && ["cuda_fp16.h", "crt/mma.h", "cuda/std"].iter().any(|known| folder.join(known).exists())
    };
    name.ends_with("__nv_nvrtc_builtin_header.h")
        || name.starts_with("/usr/local/cuda")
        || Path::new(name).ancestors().any(in_toolkit)
}

/// The source position within one function.
pub(super) struct Positions<'s> {
    sources: &'s Sources<'s>,
    /// The chain of inlined calls that each position was last seen with, innermost first.
    chains: HashMap<Position, Vec<Position>>,
    current: Arc<[SourceLine]>,
}

impl<'s> Positions<'s> {
    pub fn new(sources: &'s Sources<'s>) -> Self {
        Self { sources, chains: HashMap::new(), current: Arc::default() }
    }

    pub fn move_to(&mut self, at: Position, inlined_at: Option<Position>) {
        let mut chain = vec![at];
        if let Some(caller) = inlined_at {
            chain.extend(self.chains.get(&caller).map_or(&[caller][..], Vec::as_slice).iter().take(MAX_INLINING));
        }
        let lines = |with_headers: bool| -> Vec<SourceLine> {
            let named = chain.iter().filter_map(|[file, line, _]| Some((self.sources.files.get(file)?, *line)));
            let wanted = named.filter(|&(&(_, is_header), line)| line != 0 && (with_headers || !is_header));
            wanted.map(|(&(file, _), line)| SourceLine { file: file.into(), line }).collect()
        };
        // Line 0 marks code that belongs to no line; it is counted with the line before.
        if let Some(found) = [false, true].into_iter().map(lines).find(|lines| !lines.is_empty()) {
            self.current = found.into();
        }
        self.chains.insert(at, chain);
    }

    pub fn origin(&self, ptx_line: u32) -> Origin {
        // A call is spread over several lines.
        let lines = self.sources.lines.iter().skip(ptx_line as usize - 1).take(20);
        let characters = lines.flat_map(|line| line.chars().chain([' ']));
        let statement: String = characters.take(400).take_while(|&character| character != ';').collect();
        let ptx_text = (statement.split_whitespace().collect::<Vec<_>>().join(" ") + ";").into();
        Origin { source: self.current.clone(), ptx_line, ptx_text, counted: true, price: Default::default() }
    }
}
