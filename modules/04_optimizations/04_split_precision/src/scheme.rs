//! The ways to split, and what each costs in memory and in accuracy.

use cuda_kernels::tensor_core::joined;
use lesson::{SourceFile, rung, source};
use tensor_cores::launch::{HEADERS as LOOPS, Loop, LoopRung};
use tensor_cores::yardsticks::truncating_roundoff;

const HEADERS: &[SourceFile] = &joined::<9>(&LOOPS, &[source!("split.cuh")]);

/// The largest error of one operation in FP32, as a share of its result.
pub const FP32_ROUNDOFF: f64 = f32::EPSILON as f64 / 2.0;

#[derive(Clone, Copy, PartialEq)]
enum Piece {
    Tf32,
    Bf16,
}

/// One rung.
#[derive(Clone, Copy)]
pub struct Scheme {
    name: &'static str,
    piece: Piece,
    pieces: usize,
    promoted: bool,
    hopper: bool,
}

const TF32: Scheme = Scheme { name: "tf32", piece: Piece::Tf32, pieces: 1, promoted: false, hopper: false };
const BF16X3: Scheme = Scheme { name: "bf16x3", piece: Piece::Bf16, pieces: 2, ..TF32 };
const BF16X6: Scheme = Scheme { name: "bf16x6", pieces: 3, promoted: true, ..BF16X3 };
const TF32X3: Scheme = Scheme { name: "tf32x3", pieces: 2, promoted: true, ..TF32 };

pub const SCHEMES: [Scheme; 9] = [
    TF32,
    BF16X3,
    Scheme { name: "unpromoted", promoted: false, ..TF32X3 },
    BF16X6,
    TF32X3,
    Scheme { name: "hopper_tf32", hopper: true, ..TF32 },
    Scheme { name: "hopper_bf16x3", hopper: true, ..BF16X3 },
    Scheme { name: "hopper_bf16x6", hopper: true, ..BF16X6 },
    Scheme { name: "hopper_tf32x3", hopper: true, ..TF32X3 },
];

/// Each term starts at a multiple of 16 bytes, so the product needs no padding of its own.
pub fn padded(k: usize) -> usize {
    k.next_multiple_of(8)
}

impl Scheme {
    pub fn step(self) -> LoopRung {
        let (rung, main_loop) = match (self.hopper, self.promoted) {
            (false, _) => (rung!("1_mma_sync.cu"), Loop::Mma),
            (true, false) => (rung!("2_hopper.cu"), Loop::Hopper),
            (true, true) => (rung!("2_hopper.cu"), Loop::HopperPromoting),
        };
        let rung = rung.named(self.name).headers(HEADERS).define("BF16", (self.piece == Piece::Bf16).into());
        LoopRung::new(rung.define("PIECES", self.pieces as i64).define("PROMOTED", self.promoted.into()), main_loop)
    }

    /// The 32-bit words that a row of `k` floats becomes.
    pub fn row_words(self, k: usize) -> usize {
        let terms = self.pieces * (self.pieces + 1) / 2;
        terms * padded(k) / if self.piece == Piece::Bf16 { 2 } else { 1 }
    }

    /// Its roundoff for `Expected::sums`. The promoted schemes get no more than `cublasSgemm` does.
    pub fn roundoff(self, k: usize) -> f64 {
        if self.promoted {
            return FP32_ROUNDOFF;
        }
        // Each operand loses what its last piece rounds off, and each dropped term is as large.
        let bits = if self.piece == Piece::Bf16 { 8 } else { 11 };
        let lost = (self.pieces + 1) as f64 * 0.5_f64.powi(bits * self.pieces as i32);
        // That is lost once for each product, and `sums` allows at least ten roundoffs for each.
        truncating_roundoff(k) + lost / 10.0
    }
}
