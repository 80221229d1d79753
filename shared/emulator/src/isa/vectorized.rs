//! The instructions that kernels spend their time in, as loops that the host runs with its own vector instructions.
//!
//! Each gives the same bits as the general form in its family's file, which serves every other instruction and host.

use super::compare::Comparison;
use super::float::minimum;
use crate::lanes::{Lanes, Mask, Register, Registers, each_lane, host_has_vectors};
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
            "f32" => binary(move |a: f32, b: f32| compare(wanted, a, b)),
            _ => return None,
        });
    }
    Some(match name {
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

/// A Rust type that a register can be read and written as.
trait Value: Copy + Default {
    fn read(registers: &Registers, register: Register) -> Lanes<Self>;
    fn write(registers: &mut Registers, register: Register, mask: Mask, values: Lanes<Self>);
}

macro_rules! value {
    ($ty:ty, $get:ident, $set:ident, $from_bits:expr, $to_bits:expr) => {
        impl Value for $ty {
            #[inline(always)]
            fn read(registers: &Registers, register: Register) -> Lanes<Self> {
                let bits = registers.$get(register);
                each_lane(|lane| $from_bits(bits[lane]))
            }

            #[inline(always)]
            fn write(registers: &mut Registers, register: Register, mask: Mask, values: Lanes<Self>) {
                registers.$set(register, mask, each_lane(|lane| $to_bits(values[lane])));
            }
        }
    };
}

value!(u32, narrow, set_narrow, u32::from, u32::from);
value!(i32, narrow, set_narrow, u32::cast_signed, i32::cast_unsigned);
value!(f32, narrow, set_narrow, f32::from_bits, with_canonical_nan);
value!(u64, wide, set_wide, u64::from, u64::from);
value!(i64, wide, set_wide, u64::cast_signed, i64::cast_unsigned);
value!(f64, wide, set_wide, f64::from_bits, f64::to_bits);

/// A GPU's `f32` arithmetic produces only this one NaN.
#[inline(always)]
fn with_canonical_nan(value: f32) -> u32 {
    if value.is_nan() { 0x7fff_ffff } else { value.to_bits() }
}

#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma,popcnt"))]
fn unary<A: Value, R: Value>(f: impl Fn(A) -> R + Send + Sync + 'static) -> Compute {
    Box::new(move |registers, operands, mask| {
        let a = A::read(registers, operands[1]);
        R::write(registers, operands[0], mask, each_lane(|lane| f(a[lane])));
    })
}

#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma,popcnt"))]
fn binary<A: Value, B: Value, R: Value>(f: impl Fn(A, B) -> R + Send + Sync + 'static) -> Compute {
    Box::new(move |registers, operands, mask| {
        let (a, b) = (A::read(registers, operands[1]), B::read(registers, operands[2]));
        R::write(registers, operands[0], mask, each_lane(|lane| f(a[lane], b[lane])));
    })
}

#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma,popcnt"))]
fn ternary<A: Value, C: Value>(f: impl Fn(A, A, C) -> A + Send + Sync + 'static) -> Compute {
    Box::new(move |registers, operands, mask| {
        let (a, b) = (A::read(registers, operands[1]), A::read(registers, operands[2]));
        let c = C::read(registers, operands[3]);
        A::write(registers, operands[0], mask, each_lane(|lane| f(a[lane], b[lane], c[lane])));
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
                .reg .b32 %id, %t, %n<4>; .reg .b64 %hard, %at, %w<4>; .reg .pred %p<4>;
                mov.u32 %id, %tid.x; mov.u64 %hard, hard;
                and.b32 %t, %id, 15; mad.wide.u32 %at, %t, 8, %hard; ld.global.u64 %w1, [%at]; cvt.u32.u64 %n1, %w1;
                shr.u32 %t, %id, 4; mad.wide.u32 %at, %t, 8, %hard; ld.global.u64 %w2, [%at]; cvt.u32.u64 %n2, %w2;
                setp.lt.u32 %p1, %n1, 9; setp.lt.u32 %p2, %n2, 9;
                mov.b32 %n0, 0; mov.b64 %w0, 0; setp.ne.u32 %p0, 0, 0;
                {instruction};
                ld.param.u64 %at, [out]; mad.wide.u32 %at, %id, 16, %at;
                selp.b32 %t, 1, 0, %p0; st.global.v2.u32 [%at], {{%n0, %t}}; st.global.u64 [%at + 8], %w0;
            }}"
        );
        let (memory, mut output) = (Memory::default(), vec![0; 256 * 16]);
        let kernel = load::load(&[&ptx], &memory, usize::MAX, vectorize).unwrap().kernel("k").unwrap();
        let out = memory.allocate(output.len(), MemoryKind::Device, None, usize::MAX).unwrap();
        let launch = Launch { grid: [1; 3], block: [256, 1, 1], arguments: &out.to_le_bytes(), ..Launch::default() };
        assert_eq!(run::launch(&kernel, &launch, &memory, &Settings::default(), &|_, _| ()).unwrap().findings, []);
        memory.read(out, &mut output).unwrap();
        output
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
        ];
        for (operands, names) in forms {
            for instruction in names.split(' ').map(|name| format!("{name} {operands}")) {
                assert!(results(&instruction, true) == results(&instruction, false), "{instruction}");
            }
        }
    }
}
