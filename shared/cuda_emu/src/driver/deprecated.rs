//! Functions that CUDA deprecated long ago, and that PyCUDA still calls.

use super::context::cuCtxDestroy_v2;
use super::{Handle, Result, driver};

entry_points!(
    /// Only `cuLaunchGrid` would use the shape. PyCUDA sets it, and then gives it to `cuLaunchKernel` again.
    fn cuFuncSetBlockShape(function: Handle, x: i32, y: i32, z: i32) -> Result {
        driver()?.functions.find(function)?;
        require!(x > 0 && y > 0 && z > 0, INVALID_VALUE, "a block of {x}x{y}x{z} threads is empty");
        Ok(())
    }

    fn cuFuncSetSharedSize(function: Handle, _bytes: u32) -> Result {
        driver()?.functions.find(function).map(drop)
    }

    /// With no `cuCtxAttach`, a context has one user. The primary one is not the caller's to destroy.
    fn cuCtxDetach(context: Handle) -> Result {
        let is_primary = context == driver()?.primary_context();
        if is_primary { Ok(()) } else { cuCtxDestroy_v2(context) }
    }
);
