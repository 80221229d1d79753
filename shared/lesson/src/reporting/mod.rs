//! The report, and its forms as a table, a picture and an explanation.

pub(crate) mod explain;
pub(crate) mod figures;
pub mod plot;
pub mod report;
pub(crate) mod table;
