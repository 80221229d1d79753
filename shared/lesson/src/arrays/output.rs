//! The arrays that rungs write: poisoned before each rung, guarded at both ends, and checked afterwards.

use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::sync::Arc;

use cudarc::driver::{CudaSlice, CudaStream, DevicePtr, result};

use crate::compare::Reference;
use crate::element::{self, Element, ElementType};
use crate::{Error, Result};

/// The first poison is NaN in every float type, so it spreads through a kernel that adds to its output.
pub(crate) const POISONS: [u8; 2] = [0xff, 0x7b];

const GUARD_BYTES: usize = 64 << 10;
const GUARD_PATTERN: u8 = 0xc3;

/// An array in device memory that rungs write. Made by [`Run::output`](crate::Run::output) or
/// [`Run::in_place`](crate::Run::in_place); a rung gets it as a `&mut CudaSlice<T>`.
pub struct Output<T> {
    /// Lies inside the slot's allocation, and so must never be freed itself.
    slice: ManuallyDrop<CudaSlice<T>>,
    address: u64,
    slot: Slot,
}

impl<T: Element> Output<T> {
    pub(crate) fn new(mut slot: Slot, stream: &Arc<CudaStream>, guarded: bool, initial: Option<&[u8]>) -> Result<Self> {
        let address = slot.allocate(stream, guarded, initial)?;
        // SAFETY: the slot's allocation holds that many elements at `address`, and lives as long as the slice.
        let slice = unsafe { stream.upgrade_device_ptr(address, slot.bytes / size_of::<T>()) };
        Ok(Self { slice: ManuallyDrop::new(slice), address, slot })
    }

    /// As [`Expected::with_roundoff`](crate::Expected::with_roundoff), for the rows from here on.
    #[doc(hidden)]
    pub fn set_roundoff(&mut self, unit_roundoff: f64) {
        self.slot.reference.set_roundoff(unit_roundoff);
        self.slot.poison = None;
    }

    /// What the last rung left in it, right or wrong, for a lesson that draws its result.
    pub fn to_host(&self) -> Result<Vec<T>> {
        Ok(self.slice.stream().clone_dtoh(&*self.slice)?)
    }
}

impl<T> Drop for Output<T> {
    fn drop(&mut self) {
        // SAFETY: the slice is not used again.
        let slice = unsafe { ManuallyDrop::take(&mut self.slice) };
        if address_of(&slice) == self.address {
            slice.leak();
        } else {
            // A lesson swapped the slice for one of its own. Ours may still be in use, so its memory must stay.
            std::mem::forget(self.slot.device.take());
        }
    }
}

fn address_of<T>(slice: &CudaSlice<T>) -> u64 {
    slice.device_ptr(slice.stream()).0
}

/// An array in host memory that rungs write. Made by [`Run::host_output`](crate::Run::host_output); a rung gets it as
/// a `&mut [T]`.
pub struct HostOutput<T> {
    pub(crate) slot: Slot,
    pub(crate) element: PhantomData<T>,
}

/// What [`Run::check_and_time`](crate::Run::check_and_time) checks: an [`Output`], a [`HostOutput`], or a tuple of up
/// to four of them.
pub trait Outputs: 'static {
    /// What a rung is given to write to.
    type Buffers<'a>;

    #[doc(hidden)]
    fn buffers(&mut self) -> Self::Buffers<'_>;

    #[doc(hidden)]
    fn slots(&mut self) -> Vec<&mut Slot>;
}

impl<T: Element> Outputs for Output<T> {
    type Buffers<'a> = &'a mut CudaSlice<T>;

    fn buffers(&mut self) -> &mut CudaSlice<T> {
        &mut self.slice
    }

    fn slots(&mut self) -> Vec<&mut Slot> {
        vec![&mut self.slot]
    }
}

impl<T: Element> Outputs for HostOutput<T> {
    type Buffers<'a> = &'a mut [T];

    fn buffers(&mut self) -> &mut [T] {
        element::from_bytes_mut(self.slot.host_mut())
    }

    fn slots(&mut self) -> Vec<&mut Slot> {
        vec![&mut self.slot]
    }
}

macro_rules! tuples_of_outputs {
    ($(($($part:ident $index:tt),*))*) => {$(
        impl<$($part: Outputs),*> Outputs for ($($part,)*) {
            type Buffers<'a> = ($($part::Buffers<'a>,)*);

            fn buffers(&mut self) -> Self::Buffers<'_> {
                ($(self.$index.buffers(),)*)
            }

            fn slots(&mut self) -> Vec<&mut Slot> {
                [$(self.$index.slots()),*].into_iter().flatten().collect()
            }
        }
    )*};
}

tuples_of_outputs!((A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3));

/// An output without its type.
pub struct Slot {
    pub(crate) name: String,
    pub(crate) shape: Vec<usize>,
    pub(crate) element: ElementType,
    bytes: usize,
    reference: Reference,
    /// Words, so that it is aligned for any element.
    host: Vec<u64>,
    device: Option<DeviceCopy>,
    poison: Option<u8>,
}

struct DeviceCopy {
    /// A guard, the array, and a guard.
    allocation: CudaSlice<u8>,
    guard: usize,
    /// What an in-place operation starts from.
    initial: Option<CudaSlice<u8>>,
}

impl Slot {
    pub(crate) fn new(name: &str, shape: &[usize], element: ElementType, reference: Reference) -> Result<Self> {
        let len = shape.iter().product();
        reference.check_length(name, element, len)?;
        let (name, shape, bytes) = (name.to_owned(), shape.to_vec(), len * element.size());
        Ok(Self {
            name,
            shape,
            element,
            bytes,
            reference,
            host: vec![0; bytes.div_ceil(8)],
            device: None,
            poison: None,
        })
    }

    /// Returns the array's address. The emulator needs no guards: given the exact size, it names the line that strays.
    fn allocate(&mut self, stream: &Arc<CudaStream>, guarded: bool, initial: Option<&[u8]>) -> Result<u64> {
        if initial.is_some_and(|initial| initial.len() != self.bytes) {
            return Err(Error::failure(format!("the first contents of {} do not fit its shape", self.name)));
        }
        let guard = if guarded { GUARD_BYTES } else { 0 };
        // SAFETY: `reset` writes all of it before anything reads it.
        let allocation = unsafe { stream.alloc::<u8>((self.bytes + 2 * guard).max(1)) }?;
        let initial = initial.map(|bytes| stream.clone_htod(bytes)).transpose()?;
        let address = address_of(&allocation) + guard as u64;
        self.device = Some(DeviceCopy { allocation, guard, initial });
        Ok(address)
    }

    /// Where the array starts, if it is on the device.
    pub(crate) fn address(&self) -> Option<u64> {
        self.device.as_ref().map(|device| address_of(&device.allocation) + device.guard as u64)
    }

    pub(crate) fn host(&self) -> &[u8] {
        &element::as_bytes(&self.host)[..self.bytes]
    }

    fn host_mut(&mut self) -> &mut [u8] {
        &mut element::as_bytes_mut(&mut self.host)[..self.bytes]
    }

    pub(crate) fn is_in_place(&self) -> bool {
        self.device.as_ref().is_some_and(|device| device.initial.is_some())
    }

    /// Whether an element left unwritten could pass under the first poison.
    pub(crate) fn needs_second_poison(&self) -> bool {
        !self.is_in_place() && self.reference.might_accept(self.element, POISONS[0])
    }

    /// Fills the array with `poison`, or with its first contents if it is changed in place, and renews the guards.
    pub(crate) fn reset(&mut self, poison: u8) -> Result<()> {
        self.poison = Some(poison).filter(|_| !self.is_in_place());
        let Some(DeviceCopy { allocation, guard, initial }) = &mut self.device else {
            self.host_mut().fill(poison);
            return Ok(());
        };
        let (stream, start, end) = (allocation.stream().clone(), *guard, *guard + self.bytes);
        stream.context().bind_to_thread()?;
        let body = Some((start, self.bytes, poison)).filter(|_| initial.is_none());
        let parts = [(0, *guard, GUARD_PATTERN), (end, *guard, GUARD_PATTERN)].into_iter().chain(body);
        for (offset, len, byte) in parts.filter(|part| part.1 > 0) {
            // SAFETY: each part lies inside the allocation.
            unsafe { result::memset_d8_async(address_of(allocation) + offset as u64, byte, len, stream.cu_stream()) }?;
        }
        if let Some(initial) = initial {
            stream.memcpy_dtod(initial, &mut allocation.slice_mut(start..end))?;
        }
        Ok(())
    }

    /// Checks the guards and every element, and returns the error.
    pub(crate) fn verify(&mut self) -> Result<f64> {
        if let Some(DeviceCopy { allocation, guard, .. }) = &self.device {
            let (stream, start, end) = (allocation.stream(), *guard, *guard + self.bytes);
            let host = &mut element::as_bytes_mut(&mut self.host)[..self.bytes];
            stream.memcpy_dtoh(&allocation.slice(start..end), host)?;
            stream.synchronize()?;
            if *guard > 0 {
                let before = stream.clone_dtoh(&allocation.slice(..start))?;
                let after = stream.clone_dtoh(&allocation.slice(end..end + guard))?;
                stream.synchronize()?;
                self.check_guards(&before, &after)?;
            }
        }
        self.reference.check(&self.name, &self.shape, self.element, self.host(), self.poison)
    }

    /// Checks a result that another process made, and returns the error.
    pub(crate) fn verify_bytes(&self, bytes: &[u8]) -> Result<f64> {
        if bytes.len() != self.bytes {
            return Err(Error::failure(format!(
                "{} has {} bytes, and must have {}",
                self.name,
                bytes.len(),
                self.bytes
            )));
        }
        let mut aligned = vec![0_u64; self.host.len()];
        let aligned = &mut element::as_bytes_mut(&mut aligned)[..self.bytes];
        aligned.copy_from_slice(bytes);
        self.reference.check(&self.name, &self.shape, self.element, aligned, None)
    }

    fn check_guards(&self, before: &[u8], after: &[u8]) -> Result<()> {
        let (size, touched) = (self.element.size(), |byte: &u8| *byte != GUARD_PATTERN);
        let len = self.bytes / size;
        let past_the_end = after.iter().position(touched).map(|offset| (len + offset / size).to_string());
        let before_the_start = || before.iter().rev().position(touched).map(|offset| format!("-{}", offset / size + 1));
        past_the_end.or_else(before_the_start).map_or(Ok(()), |index| {
            Err(Error::failure(format!(
                "out of bounds: element {index} of {} was written, and it has {len}. \
                 Run with --device emulator to see which line did it",
                self.name
            )))
        })
    }
}
