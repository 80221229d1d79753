//! How many blocks fit on one SM.

use emulator::Card;

use super::function::Function;
use super::limits::*;
use super::{Handle, Out, Result, check_flags, driver, multiprocessors};

/// An SM has four schedulers, each with its own quarter of the registers.
const SCHEDULERS: u32 = 4;
/// A warp's registers are handed out in these units.
const REGISTER_UNIT: u32 = 256;

/// A block's shared memory is handed out in these.
fn shared_unit(card: &Card) -> usize {
    if card.capability >= 80 { 128 } else { 256 }
}

/// What a kernel needs of an SM.
#[derive(Clone, Copy)]
pub(crate) struct Needs {
    card: &'static Card,
    registers: u32,
    static_shared: usize,
    max_dynamic_shared: usize,
    max_threads: u32,
    carveout: i32,
}

/// The warps that fit in an SM's registers.
pub(crate) fn warps_by_registers(registers: u32) -> u32 {
    let per_warp = (registers.clamp(1, 255) * WARP).next_multiple_of(REGISTER_UNIT);
    REGISTERS_PER_SM / SCHEDULERS / per_warp * SCHEDULERS
}

impl Needs {
    pub fn of(function: &Function) -> Self {
        let (info, max_threads) = (function.kernel.info(), function.max_threads());
        let Function { card, max_dynamic_shared, carveout, .. } = *function;
        Self {
            card,
            registers: function.registers(),
            static_shared: info.static_shared_bytes,
            max_dynamic_shared,
            max_threads,
            carveout,
        }
    }

    /// The same on another card.
    pub fn on(self, card: &'static Card) -> Self {
        Self { card, ..self }
    }

    pub fn blocks_per_sm(&self, threads: u32, dynamic_shared: usize) -> u32 {
        if threads > self.max_threads || dynamic_shared > self.max_dynamic_shared {
            return 0;
        }
        let card = self.card;
        let warps = warps_by_registers(self.registers).min(card.threads_per_sm / WARP);
        let shared = (self.static_shared + dynamic_shared + card.shared_reserved()).next_multiple_of(shared_unit(card));
        let wanted = card.shared_per_sm() * usize::try_from(self.carveout).unwrap_or(100) / 100;
        let carved = card.carveouts.iter().map(|kb| kb << 10).find(|&bytes| bytes >= wanted.max(shared));
        let by_shared = carved.unwrap_or(0).checked_div(shared).map_or(u32::MAX, |blocks| blocks as u32);
        (warps / threads.div_ceil(WARP)).min(by_shared).min(card.blocks_per_sm)
    }

    /// The largest block among those that put the most threads on an SM, and how many such blocks fit.
    fn best_block(&self, limit: u32, dynamic_shared_for: impl Fn(u32) -> usize) -> (u32, u32) {
        let limit = if limit == 0 { self.max_threads } else { limit.min(self.max_threads) };
        let sizes = (1..=limit.div_ceil(WARP)).map(|warps| limit.min(warps * WARP));
        let fits = sizes.map(|threads| (threads, self.blocks_per_sm(threads, dynamic_shared_for(threads))));
        fits.filter(|&(_, blocks)| blocks > 0).max_by_key(|(threads, blocks)| threads * blocks).unwrap_or((0, 0))
    }
}

fn needs_of(function: Handle) -> Result<Needs> {
    driver()?.functions.find(function).map(Needs::of)
}

fn positive(count: i32, of: &str) -> Result<u32> {
    require!(count > 0, INVALID_VALUE, "the number of {of} is {count}");
    Ok(count as u32)
}

type SharedForBlock = Option<unsafe extern "C" fn(threads: i32) -> usize>;

entry_points!(
    fn cuOccupancyMaxActiveBlocksPerMultiprocessor(
        blocks: Out<u32>,
        function: Handle,
        threads: i32,
        shared: usize,
    ) -> Result {
        blocks.set(needs_of(function)?.blocks_per_sm(positive(threads, "threads")?, shared))
    }

    fn cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
        blocks: Out<u32>,
        function: Handle,
        threads: i32,
        shared: usize,
        flags: u32,
    ) -> Result {
        check_flags(flags, 1)?;
        cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, shared)
    }

    fn cuOccupancyMaxPotentialBlockSize(
        grid: Out<u32>,
        block: Out<u32>,
        function: Handle,
        shared_for: SharedForBlock,
        shared: usize,
        limit: i32,
    ) -> Result {
        require!(limit >= 0, INVALID_VALUE, "the limit on threads is {limit}");
        // SAFETY: the caller gave this function to be called with block sizes.
        let dynamic_shared_for =
            |threads| shared_for.map_or(shared, |shared_for| unsafe { shared_for(threads as i32) });
        let (threads, blocks) = needs_of(function)?.best_block(limit as u32, dynamic_shared_for);
        grid.set(blocks * multiprocessors()?)?;
        block.set(threads)
    }

    fn cuOccupancyMaxPotentialBlockSizeWithFlags(
        grid: Out<u32>,
        block: Out<u32>,
        function: Handle,
        shared_for: SharedForBlock,
        shared: usize,
        limit: i32,
        flags: u32,
    ) -> Result {
        check_flags(flags, 1)?;
        cuOccupancyMaxPotentialBlockSize(grid, block, function, shared_for, shared, limit)
    }

    fn cuOccupancyAvailableDynamicSMemPerBlock(
        bytes: Out<usize>,
        function: Handle,
        blocks: i32,
        threads: i32,
    ) -> Result {
        let (needs, blocks, threads) =
            (needs_of(function)?, positive(blocks, "blocks")?, positive(threads, "threads")?);
        let fits = Needs { carveout: -1, ..needs }.blocks_per_sm(threads, 0) >= blocks;
        require!(fits, INVALID_VALUE, "{blocks} blocks of {threads} threads do not fit on an SM");
        let share = needs.card.shared_per_sm() / blocks as usize / shared_unit(needs.card) * shared_unit(needs.card);
        bytes.set((share - needs.card.shared_reserved() - needs.static_shared).min(needs.max_dynamic_shared))
    }
);

#[cfg(test)]
mod tests {
    use super::*;

    fn needs(registers: u32, carveout: i32) -> Needs {
        let max_threads = THREADS_PER_BLOCK.min(WARP * warps_by_registers(registers));
        let card = Card::A100;
        Needs { card, registers, static_shared: 0, max_dynamic_shared: card.shared_per_block, max_threads, carveout }
    }

    /// The expected values are those of NVIDIA's calculator, cuda_occupancy.h, for an A100.
    #[test]
    fn blocks_per_sm_match_the_occupancy_calculator() {
        let cases = [
            // registers, threads, shared bytes, carveout, blocks
            (32, 32, 0, -1, 32),
            (32, 256, 0, -1, 8),
            (33, 256, 0, -1, 6),
            (40, 96, 0, -1, 16),
            (65, 1024, 0, -1, 0),
            (168, 128, 0, -1, 3),
            (255, 256, 0, -1, 1),
            (32, 128, 40960, -1, 4),
            (32, 128, 40961, -1, 3),
            (32, 128, 166912, -1, 1),
            (32, 128, 8192, 25, 7),
            (32, 128, 8192, 0, 1),
        ];
        for (registers, threads, shared, carveout, blocks) in cases {
            let found = needs(registers, carveout).blocks_per_sm(threads, shared);
            assert_eq!(found, blocks, "{registers} registers, {threads} threads, {shared} bytes");
        }
    }

    #[test]
    fn the_best_block_is_the_largest_that_fills_an_sm_most() {
        assert_eq!(needs(32, -1).best_block(0, |_| 0), (1024, 2));
        assert_eq!(needs(40, -1).best_block(0, |_| 0), (768, 2));
        assert_eq!(needs(32, -1).best_block(300, |_| 0), (256, 8));
    }
}
