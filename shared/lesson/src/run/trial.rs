//! The forms that a rung's launch and check can take, behind one trait, so that running them is compiled only once.

use crate::output::Slot;
use crate::{Error, Outputs, Result};

pub(crate) trait Trial {
    fn launch(&mut self) -> Result<()>;

    /// The outputs to poison and check.
    fn slots(&mut self) -> Vec<&mut Slot> {
        Vec::new()
    }

    /// Readies whatever else a launch starts from.
    fn reset(&mut self) -> Result<()> {
        Ok(())
    }

    /// Makes later launches those of a debug build, if the trial has its own. Says whether it has.
    fn switch_to_debug_build(&mut self) -> bool {
        false
    }

    /// Checks whatever else a launch made, and returns its error if it has one.
    fn verify(&mut self, _printed: &str) -> Result<Option<f64>> {
        Ok(None)
    }
}

pub(super) struct OnOutputs<'a, O, F> {
    pub outputs: &'a mut O,
    pub launch: F,
}

impl<O: Outputs, F: FnMut(O::Buffers<'_>) -> Result<R, E>, R, E: Into<Error>> Trial for OnOutputs<'_, O, F> {
    fn launch(&mut self) -> Result<()> {
        (self.launch)(self.outputs.buffers()).map(drop).map_err(Into::into)
    }

    fn slots(&mut self) -> Vec<&mut Slot> {
        self.outputs.slots()
    }
}

pub(super) struct OnSlots<'a, F> {
    pub slots: Vec<&'a mut Slot>,
    pub launch: F,
}

impl<F: FnMut() -> Result<()>> Trial for OnSlots<'_, F> {
    fn launch(&mut self) -> Result<()> {
        (self.launch)()
    }

    fn slots(&mut self) -> Vec<&mut Slot> {
        self.slots.iter_mut().map(|slot| &mut **slot).collect()
    }
}

pub(super) struct OnState<'a, S> {
    pub state: &'a mut S,
    pub reset: &'a mut dyn FnMut(&mut S) -> Result<()>,
    pub launch: &'a mut dyn FnMut(&mut S) -> Result<()>,
    pub verify: &'a mut dyn FnMut(&mut S) -> Result<f64>,
}

impl<S> Trial for OnState<'_, S> {
    fn launch(&mut self) -> Result<()> {
        (self.launch)(self.state)
    }

    fn reset(&mut self) -> Result<()> {
        (self.reset)(self.state)
    }

    fn verify(&mut self, _printed: &str) -> Result<Option<f64>> {
        (self.verify)(self.state).map(Some)
    }
}

pub(super) struct OnPrinted<'a> {
    pub launch: &'a mut dyn FnMut() -> Result<()>,
    pub verify: &'a mut dyn FnMut(&str) -> Result<()>,
}

impl Trial for OnPrinted<'_> {
    fn launch(&mut self) -> Result<()> {
        (self.launch)()
    }

    fn verify(&mut self, printed: &str) -> Result<Option<f64>> {
        (self.verify)(printed).map(|()| None)
    }
}
