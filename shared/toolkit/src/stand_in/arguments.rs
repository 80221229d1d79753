//! Turns an nvcc command line that was written for some GPU into one for the emulator.

use crate::{Target, nvcc::emulator_flags};
use std::{
    ffi::{OsStr, OsString},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

/// Options with a value that the emulator's own replace.
const REPLACED: [&str; 10] = [
    "arch",
    "gpu-architecture",
    "code",
    "gpu-code",
    "gencode",
    "generate-code",
    "cudart",
    "compress-mode",
    "Xfatbin",
    "Xnvlink",
];
/// Link-time optimisation leaves no PTX.
const DROPPED: [&str; 4] = ["dlto", "dlink-time-opt", "lto", "gen-opt-lto"];
/// Options whose value is an option of another tool.
const PASSED_ON: [&str; 6] = ["Xcompiler", "compiler-options", "Xlinker", "linker-options", "Xptxas", "run-args"];

/// An option's name without its dashes, and what follows its `=`.
fn split(word: &OsStr) -> Option<(&str, Option<&str>)> {
    let option = word.to_str()?.strip_prefix('-')?.trim_start_matches('-');
    Some(option.split_once('=').map_or((option, None), |(name, value)| (name, Some(value))))
}

fn has(arguments: &[OsString], names: &[&str]) -> bool {
    arguments.iter().filter_map(|word| split(word)).any(|(name, _)| names.contains(&name))
}

pub(super) fn names_host_compiler(arguments: &[OsString]) -> bool {
    has(arguments, &["ccbin", "compiler-bindir"])
}

pub(super) fn for_emulator(arguments: &[OsString], target: Target) -> Vec<OsString> {
    // `-G` has lines too, and nvcc warns if it is given both.
    let has_lines = has(arguments, &["G", "device-debug"]);
    let own = emulator_flags(target).into_iter().filter(|flag| !(has_lines && flag == "-lineinfo"));
    let mut kept: Vec<OsString> = own.map(OsString::from).collect();
    let mut words = arguments.iter();
    while let Some(word) = words.next() {
        match split(word) {
            Some((name, None)) if PASSED_ON.contains(&name) => {
                kept.extend([word].into_iter().chain(words.next()).cloned())
            }
            Some((name, None)) if REPLACED.contains(&name) => _ = words.next(),
            Some((name, _)) if REPLACED.contains(&name) || DROPPED.contains(&name) => {}
            // The driver takes PTX wherever it takes a cubin, so only the file's name has to stay.
            Some(("cubin", None)) => {
                kept.push("-ptx".into());
                let source = arguments.iter().map(Path::new).find(|path| path.extension() == Some("cu".as_ref()));
                let name = source.filter(|_| !has(arguments, &["o", "output-file"])).and_then(Path::file_name);
                kept.extend(
                    name.into_iter().flat_map(|name| ["-o".into(), Path::new(name).with_extension("cubin").into()]),
                );
            }
            _ => kept.push(word.clone()),
        }
    }
    kept
}

/// The values of a one-letter option such as `-I`, whether they are joined to it or follow it.
pub(super) fn values_of(option: &str, arguments: &[OsString]) -> Vec<PathBuf> {
    let value = |(index, word): (usize, &OsString)| match word.as_bytes().strip_prefix(option.as_bytes())? {
        [] => arguments.get(index + 1).map(PathBuf::from),
        [b'=', joined @ ..] | joined => Some(OsStr::from_bytes(joined).into()),
    };
    arguments.iter().enumerate().filter_map(value).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<OsString> {
        line.split(' ').map(OsString::from).collect()
    }

    #[test]
    fn every_spelling_of_a_target_or_runtime_is_replaced() {
        for (given, kept) in [
            ("-arch=sm_35 -O2 -arch sm_90a a.cu --gpu-architecture=native -code sm_90", "-O2 a.cu"),
            ("-gencode arch=compute_70,code=sm_70 --generate-code=arch=compute_86,code=[sm_86] a.cu", "a.cu"),
            ("--cudart static -cudart=none -dlto -lcudart a.o", "-lcudart a.o"),
            ("-Xcompiler -arch -Dcode=1 arch", "-Xcompiler -arch -Dcode=1 arch"),
            ("--cubin src/k.cu", "-ptx -o k.cubin src/k.cu"),
            ("-cubin k.cu -o other", "-ptx k.cu -o other"),
        ] {
            assert_eq!(
                for_emulator(&words(given), Target::Emulator)[emulator_flags(Target::Emulator).len()..],
                words(kept),
                "{given}"
            );
        }
        assert!(!for_emulator(&words("-G a.cu"), Target::Emulator).contains(&"-lineinfo".into()));
    }

    #[test]
    fn values_are_joined_or_apart() {
        assert_eq!(values_of("-I", &words("-Ia -I b -I=c -Ld")), ["a", "b", "c"].map(PathBuf::from));
    }
}
