//! Runs another build of a module in its place, behind the same handles, so that the code which launches it need not know.

use super::{Driver, Handle, driver};
use crate::Error;

/// While `body` runs, the module that has the kernel `function` runs the kernels of `ptx`, and keeps its variables.
pub fn with_debug_build<T>(function: usize, ptx: &str, body: impl FnOnce() -> T) -> Result<T, Error> {
    let locked = || driver().map_err(|_| Error("the emulator is not in use".into()));
    let mut driver = locked()?;
    let module = driver.functions.get(&Handle(function)).map(|function| function.module);
    let module = module.ok_or_else(|| Error("the kernel is not loaded".into()))?;
    let original = driver.modules[&module].code.clone();
    let code = driver.device.load_beside(&original, ptx).map_err(|error| Error(error.to_string()))?;
    driver.debug_build = Some((module, code.clone()));
    drop(driver);

    let value = body();
    let mut driver = locked()?;
    driver.debug_build = None;
    driver.unguarded(|device| device.unload(&code));
    Ok(value)
}

impl Driver {
    /// What runs in place of `function`, if anything does.
    pub fn debug_build_of(&self, function: Handle) -> Option<emulator::Kernel> {
        let ((module, code), function) = (self.debug_build.as_ref()?, self.functions.get(&function)?);
        code.kernel(&function.kernel.info().name).filter(|_| function.module == *module)
    }
}
