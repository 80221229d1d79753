//! The report, and its forms as a table and a picture.

pub(crate) mod figures;
pub mod plot;
pub mod report;
pub(crate) mod sweep;
pub(crate) mod table;
