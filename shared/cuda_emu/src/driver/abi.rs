//! The boundary with C: the caller's pointers, and the wrapper around every function.
//!
//! The pointer types cannot be made from an address. One exists because a caller passed it, and by the driver
//! API's contract it is then null or valid for that call. Null is refused here; the rest is why each access is sound.

use std::borrow::Cow;
use std::cell::Cell;
use std::ffi::{CStr, c_char};
use std::panic::{self, AssertUnwindSafe};

use super::{Refusal, Result, Status};
use crate::monitor;

/// A function's name, and its C wrappers for when stream 0 is the legacy stream and when it is the thread's own.
pub(crate) type EntryPoint = (&'static str, [*const (); 2]);

/// Defines functions, and lists them in `ENTRY_POINTS`. Their C wrappers go through the driver's [`answer`]. The runtime
/// names another list, and its own `answer`.
macro_rules! entry_points {
    ($list:ident through $answer:path; $($(#[$meta:meta])* fn $name:ident($($argument:ident: $type:ty),* $(,)?) -> Result $body:block)*) => {
        $(
            $(#[$meta])*
            // NVIDIA's headers fix the names and the signatures.
            #[allow(non_snake_case, private_interfaces, clippy::too_many_arguments)]
            pub(crate) fn $name($($argument: $type),*) -> Result $body
        )*

        pub(super) const $list: &[$crate::driver::EntryPoint] = &[$((stringify!($name), {
            extern "C" fn from_c<const PER_THREAD: bool>($($argument: $type),*) -> $crate::driver::Status {
                let call = $crate::driver::Call { name: stringify!($name), has_per_thread_stream: PER_THREAD };
                $answer(call, &|| $name($($argument),*))
            }
            [from_c::<false> as *const (), from_c::<true> as *const ()]
        })),*];
    };
    ($($functions:tt)*) => {
        entry_points!(ENTRY_POINTS through $crate::driver::answer; $($functions)*);
    };
}

/// A call from the program.
#[derive(Clone, Copy)]
pub(crate) struct Call {
    pub name: &'static str,
    /// Whether stream 0 means the thread's own default stream.
    pub has_per_thread_stream: bool,
}

thread_local! {
    static CALL: Cell<Call> = const { Cell::new(Call::named("")) };
}

impl Call {
    pub const fn named(name: &'static str) -> Self {
        Self { name, has_per_thread_stream: false }
    }

    /// The one that this thread is in.
    pub fn current() -> Self {
        CALL.get()
    }

    /// Runs its `body`, and keeps a panic from unwinding into C.
    pub fn run(self, body: &dyn Fn() -> Result) -> Result {
        let outer = CALL.replace(self);
        let result = panic::catch_unwind(AssertUnwindSafe(body));
        CALL.set(outer);
        result.unwrap_or_else(|_| Err(Status::UNKNOWN.because("the emulator has a bug; please report it")))
    }
}

/// Runs a driver function, and reports why it was refused if it was.
pub(crate) fn answer(call: Call, body: &dyn Fn() -> Result) -> Status {
    let Err(Refusal { status, reason }) = call.run(body) else { return Status::SUCCESS };
    if let Some(reason) = reason {
        monitor::refused(format!("{}: {reason} ({status})", call.name));
    }
    status
}

/// The result that a driver function gives through a pointer, which it must not keep.
pub(crate) fn ask<T: Default>(function: impl FnOnce(Out<T>) -> Result) -> Result<T> {
    let mut result = T::default();
    function(Out(&raw mut result))?;
    Ok(result)
}

fn null(what: &str) -> Refusal {
    Status::INVALID_VALUE.because(format!("{what} is a null pointer"))
}

/// Where the caller wants a result.
#[repr(transparent)]
pub(crate) struct Out<T>(*mut T);

impl<T: Copy> Out<T> {
    pub const NULL: Self = Self(std::ptr::null_mut());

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
pub(crate) struct In<T>(*const T);

impl<T: Copy> In<T> {
    pub const NULL: Self = Self(std::ptr::null());

    /// A pointer to the driver's own data, to give to the caller.
    ///
    /// # Safety
    /// The driver must not read through it itself, unless the caller has passed it back.
    pub unsafe fn for_caller(data: *const T) -> Self {
        Self(data)
    }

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

    /// All of an array. It may be null if it is empty.
    ///
    /// # Safety
    /// The call's other arguments must say that it has `count` elements.
    pub unsafe fn to_vec(self, count: usize) -> Result<Vec<T>> {
        // SAFETY: each index is less than `count`.
        (0..count).map(|index| unsafe { self.at(index) }).collect()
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
#[derive(Clone, Copy)]
pub(crate) struct Text(*const c_char);

impl Text {
    pub fn bytes(&self) -> Result<&[u8]> {
        if self.0.is_null() {
            return Err(null("a name, path or image"));
        }
        // SAFETY: see the module's comment.
        Ok(unsafe { CStr::from_ptr(self.0) }.to_bytes())
    }

    /// A module's image: a fatbin, which says how long it is, or else the bytes up to the first zero.
    pub fn image(&self) -> Result<&[u8]> {
        let start = self.bytes()?;
        // SAFETY: an image that starts as a fatbin or its wrapper does is one.
        Ok(unsafe { super::fatbin::at(start) }.unwrap_or(start))
    }

    pub fn get(&self) -> Result<Cow<'_, str>> {
        self.bytes().map(String::from_utf8_lossy)
    }
}

/// Refuses flags outside `allowed`.
pub(crate) fn check_flags(flags: u32, allowed: u32) -> Result {
    require!(flags & !allowed == 0, INVALID_VALUE, "{flags:#x} is not a valid set of flags");
    Ok(())
}
