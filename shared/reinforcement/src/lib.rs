//! What the lessons on reinforcement learning share.
//!
//! An environment with few states is a [`Finite`], whose rules become a table that the device and the host both follow.
//! The others are C++ in `kernels/`, which is compiled for both, and an [`Environment`] holds either kind.

pub mod choice;
mod coach;
pub mod curves;
mod environment;
mod finite;
mod judge;
pub mod luck;
mod maze;
mod network;
mod picture;
pub mod reference;
mod table;

pub use coach::{Course, Learner, Training};
pub use environment::{Ending, Environment, Episode};
pub use finite::{Finite, Outcome, OwnMaze};
use lesson::{Rung, SourceFile, source};
pub use network::{Design, Network};
pub use table::{Rules, Table};

const HEADERS: [SourceFile; 7] = [
    source!("luck.cuh"),
    source!("choice.cuh"),
    source!("rules.cuh"),
    source!("cart_pole.cuh"),
    source!("breakout.cuh"),
    source!("episode.cuh"),
    source!("surrogate.cuh"),
];

/// A lesson's own headers and those of `kernels/`, for [`Rung::headers`].
#[macro_export]
macro_rules! headers {
    ($($file:literal),*) => {
        &const {
            let [a, b, c, d, e, f, g] = $crate::shared_headers();
            [a, b, c, d, e, f, g $(, lesson::source!($file))*]
        }
    };
}

#[doc(hidden)]
pub const fn shared_headers() -> [SourceFile; 7] {
    HEADERS
}

/// Keeps the compiler from fusing a product and a sum, which rounds once where a CPU rounds twice.
pub const fn as_on_the_cpu(rung: Rung) -> Rung {
    rung.flags(&["--fmad=false"])
}
