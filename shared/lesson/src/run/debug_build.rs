//! Runs a user's kernel a second time, built without optimisation.
//!
//! An optimiser assumes that code is right. It drops an access past the end of an array that it keeps in registers, or a
//! load that nothing uses, and gives an unset variable whatever value suits it. The PTX may then be right though the source
//! is not, or wrong far from the bug. A debug build does all that the source says.

use toolkit::{Image, Source};

use super::Run;
use super::check::reset;
use super::trial::Trial;
use crate::emulation::Observed;
use crate::output::POISONS;
use crate::report::{Finding, Row};
use crate::{FindingKind, Result, kernel};

/// The compiler's flag for one.
pub(crate) const FLAG: &str = "-G";
/// It runs many times the instructions, so it is kept for cases that took at most this many.
const MOST_INSTRUCTIONS: u64 = 200_000;

/// Whether the user has not turned it off, to halve the compiling.
pub(crate) fn is_on() -> bool {
    std::env::var_os("CUDA_KERNELS_DEBUG_BUILD").is_none_or(|setting| setting != "0")
}

/// Whether it is of a kind that an optimiser can hide. A debug build branches for every `?:`, also on values that are
/// later dropped, so an undefined value in a branch proves nothing there.
fn was_hidden(finding: &Finding) -> bool {
    let is = |kind: FindingKind| finding.kind == kind.to_string();
    is(FindingKind::OutOfBounds) || (is(FindingKind::Uninitialized) && !finding.text.contains("decides a branch"))
}

/// The user's file, and a kernel that was loaded from it.
pub(super) struct Replacement {
    pub source: Source,
    pub function: usize,
}

impl Run {
    /// The bugs that only a debug build shows, in the open row, whose usual build has given `row`.
    pub(super) fn hidden_bugs(&mut self, trial: &mut dyn Trial, row: &Row) -> Result<Vec<Finding>> {
        let is_small = row.counts.as_ref().is_some_and(|counts| counts.instructions <= MOST_INSTRUCTIONS);
        // It would overwrite the result that `--output` is to save.
        let is_wanted = is_on() && is_small && row.findings.is_empty() && self.state.wanted.is_empty();
        let Some(open) = self.open.as_ref().filter(|open| open.replaced && is_wanted) else { return Ok(Vec::new()) };
        let context = self.stream.context().clone();
        let ready = |trial: &mut dyn Trial| reset(trial, Some(POISONS[0])).and_then(|()| Ok(context.synchronize()?));

        // Some right code has no debug build, such as `asm` that needs a constant from an unrolled loop. And a fault's
        // error says less than its finding. So errors are dropped here.
        match &open.replacement {
            Some(Replacement { source, function }) => {
                let compiled = kernel::toolkit_for(&context)?.compile(&source.clone().flag(FLAG));
                let Ok(Image::Ptx(ptx)) = compiled.map(|compiled| compiled.image) else { return Ok(Vec::new()) };
                ready(trial)?;
                let _ = cuda_emu::with_debug_build(*function, &ptx, || (trial.launch(), context.synchronize()));
            }
            None if trial.switch_to_debug_build() => {
                ready(trial)?;
                let _ = (trial.launch(), context.synchronize());
            }
            None => return Ok(Vec::new()),
        }
        let mut findings = Observed::take().findings;
        cuda_emu::recover();
        let _ = context.check_err();
        self.inputs.restore(&[], "")?;

        findings.retain(was_hidden);
        for finding in &mut findings {
            finding.text +=
                "\n  note: This shows in a build without optimisation (-G). In the usual build, the compiler hides it.";
        }
        Ok(findings)
    }
}
