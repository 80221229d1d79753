//! Rows whose kernel another tool compiles, or another process runs.

use std::path::Path;

use toolkit::Source;

use super::Run;
use super::check::set_times;
use super::trial::OnOutputs;
use crate::report::{Row, Status};
use crate::timing::Times;
use crate::{Element, Error, Output, Result, kernel, step};

#[doc(hidden)]
impl Run {
    /// The open step's [file](crate::Step::written_in), or the user's in its place.
    pub fn step_source(&self) -> Result<Source> {
        let own = self.open.as_ref().and_then(|open| open.file).map(|file| Source::new(file.name, file.text));
        let users = self.state.replacement.clone().filter(|_| self.is_replaced());
        users.or(own).ok_or_else(|| Error::failure("the lesson asked for the source of a step that has none"))
    }

    /// Whether the open row runs the user's file.
    pub fn is_replaced(&self) -> bool {
        self.open.as_ref().is_some_and(|open| open.replaced)
    }

    /// Has nvcc build `source` against the headers of an installed library, for [`symbol`](Self::symbol).
    pub fn build_against(&mut self, source: &Source, headers: &Path) -> Result<()> {
        cuda_emu::register_source(source.name(), source.text());
        let built = kernel::toolkit_for(self.stream.context())?.build_host_library_against(source, Some(headers));
        let path = built.map_err(|error| match error.is_bad_input() && !self.is_replaced() {
            true => Error::failure(error.to_string()),
            false => error.into(),
        })?;
        self.host_library = Some(step::open_built(&path)?);
        Ok(())
    }

    /// Finishes the open row with the `values` that another process made. `seen` holds what the emulator found and
    /// counted there, and `times` the milliseconds of its launches on a GPU.
    pub fn check_from_elsewhere<T: Element>(
        &mut self,
        output: &mut Output<T>,
        values: &[T],
        seen: Row,
        times: Vec<f64>,
    ) -> Result<()> {
        let stream = self.stream();
        let trial = &mut OnOutputs { outputs: output, launch: |to: &mut _| stream.memcpy_htod(values, to) };
        let Row { status, reason, error, work, .. } = self.try_out(trial, false)?;
        let reasons = Vec::from_iter(seen.findings.iter().map(|finding| finding.text.clone()).chain(reason));
        let mut row = Row { status, error, work, ..seen };
        if !reasons.is_empty() {
            (row.status, row.reason, row.error) = (Status::Fail, Some(reasons.join("\n")), None);
        } else {
            self.save(trial);
            if !times.is_empty() {
                set_times(&mut row, &Times::of(times));
            }
        }
        row.explain = row.explain.filter(|_| self.state.options.explain);
        self.finish(row);
        Ok(())
    }
}
