//! What the machine code for a PTX instruction costs. ptxas drops some, joins others, and spells a division out.

use super::machine::{Pipes, SCHEDULERS, SHARED_LATENCY};
use super::{Bound, Demand};
use crate::isa::Hopper;
use crate::program::Op;

/// The machine instructions in all, and those of them in each pipe.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Price {
    issue: f32,
    fp32: f32,
    integer: f32,
    fp64: f32,
    special: f32,
    /// Cycles until the result is ready.
    pub(super) latency: f32,
    /// A load that may start before earlier stores do.
    pub(super) is_read_only: bool,
    pub(super) is_float: bool,
    /// The emulator's step for a further element of a vector, which on a GPU goes along with the first.
    pub(super) is_later_step: bool,
}

impl Price {
    pub fn of(opcode: &str, modifiers: &[&str]) -> Self {
        let has = |names: &[&str]| modifiers.iter().any(|modifier| names.contains(modifier));
        let is_double = has(&["f64"]);
        let is_float = is_double || has(&["f32", "f16", "bf16", "f16x2", "bf16x2"]);
        let (words, is_quick) = (if has(&["s64", "u64", "b64"]) { 2.0 } else { 1.0 }, has(&["approx", "full"]));
        let [issue, fp32, integer, fp64, special, latency] = match opcode {
            "mov" | "cvta" => [0.1, 0.0, 0.0, 0.0, 0.0, 0.0],
            "ld" if has(&["param"]) => [0.1, 0.0, 0.0, 0.0, 0.0, 0.0],
            "div" | "rcp" | "sqrt" | "rsqrt" if is_double => [18.0, 0.0, 4.0, 10.0, 1.0, 120.0],
            "div" | "rcp" | "sqrt" if is_float && !is_quick => [10.0, 5.0, 2.0, 0.0, 1.7, 55.0],
            "div" | "rem" if !is_float => [20.0 * words, 10.0 * words, 9.0 * words, 0.0, 3.0, 130.0 * words],
            "div" | "rcp" | "sqrt" | "rsqrt" | "ex2" | "lg2" | "sin" | "cos" | "tanh" => {
                // Without `ftz`, tiny numbers are scaled first.
                let around = if has(&["ftz"]) { 0.3 } else { 2.0 };
                [1.0 + around, around, 0.0, 0.0, 1.0, 20.0 + 2.0 * around]
            }
            "popc" | "clz" | "bfind" | "brev" => [words, 0.0, 0.0, 0.0, words, 20.0],
            "cvt" if is_double || has(&["rni", "rzi", "rmi", "rpi"]) => [1.0, 0.0, 0.0, 0.0, 1.0, 20.0],
            "cvt" if is_float => [1.0, 0.5, 0.5, 0.0, 0.0, 6.0],
            "cvt" => [0.4, 0.0, 0.3, 0.0, 0.0, 2.0],
            "neg" | "abs" | "not" => [0.2, 0.1, 0.1, 0.0, 0.0, 1.0],
            "add" | "sub" | "mul" | "fma" | "mad" | "setp" | "min" | "max" if is_double => {
                [1.0, 0.0, 0.0, 1.0, 0.0, 8.2]
            }
            "add" | "sub" | "mul" | "fma" | "mad" if is_float => [1.0, 1.0, 0.0, 0.0, 0.0, 4.4],
            // An address is often a wide product and a sum, which become one instruction.
            "mul" if has(&["wide"]) => [0.5, 1.0, 0.0, 0.0, 0.0, 3.0],
            // Integers multiply in half of the FP32 lanes, and may add in those or in their own.
            "mul" | "mad" | "mul24" | "mad24" | "dp2a" | "dp4a" => {
                [words * words, 2.0 * words * words, 0.0, 0.0, 0.0, 4.6 * words]
            }
            "add" | "sub" | "addc" | "subc" | "shl" => [0.8, 0.3, 0.45, 0.0, 0.0, 4.0],
            "and" | "or" | "xor" if has(&["pred"]) => [0.3, 0.0, 0.3, 0.0, 0.0, 2.0],
            "and" | "or" | "xor" => [0.8 * words, 0.0, 0.8 * words, 0.0, 0.0, 4.4],
            "shr" | "shf" | "setp" | "set" | "selp" | "slct" | "min" | "max" | "prmt" | "lop3" | "bfe" | "bfi"
            | "copysign" => [words, 0.0, words, 0.0, 0.0, 4.4],
            "shfl" | "redux" | "match" | "movmatrix" => [1.0, 0.0, 0.0, 0.0, 0.0, SHARED_LATENCY as f32 - 3.0],
            "membar" | "fence" if has(&["gl", "gpu", "sys"]) => [70.0, 0.0, 0.0, 0.0, 0.0, 670.0],
            "bar" | "barrier" if !has(&["warp"]) => [1.0, 0.0, 0.0, 0.0, 0.0, 25.0],
            "mma" | "wmma" => [1.0, 0.0, 0.0, 0.0, 0.0, 30.0],
            // Local, constant and parameter memory. The trace knows better for the others.
            "ld" | "ldmatrix" => [1.0, 0.0, 0.0, 0.0, 0.0, SHARED_LATENCY as f32],
            _ => [1.0, 0.0, 0.0, 0.0, 0.0, 10.0],
        };
        Self {
            issue,
            fp32,
            integer,
            fp64,
            special,
            latency,
            is_read_only: has(&["nc"]),
            is_float,
            is_later_step: false,
        }
    }

    /// For the rest of an instruction that the emulator does in several steps.
    pub fn of_later_steps(self) -> Self {
        Self { is_read_only: self.is_read_only, is_float: self.is_float, is_later_step: true, ..Self::default() }
    }

    /// The cycles of one SM that it takes in each pipe.
    pub(super) fn cycles(&self, op: &Op, pipes: &Pipes) -> Demand {
        let mut cycles = Demand::default();
        for (bound, count, rate) in [
            (Bound::Issue, self.issue, SCHEDULERS),
            (Bound::Fp32, self.fp32, pipes.fp32),
            (Bound::Integer, self.integer, pipes.integer),
            (Bound::Fp64, self.fp64, pipes.fp64),
            (Bound::Special, self.special, pipes.special),
        ] {
            cycles[bound as usize] = f64::from(count) / rate;
        }
        let product = match op {
            Op::Multiply(both) => Some((&both.0, pipes.tensor[0])),
            Op::Hopper(hopper) => match &**hopper {
                Hopper::Product(product) => Some((&product.multiply, pipes.tensor[1])),
                _ => None,
            },
            _ => None,
        };
        if let Some((product, rate)) = product {
            let (count, bits) = (product.d.rows * product.d.columns * product.a.columns, product.a.element.bits());
            cycles[Bound::Tensor as usize] = count as f64 * f64::from(bits) / 16.0 / rate;
        }
        cycles
    }
}
