//! The emulator loads what ptxas assembles, and refuses what it refuses. docs/emulator.md says how to ask ptxas again.

mod assembler;
mod examples;
mod mutants;

use std::fmt;

use assembler::Verdict;
use emulator::{Device, Settings};
use mutants::Mutant;

const RECORDING: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases/ptxas.verdicts.txt");
const RECORDED_SEED: u64 = 1;
const MUTANTS: usize = 30_000;

fn instructions(seed: u64) -> Vec<Mutant> {
    [mutants::originals(), mutants::mutants(seed, MUTANTS)].concat()
}

/// Whole texts, one to a line, for the rules that are not about one instruction.
fn modules() -> impl Iterator<Item = &'static str> {
    include_str!("../cases/modules.txt").lines()
}

/// A name and a text for each instruction, then for each module.
fn texts(instructions: &[Mutant]) -> Vec<(String, String)> {
    let text =
        |mutant: &Mutant| (format!("{} sm_{} {}", mutant.version, mutant.target, mutant.instruction()), mutant.text());
    instructions.iter().map(text).chain(modules().map(|text| (text.into(), text.into()))).collect()
}

fn ask_ptxas(instructions: &[Mutant]) -> Vec<Verdict> {
    assembler::judge(instructions).into_iter().chain(modules().map(assembler::assemble)).collect()
}

/// FNV-1a, which ties a recording to the texts that it was made from.
fn fingerprint(texts: &[(String, String)]) -> String {
    let bytes = texts.iter().flat_map(|(_, text)| text.bytes());
    let hash =
        bytes.fold(0xcbf2_9ce4_8422_2325u64, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
    format!("{hash:016x}")
}

/// A text that only one of the two refuses.
struct Difference {
    text: String,
    cause: String,
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}  <- {}", self.text, self.cause.lines().next().unwrap_or_default())
    }
}

fn differences(texts: &[(String, String)], verdicts: &[Verdict]) -> Vec<Difference> {
    assert_eq!(texts.len(), verdicts.len());
    let mut device = Device::new(Settings::default());
    let compare = |((name, text), verdict): (&(String, String), &Verdict)| match (
        device.load(&[text]).map(|module| device.unload(&module)),
        verdict,
    ) {
        (Ok(()), Err(cause)) => Some(Difference { text: format!("only ptxas refuses: {name}"), cause: cause.clone() }),
        (Err(cause), Ok(())) => {
            Some(Difference { text: format!("only the emulator refuses: {name}"), cause: cause.to_string() })
        }
        _ => None,
    };
    texts.iter().zip(verdicts).filter_map(compare).collect()
}

fn known_differences() -> Vec<&'static str> {
    include_str!("../cases/ptxas.differences.txt").lines().filter(|line| !line.starts_with('#')).collect()
}

#[test]
fn verdicts_are_those_recorded_from_ptxas() {
    let texts = texts(&instructions(RECORDED_SEED));
    let recording = std::fs::read_to_string(RECORDING).unwrap();
    let (made_from, marks) = recording.split_once('\n').unwrap();
    assert_eq!(made_from, fingerprint(&texts), "the cases have changed: record ptxas's verdicts again");
    let verdict = |mark| if mark == '+' { Ok(()) } else { Err("as recorded".into()) };
    let verdicts: Vec<_> = marks.lines().flat_map(str::chars).map(verdict).collect();
    assert!(verdicts[..mutants::originals().len()].iter().all(Result::is_ok), "an original is not valid");
    let found = differences(&texts, &verdicts);
    let known = known_differences();
    let new: String =
        found.iter().filter(|each| !known.contains(&&*each.text)).map(|each| format!("{each}\n")).collect();
    assert!(new.is_empty(), "{new}");
    assert_eq!(found.len(), known.len(), "a known difference has gone: take it off the list");
}

#[test]
#[ignore = "needs PTXAS, and rewrites the recording"]
fn record() {
    let instructions = instructions(RECORDED_SEED);
    let marks: Vec<_> =
        ask_ptxas(&instructions).iter().map(|verdict| if verdict.is_ok() { '+' } else { '-' }).collect();
    let lines: String = marks.chunks(120).flat_map(|line| line.iter().chain(&['\n'])).collect();
    std::fs::write(RECORDING, format!("{}\n{lines}", fingerprint(&texts(&instructions)))).unwrap();
}

#[test]
#[ignore = "needs PTXAS and SEED"]
fn another_seed() {
    let instructions = instructions(std::env::var("SEED").expect("set SEED to a number").parse().unwrap());
    let verdicts = ask_ptxas(&instructions);
    let differences = differences(&texts(&instructions), &verdicts);
    let valid = verdicts.iter().filter(|verdict| verdict.is_ok()).count();
    println!("{} texts, {valid} of them valid, {} differences", verdicts.len(), differences.len());
    differences.iter().for_each(|difference| println!("{difference}"));
    let known = known_differences();
    let new = differences.iter().filter(|each| !known.contains(&&*each.text)).count();
    assert!(new * 500 < MUTANTS, "{new} differences are not on the list: more than one mutant in 500");
}
