//! [`Run`]: a lesson's view of one case. This file has its data; `select` starts rungs, and `check` finishes them.

mod check;
mod contents;
pub(crate) mod debug_build;
mod estimate;
mod inputs;
mod launches;
mod other_tools;
mod planted;
mod select;
mod trial;

use std::marker::PhantomData;
use std::path::Path;
use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaStream};

pub(crate) use launches::{Launch, grids};
pub(crate) use select::STRICT_VARIABLE;
pub(crate) use trial::Trial;

use crate::compare::Reference;
use crate::element::{self, Element, ElementType};
use crate::operation::AnyCase;
use crate::options::Options;
use crate::output::Slot;
use crate::plan::Wanted;
use crate::pytorch::Server;
use crate::report::{Device, DeviceKind, Note, Report, Row, Work};
use crate::timing::Timer;
use crate::{DataKind, Error, Expected, HostOutput, Output, Random, Result, SourceFile, Sum, memory, npy, solve};

/// A lesson's view of the case being run. The lesson's function takes three steps with it:
///
/// 1. Make the arrays: [`input`](Self::input), [`output`](Self::output).
/// 2. Start a row of the report with [`rung`](Self::rung) or [`step`](Self::step), and set up what is not to be timed.
/// 3. Finish that row with [`check_and_time`](Self::check_and_time), and go back to 2.
///
/// Pass every error on with `?`. If one comes while a row is open, that row fails and the function is called again for
/// the rows that remain.
pub struct Run {
    stream: Arc<CudaStream>,
    timer: Option<Timer>,
    pub(crate) state: State,
    open: Option<OpenRow>,
    /// The open row's inputs and last launches.
    pub(crate) inputs: inputs::Inputs,
    pub(crate) launches: Vec<Launch>,
    work: Option<Work>,
    kind_is_noise: bool,
    host_library: Option<&'static libloading::Library>,
    /// Started for the first baseline that needs it.
    pytorch: Option<Result<Server>>,
}

/// The part of a run that needs no device.
#[derive(Default)]
pub(crate) struct State {
    pub options: Options,
    pub report: Report,
    pub operation: &'static str,
    pub case: Option<AnyCase>,
    pub case_name: String,
    /// The rung that `--only` names.
    pub only: Option<String>,
    /// In a sweep, the rows that run, unless `--only` names another rung.
    pub swept: Option<&'static [&'static str]>,
    /// The file that `--kernel` names.
    pub replacement: Option<toolkit::Source>,
    /// That file, if it brings its own launch.
    pub solve: Option<solve::Library>,
    /// What a survey has seen the lesson offer to such a file.
    pub offered: Option<solve::Signature>,
    /// While this is set nothing runs: the rows only leave their names here.
    pub survey: Option<Vec<&'static str>>,
    pub wanted: Vec<Wanted>,
    /// For each of `wanted`, the values from the last rung that passed.
    pub saved: Vec<Option<Saved>>,
}

/// A row that has been started.
pub(crate) struct OpenRow {
    name: &'static str,
    baseline: bool,
    replaced: bool,
    has_slow_host_code: bool,
    replacement: Option<debug_build::Replacement>,
    /// The text of the rung's own file, which names the kernel's parameters. A step has none.
    source: &'static str,
    /// A step's file, in another tool's language.
    file: Option<SourceFile>,
}

pub(crate) struct Saved {
    pub shape: Vec<usize>,
    pub element: ElementType,
    pub bytes: Vec<u8>,
}

impl Run {
    /// The stream that is timed. Work on another stream must start after this one (`other.join(&stream)`) and be
    /// joined back into it (`stream.join(&other)`).
    pub fn stream(&self) -> Arc<CudaStream> {
        self.stream.clone()
    }

    /// The device, for a lesson whose subject it is.
    pub fn device(&self) -> &Device {
        &self.state.report.device
    }

    /// The name of the case's data, such as "sorted". It is empty for plain noise and for the user's files.
    pub fn data(&self) -> &'static str {
        self.state.case.as_ref().map_or("", |case| case.data)
    }

    /// The kind of the case's data, or `None` for plain noise, [exact cases](crate::Operation::exact_at) and the user's
    /// files. Fails if the case names data that is not one of these kinds, which would otherwise pass for noise.
    pub fn kind<Kind: DataKind>(&self) -> Result<Option<Kind>> {
        match (self.data(), Kind::ALL.iter().find(|kind| kind.name() == self.data())) {
            (_, Some(kind)) => Ok(Some(*kind)),
            ("" | Sum::INTEGERS, _) => Ok(None),
            (name, None) => {
                Err(Error::failure(format!("a case asks for the data \"{name}\", which the lesson cannot make")))
            }
        }
    }

    /// Says that the case's kind leaves its inputs plain noise, as a layout does. Outputs made after this keep the
    /// tight tolerance of [`Expected::sums`].
    pub fn kind_is_noise(&mut self) {
        self.kind_is_noise = true;
    }

    /// The file that the user gave for this input.
    pub fn file(&self, name: &str) -> Option<&Path> {
        let given = self.state.options.inputs.iter().find(|(input, _)| input == name);
        given.filter(|_| self.state.survey.is_none()).map(|(_, path)| path.as_path())
    }

    /// Random numbers that follow `--seed`, for data that plain noise cannot give.
    pub fn random(&self, name: &str) -> Random {
        Random::new(self.state.options.seed, name)
    }

    /// A row-major array: the user's `.npy` file, or else noise. Floats are uniform in [-1, 1], and integers in their
    /// type's whole range.
    pub fn input<T: Element>(&self, name: &str, shape: impl AsRef<[usize]>) -> Result<Vec<T>> {
        let mut values = vec![T::default(); affordable_length(name, shape.as_ref(), T::TYPE)?];
        self.fill(name, shape.as_ref(), T::TYPE, element::as_bytes_mut(&mut values))?;
        Ok(values)
    }

    /// A row-major array in device memory that each rung must write in full.
    pub fn output<T: Element>(
        &self,
        name: &str,
        shape: impl AsRef<[usize]>,
        expected: Expected<T>,
    ) -> Result<Output<T>> {
        Output::new(self.slot(name, shape.as_ref(), T::TYPE, expected.reference)?, &self.stream, self.on_gpu(), None)
    }

    /// An array that each rung changes in place. It is set to `initial` before every launch, outside the timed region.
    pub fn in_place<T: Element>(
        &self,
        name: &str,
        shape: impl AsRef<[usize]>,
        initial: &[T],
        expected: Expected<T>,
    ) -> Result<Output<T>> {
        let slot = self.slot(name, shape.as_ref(), T::TYPE, expected.reference)?;
        Output::new(slot, &self.stream, self.on_gpu(), Some(element::as_bytes(initial)))
    }

    /// An array in host memory that each rung must write in full.
    pub fn host_output<T: Element>(
        &self,
        name: &str,
        shape: impl AsRef<[usize]>,
        expected: Expected<T>,
    ) -> Result<HostOutput<T>> {
        Ok(HostOutput { slot: self.slot(name, shape.as_ref(), T::TYPE, expected.reference)?, element: PhantomData })
    }

    /// Says what the job takes, so that the rows from here on have a rate.
    pub fn work(&mut self, work: Work) {
        self.work = Some(work);
    }

    /// Adds text, such as a drawing, to the report. Lessons use this in place of `println!`, so that `--json` has it.
    pub fn note(&mut self, text: impl Into<String>) {
        let note = Note {
            case: self.state.case_name.clone(),
            rung: self.open.as_ref().map(|row| row.name.into()),
            text: text.into(),
        };
        // The lesson's function runs again after a failure, and would say it twice.
        if self.state.survey.is_none() && !self.state.report.notes.contains(&note) {
            self.state.report.notes.push(note);
        }
    }

    /// For an open row whose call takes the host longer than the GPU: only the GPU's time is then counted.
    #[doc(hidden)]
    pub fn hide_host_time(&mut self) {
        self.open.iter_mut().for_each(|open| open.has_slow_host_code = true);
    }

    /// Whether this is a case of `--sweep`, for a row that only a sweep needs. So that `--only` can name such a row, it
    /// is also true while the rungs are being listed.
    pub fn is_sweeping(&self) -> bool {
        self.state.swept.is_some() || self.state.survey.is_some()
    }

    /// Whether no other case came before this one, for a note that need not be repeated.
    pub fn is_first_case(&self) -> bool {
        self.state.report.results.iter().all(|row| row.case == self.state.case_name)
    }

    /// The rows of this case that are finished, for a lesson that draws a conclusion from them.
    pub fn rows(&self) -> Vec<&Row> {
        self.state.report.rows(&self.state.case_name)
    }

    pub(crate) fn new(context: &Arc<CudaContext>, state: State) -> Self {
        let stream = context.default_stream();
        Self {
            inputs: inputs::Inputs::new(stream.clone(), state.report.device.kind == DeviceKind::Gpu),
            stream,
            timer: None,
            state,
            open: None,
            launches: Vec::new(),
            work: None,
            kind_is_noise: false,
            host_library: None,
            pytorch: None,
        }
    }

    /// Forgets the last case, and makes the timer, whose buffer must exist before free memory is counted.
    pub(crate) fn prepare(&mut self) -> Result<()> {
        (self.open, self.work, self.kind_is_noise) = (None, None, false);
        if self.on_gpu() && self.timer.is_none() {
            self.timer = Some(Timer::new(&self.stream)?);
        }
        Ok(())
    }

    pub(crate) fn into_state(self) -> State {
        self.state
    }

    pub(crate) fn on_gpu(&self) -> bool {
        self.device().kind == DeviceKind::Gpu
    }

    fn fill(&self, name: &str, shape: &[usize], element: ElementType, bytes: &mut [u8]) -> Result<()> {
        match self.file(name) {
            Some(path) => npy::read(path, shape, element, bytes)?,
            None if self.data() == Sum::INTEGERS => self.random(name).fill_with_small_integers(element, bytes),
            None => self.random(name).fill(element, bytes),
        }
        Ok(())
    }

    fn slot(&self, name: &str, shape: &[usize], element: ElementType, mut reference: Reference) -> Result<Slot> {
        affordable_length(name, shape, element)?;
        if self.data() == Sum::INTEGERS {
            reference.assume_integers();
        }
        if self.state.options.inputs.is_empty() && (self.data().is_empty() || self.kind_is_noise) {
            reference.assume_noise();
        }
        Slot::new(name, shape, element, reference)
    }
}

/// The number of elements, if the host can hold them. Declared arrays were counted beforehand; this catches the rest.
fn affordable_length(name: &str, shape: &[usize], element: ElementType) -> Result<usize> {
    memory::check_host(name, shape.iter().map(|&extent| extent as f64).product::<f64>() * element.size() as f64)?;
    Ok(shape.iter().product())
}
