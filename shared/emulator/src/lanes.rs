//! A warp's registers: each is an array of 32 lanes, so that the host compiler can vectorise the loops over them.

use std::array;
use std::ops::BitOrAssign;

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

/// A register. Predicates (0 or 1) and values of up to 32 bits take one slot; a wide, 64-bit one takes two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Register {
    pub slot: u32,
    pub wide: bool,
}

/// The first slots of every function, in which the emulator passes values between its own steps.
pub(crate) const SCRATCH: [Register; 4] = [Register::at(0), Register::at(1), Register::at(2), Register::at(3)];

impl Register {
    const fn at(slot: u32) -> Self {
        Self { slot, wide: false }
    }
}

#[derive(Clone, Copy)]
#[repr(C, align(32))]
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
    pub fn narrow_mut(&mut self, register: Register) -> &mut Lanes<u32> {
        &mut self.0[register.slot as usize].0
    }

    #[inline(always)]
    pub fn wide(&self, register: Register) -> &Lanes<u64> {
        let slots = &self.0[register.slot as usize..][..2];
        // SAFETY: two adjacent slots are 256 initialised bytes, aligned to 32, and any bits are a valid `u64`.
        unsafe { &*slots.as_ptr().cast() }
    }

    #[inline(always)]
    pub fn set_narrow(&mut self, register: Register, mask: Mask, values: Lanes<u32>) {
        blend(self.narrow_mut(register), mask, values);
    }

    #[inline(always)]
    pub fn set_wide(&mut self, register: Register, mask: Mask, values: Lanes<u64>) {
        let slots = &mut self.0[register.slot as usize..][..2];
        // SAFETY: as in `wide`, and the borrow of the two slots is exclusive.
        blend(unsafe { &mut *slots.as_mut_ptr().cast() }, mask, values);
    }

    /// A register of either width.
    pub fn get(&self, register: Register) -> Lanes<u64> {
        if register.wide { *self.wide(register) } else { self.narrow(register).map(u64::from) }
    }

    /// Writes a register of either width, dropping the bits that it has no room for.
    pub fn set(&mut self, register: Register, mask: Mask, values: Lanes<u64>) {
        if register.wide {
            self.set_wide(register, mask, values);
        } else {
            self.set_narrow(register, mask, array::from_fn(|lane| values[lane] as u32));
        }
    }

    /// The lanes in which a predicate holds.
    #[inline(always)]
    pub fn predicate(&self, register: Register) -> Mask {
        let values = self.narrow(register);
        mask_where(|lane| values[lane] & 1 != 0)
    }
}

/// Writes the masked lanes.
#[inline(always)]
pub(crate) fn blend<T: Copy>(old: &mut Lanes<T>, mask: Mask, new: Lanes<T>) {
    if mask == ALL_LANES {
        *old = new;
        return;
    }
    for lane in 0..32 {
        let (kept, written) = (old[lane], new[lane]);
        old[lane] = if has_lane(mask, lane) { written } else { kept };
    }
}
