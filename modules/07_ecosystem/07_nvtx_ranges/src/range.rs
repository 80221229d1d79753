//! NVTX ranges that nest, and end when they are dropped.
//!
//! The `nvtx` crate's own guard, `range!`, makes the start/end kind, which does not nest; and it has no colours.

use std::ffi::{CStr, c_char, c_int};
use std::fmt::Display;
use std::marker::PhantomData;

/// `nvtxEventAttributes_t`, version 3.
#[repr(C)]
struct Attributes {
    version: u16,
    size: u16,
    category: u32,
    colour_type: i32,
    colour: u32,
    payload_type: i32,
    reserved: i32,
    payload: u64,
    message_type: i32,
    message: *const c_char,
}

const COLOUR_IS_ARGB: i32 = 1;
const MESSAGE_IS_ASCII: i32 = 1;

// NVTX is all in headers, which the crate compiles. `nvtxRangePushEx` is an inline function there and has no symbol.
// This one looks for a profiler, once, and then calls it.
#[link(name = "nvtx")]
unsafe extern "C" {
    fn nvtxRangePushEx_impl_init_v3(attributes: *const Attributes) -> c_int;
}

/// Ranges nest on a stack for each thread, so this cannot be sent to another.
#[must_use = "the range ends when this is dropped"]
pub struct Range(PhantomData<*const ()>);

impl Range {
    pub fn named(name: impl Display) -> Self {
        nvtx::range_push!("{name}");
        Self(PhantomData)
    }

    /// `rgb` is as in 0x76b900.
    pub fn coloured(name: &CStr, rgb: u32) -> Self {
        let attributes = Attributes {
            version: 3,
            size: size_of::<Attributes>() as u16,
            category: 0,
            colour_type: COLOUR_IS_ARGB,
            colour: 0xff00_0000 | rgb,
            payload_type: 0,
            reserved: 0,
            payload: 0,
            message_type: MESSAGE_IS_ASCII,
            message: name.as_ptr(),
        };
        // SAFETY: the struct has NVTX's layout, and it and the name outlive the call, which copies what it keeps.
        unsafe { nvtxRangePushEx_impl_init_v3(&attributes) };
        Self(PhantomData)
    }
}

impl Drop for Range {
    fn drop(&mut self) {
        nvtx::range_pop!();
    }
}
