//! The quick way for the commonest load: a warp reads words in the same pattern as last time.
//! The pattern's extent is known, so one comparison checks all the lanes.

use super::interpreter::Interpreter;
use super::locate::{Addresses, read, window};
use super::transposed_read::read_four_words;
use crate::check::pattern::Form;
use crate::lanes::{Lanes, Mask, each_lane, first_lane};
use crate::memory::address;
use crate::program::{Access, Instruction, Space};

/// A smaller allocation is likely to be in the host's cache.
const PREFETCH_FROM: usize = 256 << 10;
const CACHE_LINE: usize = 64;

#[inline(always)]
fn prefetch(_place: *mut u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: it is only a hint, which any address may be given.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_place.cast())
    };
}

impl Interpreter<'_> {
    /// Does the load and returns true, or does nothing.
    #[inline(always)]
    pub(super) fn repeat_load(&mut self, access: &Access, instruction: &Instruction, mask: Mask) -> bool {
        let (base, registers) = (instruction.inputs()[0], &self.frame.registers);
        let first = match base.wide {
            true => registers.wide(base)[first_lane(mask)].wrapping_add_signed(access.offset),
            false => registers.narrow(base)[first_lane(mask)].wrapping_add(access.offset as u32).into(),
        };
        let first = first | u64::from(window(access.space)) << 32;
        let space = address::space_of(first);
        let is_in_reach =
            space == access.space || (access.space == Space::Generic && matches!(space, Space::Global | Space::Shared));
        if !access.is_plain_words || !is_in_reach || first & u64::from(access.bytes - 1) != 0 {
            return false;
        }
        if space == Space::Global && self.block.trace.is_some() {
            return false;
        }
        let Some(window) = self.window(space, first, access.bytes) else { return false };
        let Some(pattern) = self.worker.harvest.tally.last_pattern(self.pc, mask, space, first) else { return false };
        let offset = first.wrapping_sub(window.address) as i64;
        let is_inside = (0..=window.bytes as i64).contains(&offset)
            && offset + i64::from(pattern.lowest) >= 0
            && offset + i64::from(pattern.highest) + i64::from(access.bytes) <= window.bytes as i64;
        if !is_inside || self.frame.taints.touches(&[base], mask) || !pattern.fits(&self.frame.registers, base) {
            return false;
        }
        let start = window.start + offset as usize;
        let needs_checks = self.checks()
            && !(space == Space::Shared
                && !self.grid.is_second_run
                && window.owner.is_none()
                && access.bytes >= 4
                && self.block.shadow.is_settled(start, pattern, access.bytes, self.block.order.barrier));

        let (place, registers, outputs) =
            (window.data.wrapping_add(start), &mut self.frame.registers, instruction.outputs());
        if space == Space::Global && window.bytes >= PREFETCH_FROM {
            // A kernel counts on other warps to hide its latency, and here they take turns. So guess its next load.
            let next = place.wrapping_add(first.wrapping_sub(pattern.start) as usize);
            for &step in pattern.steps.iter().step_by(CACHE_LINE / access.bytes as usize) {
                prefetch(next.wrapping_offset(step as isize));
            }
        }
        // SAFETY: the first lane is aligned, every step keeps that, and the lowest and highest are in the window.
        // Shared memory belongs to this host thread alone, so it needs no atomic reads.
        unsafe {
            let of = |lane: usize| place.offset(pattern.steps[lane] as isize);
            match (pattern.form, access.bytes) {
                (_, 2) => registers.set_by(outputs[0], mask, |_| each_lane(|lane| read(of(lane), 2) as u32)),
                (Form::Uniform, _) => {
                    for (word, &output) in outputs.iter().enumerate() {
                        registers.set_narrow(output, mask, [read(place.add(4 * word), 4) as u32; 32]);
                    }
                }
                (Form::Consecutive, 4) if space == Space::Shared => {
                    registers.set_narrow(outputs[0], mask, place.cast::<Lanes<u32>>().read())
                }
                (_, 4) => registers.set_by(outputs[0], mask, |_| each_lane(|lane| read(of(lane), 4) as u32)),
                (_, 8) => {
                    let both = each_lane(|lane| read(of(lane), 8));
                    // Taken from memory, they come as vectors; the compiler would gather them word by word.
                    let both = std::hint::black_box(&both);
                    registers.set_by(outputs[0], mask, |_| each_lane(|lane| both[lane] as u32));
                    registers.set_by(outputs[1], mask, |_| each_lane(|lane| (both[lane] >> 32) as u32));
                }
                _ => {
                    let Some(words) = read_four_words(of) else { return false };
                    for (&output, values) in outputs.iter().zip(&words) {
                        registers.set_by(output, mask, |_| *values);
                    }
                }
            }
        }
        if space == Space::Global && self.grid.attributes.timing.is_some() {
            self.worker.harvest.survey.touched[0].mark_again(first, pattern, access.bytes);
        }
        if needs_checks {
            let addresses =
                Addresses::new(space, each_lane(|lane| first.wrapping_add_signed(pattern.steps[lane].into())));
            // SAFETY: as above.
            let piece = unsafe { window.piece(space, start, pattern, access.bytes) };
            self.check_load(access, &piece, &addresses, instruction.outputs());
        } else {
            self.frame.taints.clear(instruction.outputs(), mask);
        }
        self.worker.harvest.tally.loaded_again(self.pc, mask, space, first);
        true
    }
}
