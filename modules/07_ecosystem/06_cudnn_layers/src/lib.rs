//! The calls of cuDNN that later lessons are timed beside.

// The hidden modules are for this workspace's lessons.
#[doc(hidden)]
pub mod descriptors;
#[doc(hidden)]
pub mod softmax;
