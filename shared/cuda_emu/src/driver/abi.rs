//! The boundary with C: the caller's pointers, and the wrapper around every function.
//!
//! The pointer types cannot be made from an address. One exists because a caller passed it, and by the driver
//! API's contract it is then null or valid for that call. Null is refused here; the rest is why each access is sound.

use std::borrow::Cow;
use std::ffi::{CStr, c_char};
use std::panic::{self, AssertUnwindSafe};

use super::{Refusal, Result, Status};
use crate::monitor;

/// Defines driver functions, and lists in `ENTRY_POINTS` a C wrapper for each.
macro_rules! entry_points {
    ($($(#[$meta:meta])* $visibility:vis fn $name:ident($($argument:ident: $type:ty),* $(,)?) -> Result $body:block)*) => {
        $(
            $(#[$meta])*
            #[allow(non_snake_case, clippy::too_many_arguments)] // cuda.h fixes the names and the signatures
            $visibility fn $name($($argument: $type),*) -> Result $body
        )*

        pub(super) const ENTRY_POINTS: &[(&str, *const ())] = &[$((stringify!($name), {
            extern "C" fn from_c($($argument: $type),*) -> Status {
                $crate::driver::answer(stringify!($name), || $name($($argument),*))
            }
            from_c as *const ()
        })),*];
    };
}

/// Runs the driver function `name`, reports why it was refused if it was, and keeps a panic from unwinding into C.
pub(crate) fn answer(name: &str, call: impl FnOnce() -> Result) -> Status {
    let result = panic::catch_unwind(AssertUnwindSafe(call));
    status_of(name, result.unwrap_or_else(|_| Err(Status::UNKNOWN.because("the emulator has a bug; please report it"))))
}

fn status_of(name: &str, result: Result) -> Status {
    let Err(Refusal { status, reason }) = result else { return Status::SUCCESS };
    if let Some(reason) = reason {
        monitor::refused(format!("{name}: {reason} ({status})"));
    }
    status
}

fn null(what: &str) -> Refusal {
    Status::INVALID_VALUE.because(format!("{what} is a null pointer"))
}

/// Where the caller wants a result.
#[repr(transparent)]
pub(super) struct Out<T>(*mut T);

impl<T: Copy> Out<T> {
    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    pub fn set(&self, value: T) -> Result {
        self.set_with(|| Ok(value))
    }

    /// Refuses a null pointer before `make` creates anything.
    pub fn set_with(&self, make: impl FnOnce() -> Result<T>) -> Result {
        if self.is_null() {
            return Err(null("the place for the result"));
        }
        self.set_if_wanted(make()?);
        Ok(())
    }

    /// For a result that the caller may decline by passing null.
    pub fn set_if_wanted(&self, value: T) {
        if !self.is_null() {
            // SAFETY: see the module's comment.
            unsafe { self.0.write_unaligned(value) };
        }
    }

    /// For an argument that is read as well as written.
    pub fn get(&self) -> Result<T> {
        In(self.0).get()
    }

    /// Element `index` of an array, or null if the array is.
    ///
    /// # Safety
    /// The caller of the driver must have said that the array is longer than `index`.
    pub unsafe fn at(&self, index: usize) -> Self {
        Self(if self.is_null() { self.0 } else { self.0.wrapping_add(index) })
    }

    /// For an argument whose type another argument decides.
    ///
    /// # Safety
    /// cuda.h must give `U` as its type in this call.
    pub unsafe fn cast<U>(&self) -> Out<U> {
        Out(self.0.cast())
    }
}

impl Out<u8> {
    /// Writes as much of `text` as fits, as a C string, and returns its length.
    ///
    /// # Safety
    /// The caller of the driver must have given `capacity` as this buffer's size.
    pub unsafe fn set_text(&self, text: &str, capacity: usize) -> usize {
        let length = text.len().min(capacity.saturating_sub(1));
        for (index, byte) in text.bytes().take(length).chain([0]).take(capacity).enumerate() {
            // SAFETY: `index` is less than `capacity`.
            unsafe { self.at(index) }.set_if_wanted(byte);
        }
        length
    }
}

impl<T> Clone for Out<T> {
    fn clone(&self) -> Self {
        *self
    }
}
impl<T> Copy for Out<T> {}

/// An argument that the caller passes by pointer.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub(super) struct In<T>(*const T);

impl<T: Copy> In<T> {
    pub const NULL: Self = Self(std::ptr::null());

    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    pub fn address(&self) -> usize {
        self.0 as usize
    }

    pub fn get(&self) -> Result<T> {
        // SAFETY: what is not null points at one element at least.
        unsafe { self.at(0) }
    }

    /// Element `index` of an array.
    ///
    /// # Safety
    /// The call's other arguments must say that the array is longer than `index`.
    pub unsafe fn at(&self, index: usize) -> Result<T> {
        if self.is_null() {
            return Err(null("an argument"));
        }
        // SAFETY: see above, and the module's comment.
        Ok(unsafe { self.0.add(index).read_unaligned() })
    }

    /// As [`Out::cast`].
    ///
    /// # Safety
    /// cuda.h must give `U` as its type in this call.
    pub unsafe fn cast<U>(&self) -> In<U> {
        In(self.0.cast())
    }
}

impl In<u8> {
    /// # Safety
    /// The call's other arguments must say that there are `length` bytes.
    pub unsafe fn bytes(&self, length: usize) -> Result<&[u8]> {
        if self.is_null() {
            return Err(null("an argument"));
        }
        // SAFETY: see above, and the module's comment.
        Ok(unsafe { std::slice::from_raw_parts(self.0, length) })
    }
}

/// A C string from the caller.
#[repr(transparent)]
pub(super) struct Text(*const c_char);

impl Text {
    pub fn bytes(&self) -> Result<&[u8]> {
        if self.0.is_null() {
            return Err(null("a name, path or image"));
        }
        // SAFETY: see the module's comment.
        Ok(unsafe { CStr::from_ptr(self.0) }.to_bytes())
    }

    pub fn get(&self) -> Result<Cow<'_, str>> {
        self.bytes().map(String::from_utf8_lossy)
    }
}

/// Refuses flags outside `allowed`.
pub(super) fn check_flags(flags: u32, allowed: u32) -> Result {
    require!(flags & !allowed == 0, INVALID_VALUE, "{flags:#x} is not a valid set of flags");
    Ok(())
}
