//! A warp's registers: each is an array of 32 lanes, so that the host compiler can vectorise the loops over them.

use std::ops::{BitOrAssign, BitXor};

/// One value for each lane of a warp.
pub(crate) type Lanes<T> = [T; 32];

/// A set of lanes, one bit each.
pub(crate) type Mask = u32;

pub(crate) const ALL_LANES: Mask = u32::MAX;

/// The lanes of a mask, lowest first.
#[inline(always)]
pub(crate) fn lanes_of(mut mask: Mask) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| first_lane(mask));
        mask &= mask.wrapping_sub(1);
        lane
    })
}

#[inline(always)]
pub(crate) fn first_lane(mask: Mask) -> usize {
    mask.trailing_zeros() as usize % 32
}

#[inline(always)]
pub(crate) fn has_lane(mask: Mask, lane: usize) -> bool {
    mask & (1 << lane) != 0
}

/// The lanes for which `test` holds.
#[inline(always)]
pub(crate) fn mask_where(test: impl Fn(usize) -> bool) -> Mask {
    let mut mask = 0;
    for lane in 0..32 {
        mask |= u32::from(test(lane)) << lane;
    }
    mask
}

/// The bits that are set in any lane's value.
#[inline(always)]
pub(crate) fn any_bits<T: BitOrAssign + Default>(value: impl Fn(usize) -> T) -> T {
    let mut bits = T::default();
    for lane in 0..32 {
        bits |= value(lane);
    }
    bits
}

/// Like `array::from_fn`, but always inlined, so that it takes on the caller's vector instructions.
#[inline(always)]
pub(crate) fn each_lane<T: Copy + Default>(value: impl Fn(usize) -> T) -> Lanes<T> {
    let mut values = [T::default(); 32];
    for (lane, slot) in values.iter_mut().enumerate() {
        *slot = value(lane);
    }
    values
}

/// Whether the host has the vector instructions that the quick paths are compiled for.
pub(crate) fn host_has_vectors() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") && is_x86_feature_detected!("popcnt");
    #[cfg(not(target_arch = "x86_64"))]
    true
}

/// Runs `work`, compiled for the host's vector instructions if it has them. It should be marked `#[inline(always)]`, and
/// so should what it calls.
#[inline(always)]
pub(crate) fn with_vectors<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if host_has_vectors() {
        #[target_feature(enable = "avx2,fma,popcnt")]
        fn compiled_for_them<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: the host has the instructions that it is compiled with.
        return unsafe { compiled_for_them(work) };
    }
    work()
}

/// A register. Predicates (0 or 1) and values of up to 32 bits take one slot; a wide, 64-bit one takes two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Register {
    pub slot: u32,
    pub wide: bool,
}

/// The first slots of every function, in which the emulator passes values between its own steps.
pub(crate) const SCRATCH: [Register; 4] = [Register::at(0), Register::at(1), Register::at(2), Register::at(3)];

/// A result for only some lanes is written here whole, and then blended in.
const STAGE: Register = Register { slot: 4, wide: true };
pub(crate) const RESERVED_SLOTS: u32 = 6;

impl Register {
    const fn at(slot: u32) -> Self {
        Self { slot, wide: false }
    }
}

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Slot(Lanes<u32>);

/// The registers of one call of one function.
#[derive(Default)]
pub(crate) struct Registers(Vec<Slot>);

impl Registers {
    pub fn zeroed(slots: u32) -> Self {
        Self(vec![Slot([0; 32]); slots as usize])
    }

    #[inline(always)]
    pub fn narrow(&self, register: Register) -> &Lanes<u32> {
        &self.0[register.slot as usize].0
    }

    #[inline(always)]
    fn narrow_mut(&mut self, register: Register) -> &mut Lanes<u32> {
        &mut self.0[register.slot as usize].0
    }

    #[inline(always)]
    pub fn wide(&self, register: Register) -> &Lanes<u64> {
        let slots = &self.0[register.slot as usize..][..2];
        // SAFETY: two adjacent slots are 256 initialised bytes, aligned, and any bits are a valid `u64`.
        unsafe { &*slots.as_ptr().cast() }
    }

    /// Writes what `values` works out to the masked lanes. It should do all its indexing before any arithmetic: the
    /// compiler vectorises only what no branch interrupts.
    #[inline(always)]
    pub fn set_by<T: Bits>(&mut self, register: Register, mask: Mask, values: impl FnOnce(&Self) -> Lanes<T>) {
        let slot = std::hint::select_unpredictable(mask == ALL_LANES, register.slot, STAGE.slot);
        let target = Register { slot, ..register };
        // Its bounds are checked now, and so need not be between the arithmetic and the store.
        T::of(self, target);
        *T::of_mut(self, target) = values(self);
        if mask != ALL_LANES {
            self.take_from_stage::<T>(register, mask);
        }
    }

    #[inline(always)]
    pub fn set_narrow(&mut self, register: Register, mask: Mask, values: Lanes<u32>) {
        self.set_by(register, mask, |_| values);
    }

    #[inline(always)]
    pub fn set_wide(&mut self, register: Register, mask: Mask, values: Lanes<u64>) {
        self.set_by(register, mask, |_| values);
    }

    #[inline(never)]
    fn take_from_stage<T: Bits>(&mut self, register: Register, mask: Mask) {
        with_vectors(
            #[inline(always)]
            || {
                T::of(self, register);
                let values = *T::of(self, STAGE);
                blend(T::of_mut(self, register), mask, &values);
            },
        )
    }

    #[inline(always)]
    fn wide_mut(&mut self, register: Register) -> &mut Lanes<u64> {
        let slots = &mut self.0[register.slot as usize..][..2];
        // SAFETY: as in `wide`, and the borrow of the two slots is exclusive.
        unsafe { &mut *slots.as_mut_ptr().cast() }
    }

    /// A register of either width.
    #[inline(always)]
    pub fn get(&self, register: Register) -> Lanes<u64> {
        if register.wide {
            return *self.wide(register);
        }
        let values = self.narrow(register);
        each_lane(|lane| values[lane].into())
    }

    /// Writes a register of either width, dropping the bits that it has no room for.
    #[inline]
    pub fn set(&mut self, register: Register, mask: Mask, values: Lanes<u64>) {
        if register.wide {
            self.set_wide(register, mask, values);
        } else {
            self.set_narrow(register, mask, each_lane(|lane| values[lane] as u32));
        }
    }

    /// The lanes in which a predicate holds.
    #[inline(always)]
    pub fn predicate(&self, register: Register) -> Mask {
        let values = self.narrow(register);
        mask_where(|lane| values[lane] & 1 != 0)
    }
}

/// For each byte of a mask, its eight lanes: all ones or all zeros. From a test of each bit, the compiler makes 32
/// branches; from this table, a few vector instructions.
static SPREAD: [[i32; 8]; 256] = {
    let (mut table, mut at) = ([[0; 8]; 256], 0);
    while at < 256 * 8 {
        table[at / 8][at % 8] = -(((at / 8) >> (at % 8)) as i32 & 1);
        at += 1;
    }
    table
};

/// All ones in the lanes of `mask`, and zero in the others.
#[inline(always)]
pub(crate) fn spread(mask: Mask) -> Lanes<i32> {
    let mut lanes = [0; 32];
    for (eight, lanes) in lanes.as_chunks_mut().0.iter_mut().enumerate() {
        *lanes = SPREAD[(mask >> (8 * eight)) as usize % 256];
    }
    lanes
}

/// What a register holds in one lane.
pub(crate) trait Bits: Copy + Default + BitOrAssign + BitXor<Output = Self> {
    fn of(registers: &Registers, register: Register) -> &Lanes<Self>;
    fn of_mut(registers: &mut Registers, register: Register) -> &mut Lanes<Self>;
    /// Itself or zero, by its lane's part of a `spread`.
    fn kept_by(self, spread: i32) -> Self;
}

impl Bits for u32 {
    #[inline(always)]
    fn of(registers: &Registers, register: Register) -> &Lanes<Self> {
        registers.narrow(register)
    }

    #[inline(always)]
    fn of_mut(registers: &mut Registers, register: Register) -> &mut Lanes<Self> {
        registers.narrow_mut(register)
    }

    #[inline(always)]
    fn kept_by(self, spread: i32) -> Self {
        self & spread as u32
    }
}

impl Bits for u64 {
    #[inline(always)]
    fn of(registers: &Registers, register: Register) -> &Lanes<Self> {
        registers.wide(register)
    }

    #[inline(always)]
    fn of_mut(registers: &mut Registers, register: Register) -> &mut Lanes<Self> {
        registers.wide_mut(register)
    }

    #[inline(always)]
    fn kept_by(self, spread: i32) -> Self {
        self & i64::from(spread) as u64
    }
}

/// Writes the masked lanes.
#[inline(always)]
pub(crate) fn blend<T: Bits>(old: &mut Lanes<T>, mask: Mask, new: &Lanes<T>) {
    for (eight, (old, new)) in old.as_chunks_mut::<8>().0.iter_mut().zip(new.as_chunks::<8>().0).enumerate() {
        let (spread, mut blended) = (SPREAD[(mask >> (8 * eight)) as usize % 256], *old);
        for lane in 0..8 {
            blended[lane] = old[lane] ^ (old[lane] ^ new[lane]).kept_by(spread[lane]);
        }
        *old = blended;
    }
}
