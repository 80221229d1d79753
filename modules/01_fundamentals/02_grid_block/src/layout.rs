//! How a grid of blocks lies over an array. Shapes here are in CUDA's order: x (columns), y (rows), z (layers).

use cudarc::driver::LaunchConfig;
use lesson::{Error, Result};

/// The most blocks that a grid can have along x, y and z.
const LONGEST_GRID: [usize; 3] = [i32::MAX as usize, 65535, 65535];

#[derive(Clone, Copy)]
pub struct Layout {
    pub array: [usize; 3],
    pub block: [usize; 3],
    pub grid: [usize; 3],
}

impl Layout {
    /// Enough blocks to give each element a thread.
    pub fn covering(array: [usize; 3], block: [usize; 3]) -> Self {
        Self { array, block, grid: [0, 1, 2].map(|axis| array[axis].div_ceil(block[axis])) }
    }

    /// Whether a block is so small that one digit can name each of its threads.
    pub fn is_toy(&self) -> bool {
        self.block.iter().product::<usize>() <= 10
    }

    pub fn config(&self) -> Result<LaunchConfig> {
        for ((blocks, most), axis) in self.grid.into_iter().zip(LONGEST_GRID).zip(["x", "y", "z"]) {
            if blocks > most {
                return Err(Error::input(format!(
                    "this size needs {blocks} blocks along {axis}, and a grid holds {most}"
                )));
            }
        }
        let dim = |shape: [usize; 3]| shape.map(|extent| extent as u32).into();
        Ok(LaunchConfig { grid_dim: dim(self.grid), block_dim: dim(self.block), shared_mem_bytes: 0 })
    }

    /// The block and the thread that should sign element `i`. A kernel multiplies its way from thread to element, and
    /// this divides its way back.
    pub fn owner(&self, i: usize) -> (u32, u32) {
        let [width, height, _] = self.array;
        let place = [i % width, i / width % height, i / width / height];
        let (mut block, mut thread) = (0, 0);
        for axis in [2, 1, 0] {
            // A grid that is shorter than the array starts over, as a grid-stride loop does.
            block = block * self.grid[axis] + place[axis] / self.block[axis] % self.grid[axis];
            thread = thread * self.block[axis] + place[axis] % self.block[axis];
        }
        (block as u32, thread as u32)
    }
}
