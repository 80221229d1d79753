//! Other people's packages. Each program prints a right result, and then runs a kernel with a race.
//!
//! They need the packages of .ci/clients.txt, in the `python3` on the path.

use super::*;

/// Runs a script twice, so that the second run meets the package's cache.
fn finds_the_marked_race(script: &str, printed: &str) -> Project {
    let project = Project::new();
    let text = fs::read_to_string(format!("{FIXTURES}/clients/{script}")).unwrap();
    let (index, line) = text.lines().enumerate().find(|(_, line)| line.ends_with("the race")).unwrap();
    project.write(script, &text);
    for _ in 0..2 {
        let ran = Ran::from(python(&project).arg(script));
        ran.says(1, &["race in kernel `reverse`", &format!("  {script}:{}: ", index + 1), line.trim()]);
        assert_eq!(ran.stdout, printed);
        assert!(!ran.stderr.contains("CUDA_ERROR") && !ran.stderr.contains("Warning"), "{}", ran.stderr);
    }
    project
}

fn python(project: &Project) -> Command {
    let mut command = project.launcher();
    command.env("TRITON_CACHE_DIR", project.path("cache")).env("PYCUDA_CACHE_DIR", project.path("."));
    command.env("PYTHONPATH", format!("{FIXTURES}/clients"));
    command.env("NUMBA_CUDA_LOW_OCCUPANCY_WARNINGS", "0").env("TRITON_DEFAULT_FP_FUSION", "1").args(["--", "python3"]);
    command
}

/// Without the patches, as on a GPU, the package must make machine code and not find our PTX in its cache.
fn leaves_the_cache_fit_for_a_gpu(project: &Project, script: &str) {
    // `-E` drops the path to this module too.
    project.write("triton_tensor.py", include_str!("clients/triton_tensor.py"));
    Ran::from(python(project).args(["-E", script])).says(1, &["this is a cubin"]);
}

#[test]
#[ignore = "needs Numba"]
fn numba() {
    let project = finds_the_marked_race("with_numba.py", "2016.0 31.5 4032.0\n");
    leaves_the_cache_fit_for_a_gpu(&project, "with_numba.py");
}

#[test]
#[ignore = "needs Triton"]
fn triton() {
    let project = finds_the_marked_race("with_triton.py", "softmax True\nmatmul True\n");
    leaves_the_cache_fit_for_a_gpu(&project, "with_triton.py");
}

#[test]
#[ignore = "needs Triton"]
fn triton_on_hopper() {
    let (project, script) = (Project::new(), format!("{FIXTURES}/clients/with_triton_hopper.py"));
    let ran = Ran::from(python(&project).env("CUDA_EMU_CARD", "h100").arg(script));
    ran.prints("matmul True True\nmatmul True True\nattention True True\n");
}

#[test]
#[ignore = "needs PyCUDA"]
fn pycuda() {
    finds_the_marked_race("with_pycuda.py", "189.0 567.0 4032.0\n");
}

#[test]
#[ignore = "needs cuda.core"]
fn cuda_core() {
    finds_the_marked_race("with_cuda_core.py", "189.0\n");
}

#[test]
#[ignore = "needs CUTLASS's headers"]
fn cutlass() {
    let find =
        "import importlib.util as u; print(u.find_spec('cutlass_library').submodule_search_locations[0], end='')";
    let headers = Ran::from(Command::new("python3").args(["-c", find])).stdout + "/source/include";
    let (source, flags) = (format!("{FIXTURES}/clients/with_cutlass.cu"), "--expt-relaxed-constexpr -DNDEBUG");
    let ran = Project::new().run_with(["--explain", "-I", &headers, "--nvcc", flags, "--", &source]);
    ran.prints("0 wrong\n");
    assert!(ran.stderr.contains("shared wavefronts") && ran.stderr.lines().count() < 80, "{}", ran.stderr);
}

#[test]
fn thrust_and_curands_device_api() {
    Project::new().run_with(["--", &format!("{FIXTURES}/clients/with_thrust.cu")]).prints("sorted 1, mean 0.5\n");
}
