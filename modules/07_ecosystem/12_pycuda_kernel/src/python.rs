//! A row that a Python process runs. The arrays go there and back as files.

use std::fs;
use std::process::Command;

use cuda_kernels_runtime::element::{as_bytes, as_bytes_mut};
use cudarc::driver::CudaSlice;
use lesson::report::{DeviceKind, Row};
use lesson::{Error, Float, Output, Result, Run, SourceFile, Step, Timer, source};
use serde_json::json;
use walkthrough::tool::{self, Folder};

use crate::launcher;

pub struct Package {
    step: Step,
    /// What Python imports, if it is installed.
    module: &'static str,
    advice: &'static str,
}

pub const PACKAGES: [Package; 2] = [
    Package {
        step: Step::new("pycuda").written_in(source!("with_pycuda.py")),
        module: "pycuda",
        advice: "needs PyCUDA; `pip install numpy pycuda` installs it, or with no toolkit `cuda_emu -- nvcc --version` \
                 and then `cuda_emu -- pip install numpy pycuda`",
    },
    Package {
        step: Step::new("numba").written_in(source!("with_numba.py")),
        module: "numba_cuda",
        advice: "needs Numba; `pip install 'numba-cuda[cu13]' 'numpy<2.5'` installs it",
    },
];

impl Package {
    /// Calls the script's function that has the name of `kernel`, which lies beside it.
    pub fn run<T: Float>(
        &self,
        run: &mut Run,
        kernel: SourceFile,
        inputs: &[(&CudaSlice<T>, [usize; 2])],
        (output, shape): (&mut Output<T>, [usize; 2]),
    ) -> Result<()> {
        if !run.step(self.step)? {
            return Ok(());
        }
        self.require()?;
        if run.device().kind != DeviceKind::Gpu && tool::capability(run)? < 75 {
            run.skip("needs compute capability 7.5 or later here, where the package runs on CUDA 13");
            return Ok(());
        }
        let (folder, script, stream) = (Folder::new()?, run.step_source()?, run.stream());
        let beside_script = script.file_replacing(kernel.name).map(toolkit::Source::from_file).transpose()?;
        folder.write(kernel.name, beside_script.as_ref().map_or(kernel.text, |users| users.text()))?;
        for (index, (array, _)) in inputs.iter().enumerate() {
            folder.write(&index.to_string(), as_bytes(&stream.clone_dtoh(*array)?))?;
        }
        let request = json!({
            "file": folder.add_source(&script)?,
            "function": kernel.name.trim_end_matches(".cu"), "type": format!("f{}", size_of::<T>()),
            "inputs": Vec::from_iter(inputs.iter().map(|(_, shape)| shape)), "output": shape,
        });
        folder.write("request.json", request.to_string())?;

        let is_gpu = run.device().kind == DeviceKind::Gpu;
        if is_gpu {
            folder.write("evict", Timer::eviction_code(stream.context())?)?;
        }
        let mut python = if is_gpu { Command::new(tool::python()) } else { launcher::python(run, &folder)? };
        python.arg("-c").arg(include_str!("runner.py")).arg(folder.path()).current_dir(folder.path());
        let stderr = folder.run_python(&mut python, self.module)?.stderr;
        let seen = if is_gpu { Row::default() } else { launcher::seen(&folder) };

        let mut values = vec![T::default(); shape[0] * shape[1]];
        let times = folder.reply(&stderr).map_err(|log| match seen.findings.first() {
            // A fault's finding says more than Python's error.
            Some(finding) => Error::failure(&finding.text),
            None if run.is_replaced() => Error::input(format!("{} does not run:\n{log}", script.name())),
            None => Error::failure(log),
        })?;
        match fs::read(folder.path().join("output")) {
            Ok(bytes) if bytes.len() == size_of_val(&values[..]) => as_bytes_mut(&mut values).copy_from_slice(&bytes),
            _ => return Err(Error::failure(format!("the script fetched no array of {} x {}", shape[0], shape[1]))),
        }
        run.check_from_elsewhere(output, &values, seen, times)
    }

    /// Fails, with the way to install it, unless Python has it.
    fn require(&self) -> Result<()> {
        let find = "import importlib.util as u, sys; sys.exit(not u.find_spec(sys.argv[1]))";
        let found = Command::new(tool::python()).args(["-c", find, self.module]).output();
        found.is_ok_and(|ran| ran.status.success()).then_some(()).ok_or_else(|| Error::unavailable(self.advice))
    }
}
