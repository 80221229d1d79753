//! The commonest `mma`, of 16-bit floats or TF32 into `f32`, in the host's vector instructions.
//!
//! It gives the bits of `tensor_core::fused_sum`. It declines values so large or small that a step in `f32` would not be
//! exact.

use super::softfloat::Format;
use super::tensor_core::{Arithmetic, Fragment, KEPT_BITS, Multiply, NARROW_BITS};
use super::{Type, vectorized};
use crate::lanes::{ALL_LANES, Lanes, Register, Registers, each_lane, with_vectors};

/// The largest exponent of a factor, up or down. A product's, or an addend's, may be twice that.
const RANGE: i32 = 50;
const ZERO_EXPONENT: i32 = -1000;
/// The most elements that a lane holds of one matrix.
const MOST_HELD: usize = 16;
/// The columns that are worked on at once.
const RUN: usize = 8;

/// For each element of A, B and C, row by row, where it is held: 32 times its number in its lane, plus the lane.
pub(crate) struct QuickMultiply([Vec<u16>; 3]);

/// An operand, row by row, with the exponents that its bits hold.
struct Matrix<const N: usize> {
    values: [f32; N],
    exponents: [i32; N],
}

fn holders(fragment: &Fragment) -> Vec<u16> {
    let mut holders = vec![0; fragment.rows * fragment.columns];
    // Backwards, so that where an element is held twice the first copy counts.
    for (holder, &(row, column)) in fragment.places.as_flattened().iter().enumerate().rev() {
        holders[usize::from(row) * fragment.columns + usize::from(column)] = holder as u16;
    }
    holders
}

impl<const N: usize> Matrix<N> {
    const ZERO: Self = Self { values: [0.0; N], exponents: [0; N] };

    /// Returns false if an exponent is beyond `range`.
    #[inline(always)]
    fn read(&mut self, registers: &Registers, from: &[Register], format: Format, holders: &[u16], range: i32) -> bool {
        let mut held = [[0.0; 32]; MOST_HELD];
        for (index, &register) in from.iter().enumerate() {
            let bits = registers.narrow(register);
            match format {
                Format::Half => {
                    held[2 * index] = each_lane(|lane| vectorized::from_half(bits[lane]));
                    held[2 * index + 1] = each_lane(|lane| vectorized::from_half(bits[lane] >> 16));
                }
                Format::Brain => {
                    held[2 * index] = each_lane(|lane| f32::from_bits(bits[lane] << 16));
                    held[2 * index + 1] = each_lane(|lane| f32::from_bits(bits[lane] & !0xffff));
                }
                Format::Tensor => held[index] = each_lane(|lane| f32::from_bits(bits[lane] & !0x1fff)),
                _ => held[index] = each_lane(|lane| f32::from_bits(bits[lane])),
            }
        }
        for (value, &holder) in self.values.iter_mut().zip(holders) {
            *value = held.as_flattened()[usize::from(holder) % (32 * MOST_HELD)];
        }
        self.find_exponents(holders.len(), format, range)
    }

    /// The same from the elements' bits.
    #[inline(always)]
    fn take(&mut self, elements: &[u64], ty: Type, range: i32) -> bool {
        let (format, pairs) = (ty.format().unwrap_or(Format::Single), self.values.iter_mut().zip(elements));
        match format {
            Format::Half => pairs.for_each(|(value, &bits)| *value = vectorized::from_half(bits as u32)),
            Format::Brain => pairs.for_each(|(value, &bits)| *value = f32::from_bits((bits as u32) << 16)),
            Format::Single => pairs.for_each(|(value, &bits)| *value = f32::from_bits(bits as u32)),
            _ => pairs.for_each(|(value, &bits)| *value = format.decode(bits) as f32),
        }
        self.find_exponents(elements.len(), format, range)
    }

    #[inline(always)]
    fn find_exponents(&mut self, count: usize, format: Format, range: i32) -> bool {
        let (least, mut widest) = (format.min_exponent(), 0);
        for (exponent, value) in self.exponents.iter_mut().zip(&self.values[..count]) {
            let own = ((value.to_bits() >> 23 & 0xff) as i32 - 127).max(least);
            let is_zero = value.to_bits() << 1 == 0;
            *exponent = if is_zero { ZERO_EXPONENT } else { own };
            widest = widest.max(if is_zero { 0 } else { own.abs() });
        }
        widest <= range
    }
}

impl QuickMultiply {
    pub fn of(multiply: &Multiply) -> Option<Self> {
        let Multiply { a, b, c, d, .. } = multiply;
        // With more than 16 products, their sum might not fit 32 bits.
        let is_usual = matches!(multiply.arithmetic, Arithmetic::Fused)
            && multiply.sparse.is_none()
            && [c.element, d.element] == [Type::F32; 2]
            && a.columns <= 16;
        is_usual.then(|| Self([a, b, c].map(holders)))
    }

    /// Does it and returns true, or does nothing.
    pub fn apply(
        &self,
        multiply: &Multiply,
        registers: &mut Registers,
        outputs: &[Register],
        inputs: &[Register],
    ) -> bool {
        with_vectors(
            #[inline(always)]
            || {
                let (mut a, mut b, mut c) = (Matrix::<512>::ZERO, Matrix::<512>::ZERO, Matrix::<256>::ZERO);
                let (of_a, rest) = inputs.split_at(multiply.a.registers);
                let (of_b, of_c) = rest.split_at(multiply.b.registers);
                let format = multiply.a.element.format().unwrap_or(Format::Single);
                if !(a.read(registers, of_a, format, &self.0[0], RANGE)
                    && b.read(registers, of_b, format, &self.0[1], RANGE)
                    && c.read(registers, of_c, Format::Single, &self.0[2], 2 * RANGE))
                {
                    return false;
                }

                let (depth, runs) = (multiply.a.columns, multiply.b.columns / RUN);
                let mut results: [Lanes<u32>; 8] = [[0; 32]; 8];
                for (at, holders) in self.0[2].as_chunks::<RUN>().0.iter().enumerate() {
                    let (row, run) = (at / runs * depth, at % runs);
                    let terms = (0..depth).map(|k| (row + k, (k * runs + run) * RUN));
                    for (&holder, sum) in holders.iter().zip(fused_sums(&a, &b, terms, &c, at * RUN, KEPT_BITS)) {
                        results.as_flattened_mut()[usize::from(holder) % 256] = sum.to_bits();
                    }
                }
                outputs
                    .iter()
                    .zip(results)
                    .for_each(|(&output, values)| registers.set_narrow(output, ALL_LANES, values));
                true
            },
        )
    }
}

/// A warp's share of a `wgmma`. Does it and returns true, or does nothing.
pub(super) fn on_elements(multiply: &Multiply, [of_a, of_b]: [&[u64]; 2], sums: &mut [u64]) -> bool {
    let kept = match multiply.arithmetic {
        _ if multiply.sparse.is_some() || multiply.d.element != Type::F32 => return false,
        Arithmetic::Fused => KEPT_BITS,
        Arithmetic::Narrow => NARROW_BITS,
        _ => return false,
    };
    with_vectors(
        #[inline(always)]
        || {
            let (mut a, mut b, mut c) = (Matrix::<512>::ZERO, Matrix::<8192>::ZERO, Matrix::<4096>::ZERO);
            if !(a.take(of_a, multiply.a.element, RANGE)
                && b.take(of_b, multiply.b.element, RANGE)
                && c.take(sums, Type::F32, 2 * RANGE))
            {
                return false;
            }
            let (depth, runs) = (multiply.a.columns, multiply.b.columns / RUN);
            for (at, sums) in sums.as_chunks_mut::<RUN>().0.iter_mut().enumerate() {
                let (row, run) = (at / runs * depth, at % runs);
                let results =
                    fused_sums(&a, &b, (0..depth).map(|k| (row + k, (k * runs + run) * RUN)), &c, at * RUN, kept);
                *sums = run_of(|column| results[column].to_bits().into());
            }
            true
        },
    )
}

#[inline(always)]
fn run_of<T: Copy + Default>(value: impl Fn(usize) -> T) -> [T; RUN] {
    let mut values = [T::default(); RUN];
    for (column, slot) in values.iter_mut().enumerate() {
        *slot = value(column);
    }
    values
}

/// A run of sums, whose addends start at `at`. Each of `terms` is the place of an element of A, and of a run of B.
#[inline(always)]
fn fused_sums<const B: usize, const C: usize>(
    a: &Matrix<512>,
    b: &Matrix<B>,
    terms: impl Iterator<Item = (usize, usize)> + Clone,
    c: &Matrix<C>,
    at: usize,
    kept: i32,
) -> [f32; RUN] {
    let (addends, exponents) = (&c.values[at..at + RUN], &c.exponents[at..at + RUN]);
    let mut largest = run_of(|column| exponents[column].max(-2 * RANGE));
    for (i, j) in terms.clone() {
        let (left, right) = (a.exponents[i], &b.exponents[j..j + RUN]);
        largest = run_of(|column| largest[column].max(left + right[column]));
    }
    let power_of_two = |exponent: i32| f32::from_bits(((127 + exponent) as u32) << 23);
    let scales = run_of(|column| power_of_two(kept - largest[column]));
    // SAFETY: a term is finite and below 2^(largest + 2), so once scaled it is below 2^27.
    let cut = |term: f32, column: usize| unsafe { (term * scales[column]).to_int_unchecked::<i32>() };
    let mut totals = [0; RUN];
    for (i, j) in terms {
        let (left, right) = (a.values[i], &b.values[j..j + RUN]);
        totals = run_of(|column| totals[column] + cut(left * right[column], column));
    }
    run_of(|column| {
        let total = f64::from(totals[column]) + f64::from(cut(addends[column], column));
        let truncated = f64::from_bits(total.to_bits() & u64::MAX << (52 - kept.min(23))) as f32;
        truncated * power_of_two(largest[column] - kept)
    })
}

#[cfg(test)]
mod tests {
    use crate::memory::Memory;
    use crate::{Launch, MemoryKind, Settings, load, run};

    /// The results of 64 warps. Each of a lane's 24 operands is a random word, of which `kept` stays and `set` is set.
    fn results(instruction: &str, (kept, set): (u32, u32), vectorize: bool) -> Vec<u8> {
        let each = |text: &dyn Fn(usize) -> String| (0..24).map(text).collect::<String>();
        let (loads, stores) = (
            each(&|i| format!("ld.global.b32 %r{i}, [%at + {}];", 4 * i)),
            each(&|i| format!("st.global.b32 [%at + {}], %r{i};", 4 * i)),
        );
        let ptx = format!(
            ".version 8.0 .target sm_80 .address_size 64
            .entry k(.param .u64 data) {{
                .reg .b32 %r<24>, %id, %block; .reg .b64 %at;
                mov.u32 %id, %tid.x; mov.u32 %block, %ctaid.x; mad.lo.u32 %id, %block, 32, %id;
                ld.param.u64 %at, [data]; mad.wide.u32 %at, %id, 96, %at;
                {loads} {instruction}; {stores}
            }}"
        );
        let word = |index: u64| {
            let random = (index.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29).wrapping_pow(3) >> 32) as u32;
            if random.is_multiple_of(11) { 0 } else { random & kept | set }
        };
        let (memory, mut data) =
            (Memory::default(), Vec::from_iter((0..64 * 32 * 24).flat_map(|at| word(at).to_le_bytes())));
        let kernel = load::load(&[&ptx], &memory, &Settings::default(), vectorize).unwrap().kernel("k").unwrap();
        let at = memory.allocate(data.len(), MemoryKind::Device, None, usize::MAX).unwrap();
        memory.write(at, &data).unwrap();
        let launch = Launch { grid: [64, 1, 1], block: [32, 1, 1], arguments: &at.to_le_bytes(), ..Launch::default() };
        assert_eq!(
            run::launch(&kernel, &launch, Default::default(), &memory, &Settings::default(), &|_, _| ())
                .unwrap()
                .findings,
            []
        );
        memory.read(at, &mut data).unwrap();
        data
    }

    #[test]
    fn it_gives_the_bits_of_the_general_form() {
        let forms = [
            ("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32", [4, 4, 2]),
            ("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32", [4, 4, 2]),
            ("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32", [4, 4, 2]),
            ("wmma.mma.sync.aligned.row.col.m16n16k16.f32.f32", [8, 8, 8]),
            ("wmma.mma.sync.aligned.col.row.m8n32k16.f32.bf16.bf16.f32", [8, 2, 8]),
        ];
        // Near 1; near 1 with few bits, so that sums cancel; wide apart; all of the largest mantissa; subnormal; anything.
        let data = [
            (0x83ff_83ff, 0x3c00_3c00),
            (0x8080_8080, 0x3f00_3f00),
            (0x8fff_8fff, 0x3000_3000),
            (0, 0x3fff_3fff),
            (0x83ff_83ff, 0),
            (u32::MAX, 0),
        ];
        for (name, counts) in forms {
            let [c, a, b] =
                [0, 1, 2].map(|at| Vec::from_iter((0..counts[at]).map(|i| format!("%r{}", 8 * at + i))).join(","));
            let instruction = format!("{name} {{{c}}}, {{{a}}}, {{{b}}}, {{{c}}}");
            for bits in data {
                assert!(results(&instruction, bits, true) == results(&instruction, bits, false), "{name} {bits:x?}");
            }
        }
    }
}
