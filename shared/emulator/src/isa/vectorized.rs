//! The instructions that kernels spend their time in, as loops that the host runs with its own vector instructions.
//!
//! Each gives the same bits as the general form in its family's file, which serves every other instruction and host.

use super::compare::Comparison;
use super::float::{minimum, overflow_for_reciprocal};
use crate::lanes::{Bits, each_lane, host_has_vectors};
use crate::program::Compute;

/// The quick form of the instruction `name`, such as "add.s32", if there is one.
pub(super) fn find(name: &str) -> Option<Compute> {
    // SAFETY: the host has the instructions that `table` and its closures are compiled with.
    host_has_vectors().then(|| unsafe { table(name) })?
}

/// # Safety
/// The host must have the vector instructions that `host_has_vectors` asks for.
#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma,popcnt"))]
unsafe fn table(name: &str) -> Option<Compute> {
    if let ["setp", comparison, ty] = *name.split('.').collect::<Vec<_>>() {
        let wanted = Comparison::named(comparison)?;
        return Some(match ty {
            "s32" => binary(move |a: i32, b: i32| compare(wanted, a, b)),
            "u32" | "b32" => binary(move |a: u32, b: u32| compare(wanted, a, b)),
            "s64" => binary(move |a: i64, b: i64| compare(wanted, a, b)),
            "u64" | "b64" => binary(move |a: u64, b: u64| compare(wanted, a, b)),
            "s16" => binary(move |a: u32, b: u32| compare(wanted, a as i16, b as i16)),
            "u16" | "b16" => binary(move |a: u32, b: u32| compare(wanted, a as u16, b as u16)),
            "f32" => binary(move |a: f32, b: f32| compare(wanted, a, b)),
            _ => return None,
        });
    }
    Some(match name {
        "mov.b32" => unary(|a: u32| a),
        "mov.b64" => unary(|a: u64| a),
        // The steps of a `mov` that unpacks or packs.
        "b16 0 of b32" | "cvt.u16.u32" | "cvt.u32.u16" => unary(|a: u32| a & 0xffff),
        "b16 1 of b32" => unary(|a: u32| a >> 16),
        "b32 0 of b64" => unary(|a: u64| a as u32),
        "b32 1 of b64" => unary(|a: u64| (a >> 32) as u32),
        "b32 of b16" => binary(|low: u32, high: u32| low & 0xffff | high << 16),
        "b64 of b32" => binary(|low: u32, high: u32| u64::from(low) | u64::from(high) << 32),
        "prmt.b32" => ternary(permute),
        "selp.b16" | "selp.u16" => ternary(|a: u32, b: u32, first: u32| select(a, b, first) & 0xffff),
        "and.b16" => binary(|a: u32, b: u32| a & b & 0xffff),
        "cvt.f32.bf16" => unary(|a: u32| f32::from_bits(a << 16)),
        "cvt.f32.f16" => unary(from_half),
        "cvt.rn.bf16.f32" => unary(to_brain),
        "cvt.rn.f16.f32" => unary(to_half),
        "cvt.rn.bf16x2.f32" => binary(|high: f32, low: f32| to_brain(high) << 16 | to_brain(low)),
        "cvt.rn.f16x2.f32" => binary(|high: f32, low: f32| to_half(high) << 16 | to_half(low)),
        "cvt.sat.f32.f32" => unary(|a: f32| if a > 0.0 { a.min(1.0) } else { 0.0 }),
        "rcp.rn.f32" | "rcp.approx.f32" => unary(|a: f32| 1.0 / a),
        "sqrt.rn.f32" | "sqrt.approx.f32" => unary(f32::sqrt),
        "rcp.approx.ftz.f32" => unary(|a: f32| flushed(1.0 / flushed(a))),
        "ex2.approx.f32" => unary(|a: f32| f64::from(a).exp2() as f32),
        "ex2.approx.ftz.f32" => unary(|a: f32| flushed(f64::from(a).exp2() as f32)),
        "div.full.f32" => binary(|a: f32, b: f32| a / b),
        "div.approx.f32" => binary(|a: f32, b: f32| a / overflow_for_reciprocal(b.into()) as f32),
        "div.s32" => binary(|a: i32, b: i32| if b == 0 { -1 } else { a.wrapping_div(b) }),
        "rem.s32" => binary(|a: i32, b: i32| if b == 0 { -1 } else { a.wrapping_rem(b) }),
        "mul.hi.s32" => binary(|a: i32, b: i32| ((i64::from(a) * i64::from(b)) >> 32) as i32),
        "mad.wide.s32" => ternary(|a: i32, b: i32, c: i64| (i64::from(a) * i64::from(b)).wrapping_add(c)),
        "mad.wide.u32" => ternary(|a: u32, b: u32, c: u64| (u64::from(a) * u64::from(b)).wrapping_add(c)),
        "shr.s64" => binary(i64::unbounded_shr),
        "neg.s64" => unary(u64::wrapping_neg),
        "not.b64" => unary(|a: u64| !a),
        "xor.b64" => binary(|a: u64, b: u64| a ^ b),
        "min.s64" => binary(i64::min),
        "max.s64" => binary(i64::max),
        "min.u64" => binary(u64::min),
        "max.u64" => binary(u64::max),
        "add.s32" | "add.u32" => binary(u32::wrapping_add),
        "add.s64" | "add.u64" => binary(u64::wrapping_add),
        "sub.s32" | "sub.u32" => binary(u32::wrapping_sub),
        "sub.s64" | "sub.u64" => binary(u64::wrapping_sub),
        "neg.s32" => unary(u32::wrapping_neg),
        "mul.lo.s32" | "mul.lo.u32" => binary(u32::wrapping_mul),
        "mul.lo.s64" | "mul.lo.u64" => binary(u64::wrapping_mul),
        "mul.hi.u32" => binary(|a: u32, b: u32| ((u64::from(a) * u64::from(b)) >> 32) as u32),
        "mul.wide.s32" => binary(|a: i32, b: i32| i64::from(a) * i64::from(b)),
        "mul.wide.u32" => binary(|a: u32, b: u32| u64::from(a) * u64::from(b)),
        "mad.lo.s32" | "mad.lo.u32" => ternary(|a: u32, b: u32, c: u32| a.wrapping_mul(b).wrapping_add(c)),
        "mad.lo.s64" | "mad.lo.u64" => ternary(|a: u64, b: u64, c: u64| a.wrapping_mul(b).wrapping_add(c)),
        "div.u32" => binary(|a: u32, b: u32| a.checked_div(b).unwrap_or(u32::MAX)),
        "rem.u32" => binary(|a: u32, b: u32| a.checked_rem(b).unwrap_or(u32::MAX)),
        "min.s32" => binary(i32::min),
        "max.s32" => binary(i32::max),
        "min.u32" => binary(u32::min),
        "max.u32" => binary(u32::max),
        "and.b32" | "and.pred" => binary(|a: u32, b: u32| a & b),
        "or.b32" | "or.pred" => binary(|a: u32, b: u32| a | b),
        "xor.b32" | "xor.pred" => binary(|a: u32, b: u32| a ^ b),
        "and.b64" => binary(|a: u64, b: u64| a & b),
        "or.b64" => binary(|a: u64, b: u64| a | b),
        "not.b32" => unary(|a: u32| !a),
        "not.pred" => unary(|a: u32| !a & 1),
        "popc.b32" => unary(u32::count_ones),
        "shl.b32" => binary(u32::unbounded_shl),
        "shl.b64" => binary(u64::unbounded_shl),
        "shr.u32" | "shr.b32" => binary(u32::unbounded_shr),
        "shr.u64" | "shr.b64" => binary(u64::unbounded_shr),
        "shr.s32" => binary(i32::unbounded_shr),
        "selp.b32" | "selp.u32" | "selp.s32" | "selp.f32" => ternary(select::<u32>),
        "selp.b64" | "selp.u64" | "selp.s64" | "selp.f64" => ternary(select::<u64>),
        "cvt.u64.u32" => unary(|a: u32| u64::from(a)),
        "cvt.s64.s32" => unary(|a: i32| i64::from(a)),
        "cvt.u32.u64" => unary(|a: u64| a as u32),
        "cvt.rn.f32.s32" => unary(|a: i32| a as f32),
        "cvt.rn.f32.u32" => unary(|a: u32| a as f32),
        "add.f32" | "add.rn.f32" => binary(|a: f32, b: f32| a + b),
        "sub.f32" | "sub.rn.f32" => binary(|a: f32, b: f32| a - b),
        "mul.f32" | "mul.rn.f32" => binary(|a: f32, b: f32| a * b),
        "div.rn.f32" => binary(|a: f32, b: f32| a / b),
        "fma.rn.f32" => ternary(f32::mul_add),
        "neg.f32" => unary(|a: u32| a ^ 1 << 31),
        "abs.f32" => unary(|a: u32| a & !(1 << 31)),
        "min.f32" => binary(|a: f32, b: f32| minimum(a.into(), b.into()) as f32),
        "max.f32" => binary(|a: f32, b: f32| -minimum((-a).into(), (-b).into()) as f32),
        "add.f64" | "add.rn.f64" => binary(|a: f64, b: f64| a + b),
        "sub.f64" | "sub.rn.f64" => binary(|a: f64, b: f64| a - b),
        "mul.f64" | "mul.rn.f64" => binary(|a: f64, b: f64| a * b),
        "fma.rn.f64" => ternary(f64::mul_add),
        _ => return None,
    })
}

#[inline(always)]
fn compare<T: PartialOrd>(wanted: Comparison, a: T, b: T) -> u32 {
    let (less, equal, greater) = (a < b, a == b, a > b);
    let ordered = wanted.less & less | wanted.equal & equal | wanted.greater & greater;
    u32::from(ordered | wanted.unordered & !(less | equal | greater))
}

#[inline(always)]
fn select<T>(a: T, b: T, first: u32) -> T {
    if first & 1 != 0 { a } else { b }
}

#[inline(always)]
fn flushed(value: f32) -> f32 {
    if value.abs() < f32::MIN_POSITIVE { 0f32.copysign(value) } else { value }
}

#[inline(always)]
fn permute(low: u32, high: u32, selector: u32) -> u32 {
    let byte = |place: u32| {
        let choice = selector >> (4 * place);
        let at_top = (if choice & 4 == 0 { low } else { high }) << (24 - 8 * (choice & 3));
        (if choice & 8 == 0 { at_top } else { (at_top as i32 >> 31) as u32 }) >> 24 << (8 * place)
    };
    byte(0) | byte(1) | byte(2) | byte(3)
}

#[inline(always)]
pub(super) fn from_half(bits: u32) -> f32 {
    let magnitude = match bits & 0x7fff {
        subnormal @ ..0x400 => (subnormal as i32 as f32 / (1 << 24) as f32).to_bits(),
        normal @ ..0x7c00 => (normal << 13) + ((127 - 15) << 23),
        special => special << 13 | 0xff << 23,
    };
    f32::from_bits(magnitude | (bits & 0x8000) << 16)
}

/// Drops the low `dropped` bits, rounding to the nearest and on a tie to even.
#[inline(always)]
fn rounded(bits: u32, dropped: u32) -> u32 {
    bits.wrapping_add((1 << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped
}

#[inline(always)]
fn to_brain(value: f32) -> u32 {
    if value.is_nan() { 0x7fff } else { rounded(value.to_bits(), 16) }
}

#[inline(always)]
fn to_half(value: f32) -> u32 {
    const LEAST_NORMAL: u32 = (127 - 14) << 23;
    let magnitude = match value.abs().to_bits() {
        // The last bit of 0.5 is worth as much as that of a subnormal half, so the addition does the rounding.
        ..LEAST_NORMAL => (value.abs() + 0.5).to_bits().wrapping_sub(0.5f32.to_bits()),
        normal => rounded(normal.wrapping_sub((127 - 15) << 23), 13).min(0x7c00),
    };
    if value.is_nan() { 0x7fff } else { magnitude | value.to_bits() >> 16 & 0x8000 }
}

/// A Rust type that a register can be read and written as.
trait Value: Copy {
    type Bits: Bits;
    fn read(bits: Self::Bits) -> Self;
    fn written(self) -> Self::Bits;
}

macro_rules! value {
    ($ty:ty, $bits:ty, $from_bits:expr, $to_bits:expr) => {
        impl Value for $ty {
            type Bits = $bits;

            #[inline(always)]
            fn read(bits: $bits) -> Self {
                $from_bits(bits)
            }

            #[inline(always)]
            fn written(self) -> $bits {
                $to_bits(self)
            }
        }
    };
}

value!(u32, u32, u32::from, u32::from);
value!(i32, u32, u32::cast_signed, i32::cast_unsigned);
value!(f32, u32, f32::from_bits, with_canonical_nan);
value!(u64, u64, u64::from, u64::from);
value!(i64, u64, u64::cast_signed, i64::cast_unsigned);
value!(f64, u64, f64::from_bits, f64::to_bits);

/// A GPU's `f32` arithmetic produces only this one NaN.
#[inline(always)]
fn with_canonical_nan(value: f32) -> u32 {
    if value.is_nan() { 0x7fff_ffff } else { value.to_bits() }
}

#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma,popcnt"))]
fn unary<A: Value, R: Value>(f: impl Fn(A) -> R + Send + Sync + 'static) -> Compute {
    Box::new(move |registers, operands, mask| {
        let (a, result) = (operands[1], operands[0]);
        registers.set_by(result, mask, |registers| {
            let a = Bits::of(registers, a);
            each_lane(|lane| f(A::read(a[lane])).written())
        });
    })
}

#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma,popcnt"))]
fn binary<A: Value, B: Value, R: Value>(f: impl Fn(A, B) -> R + Send + Sync + 'static) -> Compute {
    Box::new(move |registers, operands, mask| {
        let (b, a, result) = (operands[2], operands[1], operands[0]);
        registers.set_by(result, mask, |registers| {
            let (a, b) = (Bits::of(registers, a), Bits::of(registers, b));
            each_lane(|lane| f(A::read(a[lane]), B::read(b[lane])).written())
        });
    })
}

#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma,popcnt"))]
fn ternary<A: Value, C: Value, R: Value>(f: impl Fn(A, A, C) -> R + Send + Sync + 'static) -> Compute {
    Box::new(move |registers, operands, mask| {
        let (c, b, a, result) = (operands[3], operands[2], operands[1], operands[0]);
        registers.set_by(result, mask, |registers| {
            let (a, b, c) = (Bits::of(registers, a), Bits::of(registers, b), Bits::of(registers, c));
            each_lane(|lane| f(A::read(a[lane]), A::read(b[lane]), C::read(c[lane])).written())
        });
    })
}

#[cfg(test)]
mod tests {
    use crate::memory::Memory;
    use crate::{Launch, MemoryKind, Settings, load, run};

    /// What each lane's result is, with 16 hard values in every combination of the first two inputs.
    fn results(instruction: &str, vectorize: bool) -> Vec<u8> {
        let ptx = format!(
            ".version 8.0 .target sm_80 .address_size 64
            .global .u64 hard[16] = {{0, 1, 3, 31, 32, 64, -1, 0x7fffffff, 0x80000000, 0x3f800000, 0xff800000, 0x00400000,
                0x8000000000000000, 0x3ff8000040490fdb, 0xc008000000000007, 0x0008000000000000}};
            .entry k(.param .u64 out) {{
                .reg .b32 %id, %t, %n<4>; .reg .b16 %h<3>; .reg .b64 %hard, %at, %w<4>; .reg .pred %p<4>;
                mov.u32 %id, %tid.x; mov.u64 %hard, hard;
                and.b32 %t, %id, 15; mad.wide.u32 %at, %t, 8, %hard; ld.global.u64 %w1, [%at]; cvt.u32.u64 %n1, %w1;
                shr.u32 %t, %id, 4; mad.wide.u32 %at, %t, 8, %hard; ld.global.u64 %w2, [%at]; cvt.u32.u64 %n2, %w2;
                setp.lt.u32 %p1, %n1, 9; setp.lt.u32 %p2, %n2, 9;
                cvt.u16.u32 %h1, %n1; cvt.u16.u32 %h2, %n2;
                mov.b32 %n0, 0; mov.b64 %w0, 0; setp.ne.u32 %p0, 0, 0;
                {instruction};
                ld.param.u64 %at, [out]; mad.wide.u32 %at, %id, 16, %at;
                selp.b32 %t, 1, 0, %p0; st.global.v2.u32 [%at], {{%n0, %t}}; st.global.u64 [%at + 8], %w0;
            }}"
        );
        let (memory, mut output) = (Memory::default(), vec![0; 256 * 16]);
        let kernel = load::load(&[&ptx], &memory, &Settings::default(), vectorize).unwrap().kernel("k").unwrap();
        let out = memory.allocate(output.len(), MemoryKind::Device, None, usize::MAX).unwrap();
        let launch = Launch { grid: [1; 3], block: [256, 1, 1], arguments: &out.to_le_bytes(), ..Launch::default() };
        assert_eq!(
            run::launch(&kernel, &launch, Default::default(), &memory, &Settings::default(), &|_, _| ())
                .unwrap()
                .findings,
            []
        );
        memory.read(out, &mut output).unwrap();
        output
    }

    #[test]
    fn halves_are_converted_as_in_general() {
        use crate::isa::softfloat::{Format, Rounding, convert};
        for bits in 0..=0xffff_u32 {
            let (quick, general) = (f64::from(super::from_half(bits)), Format::Half.decode(bits.into()));
            assert!(quick.to_bits() == general.to_bits() || (quick.is_nan() && general.is_nan()), "{bits:#x}");
            for value in [0, 1, 0xfff, 0x1000, 0x1001, 0x3000, 0x7fff, 0x8000, 0x8001, 0xf000]
                .map(|low| f32::from_bits(bits << 16 | low))
            {
                let general =
                    [Format::Half, Format::Brain].map(|format| convert(value.into(), format, Rounding::Nearest) as u32);
                assert_eq!([super::to_half(value), super::to_brain(value)], general, "{value:e}");
            }
        }
    }

    #[test]
    fn the_quick_forms_agree_with_the_general_ones() {
        let forms = [
            ("%n0, %n1, %n2", "add.s32 sub.u32 mul.lo.s32 mul.hi.u32 div.u32 rem.u32 min.s32 max.s32 min.u32 max.u32"),
            ("%n0, %n1, %n2", "and.b32 or.b32 xor.b32 shl.b32 shr.u32 shr.s32"),
            ("%n0, %n1, %n2", "add.f32 sub.f32 mul.f32 div.rn.f32 min.f32 max.f32"),
            ("%n0, %n1", "neg.s32 not.b32 popc.b32 cvt.rn.f32.s32 cvt.rn.f32.u32 neg.f32 abs.f32"),
            ("%n0, %n1, %n2, %n1", "mad.lo.s32 fma.rn.f32"),
            ("%w0, %w1, %w2", "add.s64 sub.s64 mul.lo.s64 and.b64 or.b64"),
            ("%w0, %w1, 0d4008000000000001", "add.f64 sub.f64 mul.f64"),
            ("%w0, %w1, 0x4008000000000001, %w1", "mad.lo.s64"),
            ("%w0, %w1, 0d4008000000000001, %w1", "fma.rn.f64"),
            ("%w0, %w1, %n2", "shl.b64 shr.u64"),
            ("%w0, %n1, %n2", "mul.wide.s32 mul.wide.u32"),
            ("%w0, %n1", "cvt.u64.u32 cvt.s64.s32"),
            ("%n0, %w1", "cvt.u32.u64"),
            ("%p0, %n1, %n2", "setp.lt.s32 setp.ge.u32 setp.ne.f32 setp.leu.f32 setp.nan.f32"),
            ("%p0, %w1, %w2", "setp.gt.s64 setp.le.u64"),
            ("%p0, %p1, %p2", "and.pred or.pred xor.pred"),
            ("%p0, %p1", "not.pred"),
            ("%n0, %n1, %n2, %p1", "selp.b32"),
            ("%w0, %w1, %w2, %p1", "selp.b64"),
            ("%n0, %n1, %n2", "div.s32 rem.s32 mul.hi.s32 cvt.rn.bf16x2.f32 cvt.rn.f16x2.f32"),
            ("%n0, %n1", "cvt.sat.f32.f32 rcp.rn.f32 rcp.approx.f32 sqrt.rn.f32 sqrt.approx.f32"),
            ("%n0, %n1", "rcp.approx.ftz.f32 ex2.approx.f32 ex2.approx.ftz.f32"),
            ("%n0, %n1, %n2", "div.full.f32 div.approx.f32"),
            ("%n0, %n1, 0x80fe017f, %n2", "prmt.b32"),
            ("%w0, %w1, %w2", "xor.b64 min.s64 max.s64 min.u64 max.u64"),
            ("%w0, %w1", "neg.s64 not.b64"),
            ("%w0, %w1, %n2", "shr.s64"),
            ("%w0, %n1, %n2, %w1", "mad.wide.s32 mad.wide.u32"),
            ("%p0, %h1, %h2", "setp.lt.s16 setp.le.u16"),
            ("%n0, %h1", "cvt.f32.f16 cvt.f32.bf16 cvt.u32.u16"),
            ("%h0, %h1, %h2; cvt.u32.u16 %n0, %h0", "and.b16"),
            ("%h0, %h1, %h2, %p1; cvt.u32.u16 %n0, %h0", "selp.b16"),
            ("{%h1, %h2}, %n1; mov.b32 %n0, {%h2, %h1}", "mov.b32"),
            ("{%n1, %n2}, %w1; mov.b64 %w0, {%n2, %n1}", "mov.b64"),
        ];
        for (operands, names) in forms {
            for instruction in names.split(' ').map(|name| format!("{name} {operands}")) {
                assert!(results(&instruction, true) == results(&instruction, false), "{instruction}");
            }
        }
    }
}
