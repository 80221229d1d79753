//! What a tensor core computes, and which lane holds which element.

use super::Type;
use super::softfloat::{self, Exact, Format, Rounding};
use crate::lanes::Lanes;

/// A matrix spread over the registers of a warp.
pub(crate) struct Fragment {
    pub element: Type,
    pub rows: usize,
    pub columns: usize,
    pub registers: usize,
    /// For each element that a lane holds, and each lane: its row and column.
    pub places: Vec<Lanes<(u16, u16)>>,
}

/// Which operand of D = A·B + C a fragment is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    A,
    B,
    Sum,
}

impl Fragment {
    pub fn new(
        element: Type,
        [rows, columns]: [usize; 2],
        held: usize,
        place: impl Fn(usize, usize) -> [usize; 2],
    ) -> Self {
        let at = |lane, index| {
            let [row, column] = place(lane, index);
            (row as u16, column as u16)
        };
        let places = (0..held).map(|index| std::array::from_fn(|lane| at(lane, index))).collect();
        Self { element, rows, columns, registers: held / per_register(element), places }
    }

    /// The layout of `mma`. The matrix is cut into tiles of 8 rows; in each, four lanes share a row and hold a run of
    /// it each. B is laid out transposed. A lane that holds more than its share (`held`) holds everything again.
    pub(super) fn standard(role: Role, element: Type, shape: [usize; 2], held: usize) -> Self {
        let run = if role == Role::Sum { 2 } else { per_register(element) };
        let [long, across] = if role == Role::B { [shape[1], shape[0]] } else { shape };
        let (tiles_down, tiles_across) = (long / 8, across / (4 * run));
        Self::new(element, shape, held, |lane, index| {
            let tile = index / run % (tiles_down * tiles_across);
            let (down, over) = if role == Role::B {
                (tile / tiles_across, tile % tiles_across)
            } else {
                (tile % tiles_down, tile / tiles_down)
            };
            let place = [8 * down + lane / 4, (4 * over + lane % 4) * run + index % run];
            if role == Role::B { [place[1], place[0]] } else { place }
        })
    }

    /// The register that holds a lane's element `index`, and the bit that it starts at.
    pub fn position(&self, index: usize) -> (usize, u32) {
        let count = per_register(self.element);
        (index / count, (index % count) as u32 * self.element.bits())
    }

    /// The whole matrix, row by row. `read` takes an element from its register and first bit.
    pub fn gather(&self, registers: &[Lanes<u64>], read: impl Fn(u64, u32) -> u64) -> Vec<u64> {
        let mut matrix = vec![0; self.rows * self.columns];
        // Backwards, so that where an element is held twice the first copy counts.
        for (index, places) in self.places.iter().enumerate().rev() {
            let (register, shift) = self.position(index);
            for (&(row, column), &bits) in places.iter().zip(&registers[register]) {
                matrix[usize::from(row) * self.columns + usize::from(column)] = read(bits, shift);
            }
        }
        matrix
    }

    /// The registers that hold a matrix. `write` moves an element to its first bit.
    pub fn scatter(&self, matrix: &[u64], write: impl Fn(&mut u64, u64, u32)) -> Vec<Lanes<u64>> {
        let mut registers = vec![[0; 32]; self.registers];
        for (index, places) in self.places.iter().enumerate() {
            let (register, shift) = self.position(index);
            for (&(row, column), bits) in places.iter().zip(&mut registers[register]) {
                write(bits, matrix[usize::from(row) * self.columns + usize::from(column)], shift);
            }
        }
        registers
    }

    pub fn unpack(&self, registers: &[Lanes<u64>]) -> Vec<u64> {
        self.gather(registers, |bits, shift| self.element.extend(bits >> shift))
    }

    pub fn pack(&self, matrix: &[u64]) -> Vec<Lanes<u64>> {
        let field = Type::Bits(self.element.bits());
        self.scatter(matrix, |bits, value, shift| *bits |= field.extend(value) << shift)
    }
}

pub(super) fn per_register(element: Type) -> usize {
    (32 / element.bits()).max(1) as usize
}

/// How the products of a row and a column are summed.
#[derive(Clone, Copy)]
pub(super) enum Arithmetic {
    Integer {
        saturates: bool,
    },
    /// Single bits: counts where the two differ or, if not `xor`, where both are set.
    Popcount {
        xor: bool,
    },
    Double(Rounding),
    /// `f32` steps with rounding, as the old `m8n8k4` shape is computed now that no tensor core has it.
    Stepwise,
    Fused,
    /// FP8 in `wgmma`: as `Fused`, with fewer bits kept.
    Narrow,
    /// FP8 in `mma`, which an H100 widens to `f16`. It sums the low halves of A's registers, then the high ones,
    /// and adds C last.
    ByHalves,
}

/// One `mma` or `wmma.mma`. Its inputs are the registers of A, B and C, then the metadata if A is sparse.
pub(crate) struct Multiply {
    pub a: Fragment,
    pub b: Fragment,
    pub c: Fragment,
    pub d: Fragment,
    pub(super) arithmetic: Arithmetic,
    /// The sparsity selector, where A holds only half of each row.
    pub(super) sparse: Option<usize>,
}

impl Multiply {
    /// Splits the values of the input registers by operand.
    pub fn operands<'v>(&self, inputs: &'v [Lanes<u64>]) -> [&'v [Lanes<u64>]; 4] {
        let (a, rest) = inputs.split_at(self.a.registers);
        let (b, rest) = rest.split_at(self.b.registers);
        let (c, metadata) = rest.split_at(self.c.registers);
        [a, b, c, metadata]
    }

    /// The row of B that each element of A multiplies.
    pub fn partners(&self, metadata: &[Lanes<u64>]) -> Vec<usize> {
        let Fragment { rows, columns, .. } = self.a;
        let partner = |row: usize, column: usize| match (self.sparse, metadata) {
            (Some(selector), [metadata]) => self.sparse_column(metadata, selector, row, column),
            // `m8n8k4` does four separate products; their matrices are stacked.
            _ if self.b.rows > columns => row / 8 * columns + column,
            _ => column,
        };
        (0..rows * columns).map(|at| partner(at / columns, at % columns)).collect()
    }

    /// Where a stored element of a sparse A lies in the full row. Two bits place each unit within its group of four.
    fn sparse_column(&self, metadata: &Lanes<u64>, selector: usize, row: usize, stored: usize) -> usize {
        let bits = self.a.element.bits() as usize;
        // A unit is 16 bits of a float (half of a TF32), or 8 bits of integers.
        let unit_bits = if bits >= 16 { 16 } else { 8 };
        let (unit, units) = (stored * bits / unit_bits, self.a.columns * bits / unit_bits);
        let (lower, quad) = (row / 8, row % 8 * 4);
        let (lane, field) = match unit_bits {
            16 => (selector * (units / 8) + unit / 8, 8 * lower + unit % 8),
            _ => (selector * 2 + unit / 16 * 2 + lower, unit % 16),
        };
        let index = (metadata[(quad + lane) % 32] >> (2 * field) & 3) as usize;
        ((unit / 2 * 4 + index) * unit_bits + stored * bits % unit_bits) / bits
    }

    /// The values of the output registers.
    pub fn apply(&self, inputs: &[Lanes<u64>]) -> Vec<Lanes<u64>> {
        let [a, b, c, metadata] = self.operands(inputs);
        self.d.pack(&self.on_elements([&self.a.unpack(a), &self.b.unpack(b)], self.c.unpack(c), metadata, false))
    }

    /// The same on whole matrices, row by row. `is_quick` lets it try the host's vector instructions.
    pub fn on_elements(
        &self,
        [a, b]: [&[u64]; 2],
        mut sums: Vec<u64>,
        metadata: &[Lanes<u64>],
        is_quick: bool,
    ) -> Vec<u64> {
        if is_quick && super::quick_multiply::on_elements(self, [a, b], &mut sums) {
            return sums;
        }
        let partners = self.partners(metadata);
        let (depth, width) = (self.a.columns, self.b.columns);
        let floats = |bits: &[u64], ty: Type| -> Vec<Float> {
            ty.format().map_or(Vec::new(), |format| bits.iter().map(|&bits| Float::new(bits, format)).collect())
        };
        let (a_floats, b_floats) = (floats(a, self.a.element), floats(b, self.b.element));
        let [from, to] = [&self.c, &self.d].map(|sum| sum.element.format().unwrap_or(Format::Single));
        for (at, sum) in sums.iter_mut().enumerate() {
            let row = at / width * depth;
            let pairs = (row..row + depth).map(|i| (i, partners[i] * width + at % width));
            let float_pairs = pairs.clone().map(|(i, j)| (a_floats[i], b_floats[j]));
            let chain = |start: f64, format: Format, rounding| {
                float_pairs.clone().fold(start, |sum, (a, b)| {
                    format.decode(softfloat::fused_multiply_add([a.value, b.value, sum], format, rounding))
                })
            };
            *sum = match self.arithmetic {
                Arithmetic::Integer { saturates } => {
                    let total = pairs.fold(*sum, |sum, (i, j)| sum.wrapping_add(a[i].wrapping_mul(b[j])));
                    if saturates { Type::S32.saturate((total as i64).into()) } else { total }
                }
                Arithmetic::Popcount { xor } => {
                    pairs.fold(*sum, |sum, (i, j)| sum.wrapping_add(if xor { a[i] ^ b[j] } else { a[i] & b[j] }))
                }
                Arithmetic::Double(rounding) => chain(f64::from_bits(*sum), Format::Double, rounding).to_bits(),
                Arithmetic::Stepwise => {
                    let products = chain(0.0, Format::Single, Rounding::Nearest);
                    let total = softfloat::add(products, from.decode(*sum), Format::Single, Rounding::Nearest);
                    softfloat::convert(Format::Single.decode(total), to, Rounding::Nearest)
                }
                Arithmetic::Fused => fused_sum(float_pairs, Float::new(*sum, from), to, KEPT_BITS),
                Arithmetic::Narrow => fused_sum(float_pairs, Float::new(*sum, from), to, NARROW_BITS),
                Arithmetic::ByHalves => {
                    let products = (0..2).fold(0, |sum, half| {
                        let its_own = float_pairs.clone().enumerate().filter(move |(k, _)| k / 2 % 2 == half);
                        let widened = its_own
                            .map(|(_, (a, b))| (Float::of(a.value, Format::Half), Float::of(b.value, Format::Half)));
                        fused_sum(widened, Float::new(sum, to), to, KEPT_BITS)
                    });
                    softfloat::add(to.decode(products), from.decode(*sum), to, Rounding::Nearest)
                }
            };
        }
        sums
    }
}

/// A float, with the exponent that its bits hold.
#[derive(Clone, Copy)]
struct Float {
    value: f64,
    exponent: i32,
}

impl Float {
    /// So low that a zero never sets the scale of a sum.
    const ZERO_EXPONENT: i32 = -400;

    fn new(bits: u64, format: Format) -> Self {
        Self::of(format.decode(bits), format)
    }

    fn of(value: f64, format: Format) -> Self {
        let exponent = ((value.to_bits() >> 52 & 0x7ff) as i32 - 1023).max(format.min_exponent());
        Self { value, exponent: if value == 0.0 { Self::ZERO_EXPONENT } else { exponent } }
    }
}

/// The bits below the largest exponent that a dot product keeps.
pub(super) const KEPT_BITS: i32 = 25;
pub(super) const NARROW_BITS: i32 = 13;

/// A dot product as an H100 forms it: the exact products and the addend are lined up on the largest exponent, cut off
/// `kept` bits below it, and added. An `f32` result is then truncated, and an `f16` one rounded.
fn fused_sum(pairs: impl Iterator<Item = (Float, Float)> + Clone, addend: Float, format: Format, kept: i32) -> u64 {
    let products = pairs.map(|(a, b)| Float { value: a.value * b.value, exponent: a.exponent + b.exponent });
    let terms = products.chain([addend]);
    let (plain, largest) =
        terms.clone().fold((0.0, i32::MIN), |(sum, top), term| (sum + term.value, top.max(term.exponent)));
    if !f64::is_finite(plain) {
        return softfloat::convert(plain, format, Rounding::Nearest);
    }
    let exponent = largest - kept;
    let scale = f64::from_bits(((1023 - exponent) as u64) << 52);
    let total: i64 = terms.map(|term| (term.value * scale) as i64).sum();
    let rounding = if format == Format::Half { Rounding::Nearest } else { Rounding::Zero };
    if (total as f64 / scale).abs() >= 2f64.powi(128) {
        return softfloat::convert(plain * f64::INFINITY, format, rounding);
    }
    let bits = Exact { exponent, ..Exact::integer(total.into()) }.round(format, rounding);
    let bits = if format == Format::Single { bits & u64::MAX << (23 - kept).max(0) } else { bits };
    // What underflows loses its sign.
    if bits == format.sign_bit() { 0 } else { bits }
}
