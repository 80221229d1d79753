//! Reads the Makefile that `make` is about to run, for the toolkit's path that so many have written into them.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

/// The text of the Makefile that `make arguments` reads.
pub(super) fn read(arguments: &[OsString]) -> Option<String> {
    let (mut folder, mut names) = (PathBuf::new(), vec!["GNUmakefile", "makefile", "Makefile"]);
    let mut words = arguments.iter().filter_map(|word| word.to_str());
    while let Some(word) = words.next() {
        let mut value = |short: &str, long: &str| match word.strip_prefix(short).or(word.strip_prefix(long))? {
            "" => words.next(),
            joined => Some(joined.trim_start_matches('=')),
        };
        folder.extend(value("-C", "--directory"));
        names = value("-f", "--file").map_or(names, |name| vec![name]);
    }
    let file = names.iter().map(|name| folder.join(name)).find(|file| file.is_file())?;
    Some(String::from_utf8_lossy(&fs::read(file).ok()?).into_owned())
}

/// Whether it may want the toolkit's headers before it first calls nvcc.
pub(super) fn uses_toolkit(text: &str) -> bool {
    let code = || text.lines().filter_map(|line| line.split('#').next());
    ["nvcc", "NVCC", "CUDA_PATH", "CUDA_HOME", "/usr/local/cuda"]
        .iter()
        .any(|word| code().any(|line| line.contains(word)))
}

/// Arguments for `make` that put `root` in the variables that name an installed toolkit, or its nvcc.
pub(super) fn overrides(text: &str, root: &Path) -> Vec<OsString> {
    let assignments = || {
        text.lines().filter(|line| !line.starts_with('\t')).filter_map(|line| {
            let (left, value) = line.split('#').next()?.split_once('=')?;
            let name = left
                .trim_end_matches([':', '?', '+'])
                .trim()
                .trim_start_matches("export ")
                .trim_start_matches('\u{feff}');
            let is_name =
                !name.is_empty() && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
            is_name.then(|| (name, left.ends_with('+'), value.trim()))
        })
    };
    let redirect = |(name, _, value): (&str, bool, &str)| {
        let (path, flags) = value.split_at(value.find(char::is_whitespace).unwrap_or(value.len()));
        let path = path.trim_matches('"');
        let after = path.strip_prefix("/usr/local/cuda").or(path.strip_prefix("/opt/cuda"))?;
        let inside = after.trim_start_matches(|letter: char| letter.is_ascii_digit() || "-.".contains(letter));
        // A variable that is given on the command line ignores `+=`, and cannot refer to itself.
        let adds_to_it = |value: &str| value.contains(&format!("({name})")) || value.contains(&format!("{{{name}}}"));
        let grows =
            assignments().any(|(other, is_addition, value)| other == name && (is_addition || adds_to_it(value)));
        let is_part = inside.is_empty() || inside.starts_with('/');
        (is_part && !grows && name != "LD_LIBRARY_PATH")
            .then(|| format!("{name}={}{inside}{flags}", root.display()).into())
    };
    assignments().filter_map(redirect).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_variables_that_name_the_toolkit_are_overridden() {
        let text = "CUDA := /usr/local/cuda-11.8 # mine\r\nexport NVCC ?= \"/opt/cuda/bin/nvcc\" -ccbin $(CXX)\n\
            CUDA_DIR = src/cuda\nDOCS = /usr/local/cudadocs\nCC = /usr/local/cuda/bin/nvcc\nCC += -O2\n\
            PATH := /usr/local/cuda/bin:$(PATH)\nrun:\n\tLIBRARIES=/usr/local/cuda/lib64 ./a.out\n";
        assert_eq!(overrides(text, Path::new("/kit")), ["CUDA=/kit", "NVCC=/kit/bin/nvcc -ccbin $(CXX)"]);
        assert!(uses_toolkit(text) && !uses_toolkit("test: # no nvcc\n\tcargo test\n"));
    }
}
