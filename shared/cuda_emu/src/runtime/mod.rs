//! The CUDA runtime API, over the driver's. Each file holds one group of cuda_runtime_api.h's functions, under their
//! names there. Streams, events and graphs are the driver's own, and so are the numbers of the errors that both have.

/// Defines runtime functions, and lists them in `ENTRY_POINTS`.
macro_rules! runtime_functions {
    ($($functions:tt)*) => {
        entry_points!(ENTRY_POINTS through super::answer; $($functions)*);
    };
}

/// Defines runtime functions as the driver functions that take the same arguments, and lists them in `SHARED_ENTRY_POINTS`.
macro_rules! same_as_in_the_driver {
    ($($name:ident = $module:ident::$driver:ident($($argument:ident: $type:ty),*);)*) => {
        entry_points!(
            SHARED_ENTRY_POINTS through super::answer;
            $(fn $name($($argument: $type),*) -> Result { crate::driver::$module::$driver($($argument),*) })*
        );
    };
}

/// Lists functions that have the C calling convention themselves, because they do not return an error code.
macro_rules! plain_functions {
    ($($name:ident),*) => {
        pub(super) const PLAIN_ENTRY_POINTS: &[crate::driver::EntryPoint] =
            &[$((stringify!($name), [$name as *const (); 2])),*];
    };
}

mod copy;
mod device;
mod error;
mod graph;
mod launch;
mod memory;
mod properties;
mod registry;
mod stream;

pub(crate) use error::take_unchecked_error;

use crate::driver::{Call, EntryPoints, Result, Status, driver, init};

/// Ends the name of a function's form for CUDA 12, where that differs from CUDA 13's.
pub(crate) const IN_CUDA_12: &str = "_12";

pub(crate) fn entry_points() -> EntryPoints {
    EntryPoints::new(&[
        copy::ENTRY_POINTS,
        device::ENTRY_POINTS,
        device::SHARED_ENTRY_POINTS,
        error::PLAIN_ENTRY_POINTS,
        graph::ENTRY_POINTS,
        graph::SHARED_ENTRY_POINTS,
        launch::ENTRY_POINTS,
        launch::SHARED_ENTRY_POINTS,
        launch::PLAIN_ENTRY_POINTS,
        memory::ENTRY_POINTS,
        memory::SHARED_ENTRY_POINTS,
        memory::PLAIN_ENTRY_POINTS,
        properties::ENTRY_POINTS,
        registry::PLAIN_ENTRY_POINTS,
        stream::ENTRY_POINTS,
        stream::SHARED_ENTRY_POINTS,
    ])
}

/// CUDA 13 gave the plain name to what CUDA 12 had as the last of `_v2` and `_v3`.
pub(crate) fn spellings(name: &str, major: u32) -> Vec<String> {
    let newest = name.trim_end_matches("_v2").trim_end_matches("_v3").to_owned();
    if major == 12 { vec![format!("{name}{IN_CUDA_12}"), newest] } else { vec![newest] }
}

/// Starts the driver, and gives the thread a context, as any runtime call does.
fn start() -> Result {
    init::cuInit(0)?;
    driver().map(|mut driver| driver.enter_primary_if_outside())
}

/// The emulator's driver lets a program clean up after a kernel's fault, but the runtime does not.
fn check_for_fault() -> Result {
    driver()?.current().map(drop)
}

/// Runs a runtime function. If it is refused, reports why and keeps the error for `cudaGetLastError`.
pub(crate) fn answer(call: Call, body: &dyn Fn() -> Result) -> Status {
    let result = call.run(&|| start().and_then(|()| body()));
    result.map_or_else(|refusal| error::note(call.name.trim_end_matches(IN_CUDA_12), refusal), |()| Status::SUCCESS)
}
