//! The row in which a user's `solve` is checked.

use std::borrow::Cow;
use std::sync::Arc;

use cudarc::driver::{CudaSlice, CudaStream, DevicePtr};

use super::{Library, ROW, Signature};
use crate::element::{self, Element, ElementType};
use crate::output::Slot;
use crate::report::Status;
use crate::run::Trial;
use crate::{Error, Outputs, Result, Run};

/// What [`Run::solve`] takes. An array, on the host or the device, becomes a parameter. An `f32` or a text is a fixed
/// part of the job, which `--help` states.
pub trait SolveInput {
    #[doc(hidden)]
    fn given(&self) -> Result<Given<'_>>;
}

pub enum Given<'a> {
    Array(ElementType, Cow<'a, [u8]>),
    Fixed(String),
}

impl<T: Element> SolveInput for &[T] {
    fn given(&self) -> Result<Given<'_>> {
        Ok(Given::Array(T::TYPE, element::as_bytes(self).into()))
    }
}

impl<T: Element> SolveInput for Vec<T> {
    fn given(&self) -> Result<Given<'_>> {
        Ok(Given::Array(T::TYPE, element::as_bytes(self).into()))
    }
}

impl<T: Element> SolveInput for CudaSlice<T> {
    fn given(&self) -> Result<Given<'_>> {
        Ok(Given::Array(T::TYPE, element::as_bytes(&self.stream().clone_dtoh(self)?).to_vec().into()))
    }
}

impl SolveInput for f32 {
    fn given(&self) -> Result<Given<'_>> {
        Ok(Given::Fixed(format!("{self:?}")))
    }
}

impl SolveInput for &str {
    fn given(&self) -> Result<Given<'_>> {
        Ok(Given::Fixed((*self).to_owned()))
    }
}

impl Run {
    /// Offers the job to a user's `solve`, and does nothing if there is none. That function gets a copy of each input,
    /// then `outputs`, which must be on the device, and then the case's size. Call it before the baselines, and not on
    /// a case whose job `solve` could not tell from its arguments.
    ///
    /// A later call in the same case tries more data, untimed.
    pub fn solve(&mut self, inputs: &[(&str, &dyn SolveInput)], outputs: &mut impl Outputs) -> Result<()> {
        if self.wants_solve() { self.try_solve(inputs, outputs.slots()) } else { Ok(()) }
    }

    /// Whether [`solve`](Self::solve) will do anything, for a lesson that would make arrays only for that.
    pub fn wants_solve(&self) -> bool {
        self.state.solve.is_some() || self.state.survey.is_some()
    }

    fn try_solve(&mut self, inputs: &[(&str, &dyn SolveInput)], slots: Vec<&mut Slot>) -> Result<()> {
        let outputs = slots.iter().map(|slot| (slot.name.clone(), slot.element)).collect();
        let (mut signature, mut arrays) = (Signature { outputs, ..Signature::default() }, Vec::new());
        for &(name, input) in inputs {
            match input.given()? {
                Given::Array(element, bytes) => {
                    signature.inputs.push((name.to_owned(), element));
                    arrays.push((name, element, bytes));
                }
                Given::Fixed(value) => signature.remarks.push(format!("{name} = {value}")),
            }
        }
        let Some(library) = self.state.solve.clone() else {
            self.state.offered.get_or_insert(signature);
            return Ok(());
        };
        if (&signature.inputs, &signature.outputs) != (&library.signature.inputs, &library.signature.outputs) {
            return Err(Error::failure("the lesson offers solve other arrays in this case than in its first"));
        }

        let earlier = self.take_passed_row(ROW);
        if !self.start(ROW, false, true, library.text)? {
            return Ok(());
        }
        let size = self.state.case.iter().flat_map(|case| &case.size);
        let Ok(dimensions) = size.map(|&extent| i32::try_from(extent)).collect() else {
            self.skip("solve takes its dimensions as ints, and one is 2^31 or more");
            return Ok(());
        };
        let mut inputs = Vec::new();
        for (name, element, bytes) in &arrays {
            // An allocation cannot be empty.
            let copy = self.stream().clone_htod(if bytes.is_empty() { &[0][..] } else { bytes })?;
            // SAFETY: the call holds the copy until the row is finished.
            unsafe { self.inputs.add(name, element.size(), copy.device_ptr(copy.stream()).0, copy.len()) }?;
            inputs.push(copy);
        }
        let trial =
            &mut Call { library, inputs, slots, dimensions, stream: self.stream(), is_emulated: !self.on_gpu() };
        let Some(earlier) = earlier else { return self.check(trial, true) };
        let row = self.try_out(trial, false)?;
        self.finish(if row.status == Status::Pass { earlier } else { row });
        Ok(())
    }
}

struct Call<'a> {
    library: Library,
    inputs: Vec<CudaSlice<u8>>,
    slots: Vec<&'a mut Slot>,
    dimensions: Vec<i32>,
    stream: Arc<CudaStream>,
    is_emulated: bool,
}

impl Trial for Call<'_> {
    fn launch(&mut self) -> Result<()> {
        let inputs = self.inputs.iter().map(|copy| Some(copy.device_ptr(&self.stream).0));
        let pointers: Option<Vec<u64>> = inputs.chain(self.slots.iter().map(|slot| slot.address())).collect();
        let pointers = pointers.ok_or_else(|| Error::failure("the lesson offers solve an output on the host"))?;
        // SAFETY: the arrays were compared with its signature, and the size has the operation's dimensions.
        unsafe { self.library.call(&pointers, &self.dimensions, self.is_emulated) }
    }

    fn slots(&mut self) -> Vec<&mut Slot> {
        self.slots.iter_mut().map(|slot| &mut **slot).collect()
    }

    /// A non-blocking stream of the user's would not wait for the outputs to be poisoned.
    fn reset(&mut self) -> Result<()> {
        Ok(self.stream.synchronize()?)
    }

    fn switch_to_debug_build(&mut self) -> bool {
        self.library.debug_build(self.stream.context()).map(|library| self.library = library).is_some()
    }
}
