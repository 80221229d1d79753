//! What `cuda_kernels` and the course's lessons are built on: kernel sources and their loading, element types, views,
//! errors, and the device headers in `headers/`.
//!
//! Programs should use these through `cuda_kernels`, which re-exports all that stays the same from release to release.

mod array;
pub mod element;
mod error;
mod float;
pub mod grid;
pub mod kernel;
mod layout;
mod link;
mod observer;
mod program;
pub mod rows;
mod view;

pub use array::{Allocation, Array};
pub use element::{Element, ElementType};
pub use error::{Error, ErrorKind, Result};
pub use float::Float;
pub use kernel::{Compiler, Kernel};
pub use layout::{Layout, MAX_RANK, describe};
pub use observer::Observer;
pub use program::{Program, SHARED_HEADERS, SourceFile};
pub use view::{Exclusive, Owner, Shared, View, ViewMut, ViewOf};
