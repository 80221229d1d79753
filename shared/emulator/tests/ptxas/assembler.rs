//! Asks the real ptxas, which `PTXAS` names.

use std::collections::BTreeMap;
use std::process::Command;

use crate::mutants::{Mutant, preamble};

/// The error, for what is refused.
pub type Verdict = Result<(), String>;

pub fn assemble(text: &str) -> Verdict {
    let ptxas = std::env::var("PTXAS").expect("set PTXAS to the path of CUDA 13.0's ptxas");
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.ptx"), text).unwrap();
    let output = Command::new(ptxas).args(["-arch=sm_80", "a.ptx"]).current_dir(&folder).output().unwrap();
    if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into()) }
}

/// ptxas names every line that it refuses, so one run judges many instructions.
pub fn judge(mutants: &[Mutant]) -> Vec<Verdict> {
    let mut by_header = BTreeMap::<_, Vec<_>>::new();
    for (index, mutant) in mutants.iter().enumerate() {
        by_header.entry((mutant.version, mutant.target)).or_default().push(index);
    }
    let mut verdicts = vec![Ok(()); mutants.len()];
    let mut batches: Vec<&[usize]> = by_header.values().flat_map(|indices| indices.chunks(200)).collect();
    while let Some(batch) = batches.pop() {
        let first = &mutants[batch[0]];
        let lines: String = batch.iter().map(|&index| mutants[index].instruction() + "\n").collect();
        // The last line is always refused. That shows that ptxas read so far, and spares it making code.
        let log = assemble(&format!("{}\n{lines}last_line; }}", preamble(first.version, first.target))).unwrap_err();
        let errors = log.lines().filter_map(|line| {
            let (number, message) = line.split_once(", line ")?.1.split_once("; ")?;
            let place = number.parse::<usize>().unwrap().checked_sub(2)?;
            // An error in a `mov` is sometimes repeated for a later line.
            let is_echo = message.ends_with("'mov'")
                && batch.get(place).is_some_and(|&index| !mutants[index].instruction().contains(" mov"));
            (!is_echo && (message.starts_with("error") || message.starts_with("fatal"))).then_some((place, message))
        });
        let errors: Vec<_> = errors.collect();
        assert!(!log.contains("line 1; error"), "the preamble is not valid: {log}");
        let is_last = |&&(place, message): &&(usize, &str)| place == batch.len() || message.starts_with("fatal");
        if let Some(&(last, _)) = errors.iter().find(is_last) {
            for &(place, message) in errors.iter().rev().filter(|&&(place, _)| place < batch.len()) {
                verdicts[batch[place]] = Err(message.into());
            }
            // A syntax error stops it, and leaves the rest for another run.
            batches.extend(batch.get(last + 1..).filter(|rest| !rest.is_empty()));
        } else if let [only] = *batch {
            verdicts[only] = Err(log);
        } else {
            // It crashed.
            batches.extend(batch.chunks(batch.len().div_ceil(4)));
        }
    }
    // A 32-bit address is refused only in a text that has no other error.
    for (mutant, verdict) in mutants.iter().zip(&mut verdicts) {
        if verdict.is_ok() && ["[%u32", "cvta"].iter().any(|piece| mutant.instruction().contains(piece)) {
            *verdict = assemble(&mutant.text());
        }
    }
    verdicts
}
