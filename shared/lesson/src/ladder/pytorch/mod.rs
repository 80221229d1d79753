//! Baselines that only PyTorch can reach. They are checked and timed as rungs are, but in a Python process.

mod server;

use std::fs;

use serde_json::{Map, Value, json};
pub(crate) use server::Server;

use crate::element::{self, Element, ElementType};
use crate::output::Slot;
use crate::timing::{self, Times};
use crate::{Error, Result};

/// A function of a lesson's `peers.py`, and what to call it with. [`Run::pytorch_baseline`] runs it.
///
/// The function takes the inputs, as tensors on the GPU, and the options, all by name. It sets up what is not to be
/// timed, and returns a function that does the work and returns a tensor for each output. If it raises
/// `NotImplementedError`, the row is skipped.
///
/// ```python
/// def softmax(x: Tensor, dim: int) -> Callable[[], Tensor]:
///     compiled = torch.compile(torch.softmax)
///     return lambda: compiled(x, dim)
/// ```
///
/// [`Run::pytorch_baseline`]: crate::Run::pytorch_baseline
#[must_use]
pub struct PyTorch<'a> {
    pub(crate) name: &'static str,
    script: &'static str,
    function: &'static str,
    inputs: Vec<(&'static str, Vec<usize>, ElementType, &'a [u8])>,
    options: Map<String, Value>,
}

impl<'a> PyTorch<'a> {
    /// A row called `name` for this function of `script`, which is Python source: `include_str!("../peers.py")`.
    pub fn new(name: &'static str, script: &'static str, function: &'static str) -> Self {
        Self { name, script, function, inputs: Vec::new(), options: Map::new() }
    }

    /// Passes a row-major array.
    pub fn input<T: Element>(mut self, name: &'static str, shape: impl AsRef<[usize]>, values: &'a [T]) -> Self {
        self.inputs.push((name, shape.as_ref().to_vec(), T::TYPE, element::as_bytes(values)));
        self
    }

    /// Passes a number, a truth value or a string.
    pub fn option(mut self, name: &'static str, value: impl Into<Value>) -> Self {
        self.options.insert(name.into(), value.into());
        self
    }

    /// Times it, and returns the times and the error of its last run.
    pub(crate) fn measure(&self, server: &mut Server, outputs: &[&mut Slot]) -> Result<(Times, f64)> {
        let measured = self.start(server).and_then(|()| {
            let mut time = |_| server.ask(&json!({"do": "time"}))?.ok_or_else(|| Error::failure("Python gave no time"));
            // The first call may compile, which is no part of any time.
            time(false)?;
            let times = timing::measure(time(false)?, &mut time)?;
            Ok((times, verify(server, outputs)?))
        });
        // Its memory is needed for the next case. If it cannot answer, `measured` says so.
        let _ = server.ask(&json!({"do": "finish"}));
        measured
    }

    fn start(&self, server: &mut Server) -> Result<()> {
        let mut inputs = Vec::new();
        for (index, (name, shape, element, bytes)) in self.inputs.iter().enumerate() {
            let path = server.file(index.to_string());
            fs::write(&path, bytes).map_err(server::no_room)?;
            inputs.push(json!({"name": name, "shape": shape, "type": element.name(), "path": path.to_string_lossy()}));
        }
        let request = json!({
            "do": "start", "script": self.script, "function": self.function,
            "inputs": inputs, "options": self.options, "evicted_bytes": timing::LEAST_EVICTED,
        });
        server.ask(&request).map(drop)
    }
}

fn verify(server: &mut Server, outputs: &[&mut Slot]) -> Result<f64> {
    // They take the place of the inputs' files.
    let paths: Vec<_> = (0..outputs.len()).map(|index| server.file(index.to_string())).collect();
    let describe = |(slot, path): (&&mut Slot, &std::path::PathBuf)| json!({"name": slot.name, "type": slot.element.name(), "path": path.to_string_lossy()});
    server.ask(&json!({"do": "save", "outputs": outputs.iter().zip(&paths).map(describe).collect::<Vec<_>>()}))?;
    let mut largest = 0.0_f64;
    for (slot, path) in outputs.iter().zip(paths) {
        largest = largest.max(slot.verify_bytes(&fs::read(path).map_err(server::no_room)?)?);
    }
    Ok(largest)
}
