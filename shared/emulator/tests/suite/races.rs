//! The race detector against a brute-force judge, on seeded random kernels.

use std::fmt::Write;

use emulator::FindingKind;

use crate::cases::Noise;
use crate::{rendered, run, settings};

const THREADS: u64 = 64;
const BYTES: u64 = 2048;

#[derive(Clone, Copy, PartialEq)]
enum Action {
    Read,
    Write,
    Atomic,
}

/// The threads whose number is a multiple of `every` touch element `(number × step + start) mod count`.
#[derive(Clone, Copy)]
struct Access {
    action: Action,
    width: u64,
    step: u64,
    start: u64,
    every: u64,
}

#[derive(Clone, Copy)]
enum Step {
    Access(Access),
    SyncWarp,
    SyncBlock,
}

fn random_step(noise: &mut Noise) -> Step {
    let mut pick = |choices: &[u64]| choices[(noise.next() >> 40) as usize % choices.len()];
    let action = match pick(&[0, 1, 1, 2, 2, 3, 3, 4]) {
        0 => return Step::SyncWarp,
        1 => return Step::SyncBlock,
        2 => Action::Read,
        3 => Action::Write,
        _ => Action::Atomic,
    };
    let width = if action == Action::Atomic { 4 } else { pick(&[1, 2, 4, 4, 4, 8]) };
    Step::Access(Access {
        action,
        width,
        step: pick(&[0, 1, 1, 1, 1, 2]),
        start: pick(&[0, 0, 0, 1, 32, 200]),
        every: pick(&[1, 1, 1, 2, 33, 128]),
    })
}

fn ptx(steps: &[Step], shared: bool) -> String {
    let mut text = format!(
        ".version 8.0 .target sm_80 .address_size 64 .entry k(.param .u64 in, .param .u64 out) {{
        .shared .align 8 .b8 tile[{BYTES}]; .local .b64 kept; .reg .b32 %n, %t, %v; .reg .b64 %base, %at, %w; .reg .pred %p;
        mov.u32 %n, %tid.x;\n"
    );
    text += match shared {
        true => "mov.u64 %base, tile; cvta.shared.u64 %base, %base;\n",
        false => "mov.u32 %v, %ctaid.x; mad.lo.u32 %n, %v, 64, %n; ld.param.u64 %base, [out];\n",
    };
    for (index, step) in steps.iter().enumerate() {
        let &Step::Access(Access { action, width, step, start, every }) = step else {
            text += if matches!(step, Step::SyncWarp) { "bar.warp.sync -1;\n" } else { "bar.sync 0;\n" };
            continue;
        };
        let (count, bits) = (BYTES / width, 8 * width);
        write!(text, "rem.u32 %t, %n, {every}; setp.eq.u32 %p, %t, 0; mad.lo.u32 %t, %n, {step}, {start};").unwrap();
        write!(text, "rem.u32 %t, %t, {count}; mad.wide.u32 %at, %t, {width}, %base;").unwrap();
        // Each thread and step has a value of its own, in every byte.
        write!(text, "add.u32 %v, %n, {}; cvt.u64.u32 %w, %v;", 1 + 17 * index).unwrap();
        match action {
            Action::Read => writeln!(text, "@%p ld.u{bits} %w, [%at]; @%p st.local.u64 [kept], %w;"),
            Action::Write => writeln!(text, "mul.lo.u64 %w, %w, 0x0101010101010101; @%p st.u{bits} [%at], %w;"),
            Action::Atomic => writeln!(text, "@%p red.add.u32 [%at], %v;"),
        }
        .unwrap();
    }
    text + "}"
}

/// `Some(true)` if there is a race, `Some(false)` if there is none, and `None` if the only ones may be stores of the
/// value that is there, which the detector lets pass.
fn has_race(steps: &[Step], threads: u64) -> Option<bool> {
    let mut touches = vec![Vec::new(); BYTES as usize];
    let (mut warp_time, mut block_time) = (0, 0);
    for (index, step) in steps.iter().enumerate() {
        match *step {
            Step::SyncWarp => warp_time += 1,
            Step::SyncBlock => (warp_time, block_time) = (warp_time + 1, block_time + 1),
            Step::Access(Access { action, width, step, start, every }) => {
                for thread in (0..threads).step_by(every as usize) {
                    let first = (thread * step + start) % (BYTES / width) * width;
                    let value = (thread + 1 + 17 * index as u64) as u8;
                    (first..first + width)
                        .for_each(|byte| touches[byte as usize].push((thread, action, warp_time, block_time, value)));
                }
            }
        }
    }
    let mut verdict = Some(false);
    for touches in &touches {
        for (i, &(thread, action, warp_time, block_time, _)) in touches.iter().enumerate() {
            let races = touches[..i].iter().any(|&(other, other_action, other_warp_time, other_block_time, _)| {
                let is_ordered = other == thread
                    || (other / THREADS == thread / THREADS && other_block_time != block_time)
                    || (other / 32 == thread / 32 && other_warp_time != warp_time);
                !is_ordered && (action != other_action || action == Action::Write)
            });
            if races {
                let mut values: Vec<u8> =
                    touches.iter().filter(|touch| touch.1 == Action::Write).map(|touch| touch.4).collect();
                values.sort_unstable();
                if values.windows(2).all(|pair| pair[0] != pair[1]) {
                    return Some(true);
                }
                verdict = None;
            }
        }
    }
    verdict
}

#[test]
fn a_race_is_reported_exactly_when_there_is_one() {
    let mut seen = [0; 2];
    for seed in 0..3000 {
        let mut noise = Noise(seed);
        let steps: Vec<Step> = (0..2 + seed % 5).map(|_| random_step(&mut noise)).collect();
        let (shared, blocks) = (seed % 3 == 0, 1 + u32::from(seed % 3 == 2));
        let Some(expected) = has_race(&steps, THREADS * u64::from(blocks)) else { continue };
        let text = ptx(&steps, shared);
        let (outcome, _) = run(settings(|_| ()), &text, &[0], ([blocks, 1, 1], [THREADS as u32, 1, 1], 0));
        let found = outcome.findings.iter().any(|finding| finding.kind == FindingKind::Race);
        assert!(
            found == expected && !outcome.findings.iter().any(|f| f.fatal),
            "seed {seed}\n{text}\n{}",
            rendered(&outcome)
        );
        seen[usize::from(found)] += 1;
    }
    assert!(seen.iter().all(|&count| count > 500), "{seen:?}");
}
