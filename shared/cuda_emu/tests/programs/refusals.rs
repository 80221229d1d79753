//! Programs that were built earlier, and what cannot run on the emulator.

use super::*;

/// Builds `a.cu` into `a` as nvcc does outside the launcher.
fn built_with(flags: &str, text: &str) -> Project {
    let project = Project::new();
    let build = format!(
        "nvcc --version && top=$(dirname \"$(readlink \"$CUDA_PATH/compiler/nvcc\")\")/.. && \
         \"$top/bin/nvcc\" -L\"$top/lib\" -DVALUE=5 a.cu -o a {flags}"
    );
    project.write("a.cu", text).run_with(["--", "sh", "-c", &build]).says(0, &[]);
    project
}

#[test]
fn a_shared_runtime_and_ptx_are_enough() {
    built_with("-cudart shared -arch=sm_75", PRINTS_VALUE).run("-- ./a").prints("5\n");
    // LZ4 in place of zstd, and an RPATH to NVIDIA's runtime, which comes before the library path.
    let flags = "-cudart shared -arch=sm_80 --compress-mode=speed -Xlinker --disable-new-dtags,-rpath,\"$top/lib\"";
    built_with(flags, PRINTS_VALUE).run("-- ./a").prints("5\n");
}

#[test]
fn a_static_runtime_is_told_how_to_rebuild_once() {
    let project = built_with("", PRINTS_VALUE);
    for ran in [project.run("-- ./a"), project.run_with(["--", "sh", "-c", "./a; ./a"])] {
        ran.says(126, &["./a has NVIDIA's static libcudart", "nvcc -arch=compute_80 -cudart shared"]);
        assert_eq!(ran.stderr.matches("static libcudart").count(), 1);
    }
}

#[test]
fn machine_code_alone_is_told_how_to_rebuild() {
    let project = built_with("-cudart shared -gencode arch=compute_86,code=sm_86", PRINTS_VALUE);
    project.run("-- ./a").says(1, &["machine code for sm_86", "nvcc -arch=compute_80 -cudart shared"]);
}

#[test]
fn a_library_that_needs_a_gpu_is_named() {
    let project = Project::new();
    let text = "#include <curand.h>\nint main() { curandGenerator_t g = 0; float* x; cudaMalloc(&x, 4);\n\
        curandCreateGenerator(&g, CURAND_RNG_PSEUDO_DEFAULT); curandGenerateUniform(g, x, 1); }";
    project.write("a.cu", text).run("--nvcc -lcurand -- a.cu").says(126, &["cuRAND's host API does not run"]);

    // A program from a machine that had the library.
    project
        .write("library.c", "void cublasCreate_v2() {}")
        .write("main.c", "void cublasCreate_v2(); int main() { cublasCreate_v2(); }");
    let build = "cc -shared library.c -o gone.so -Wl,-soname,libcublas.so.99 && cc main.c gone.so -o a";
    project.run_with(["--", "sh", "-c", build]).says(0, &[]);
    project.run("-- ./a").says(127, &["cuBLAS does not run on the emulator"]);
}

#[test]
fn cupy_warp_and_pytorch_get_one_message() {
    let project = Project::new();
    project.write("cupy/__init__.py", "").write("warp/__init__.py", "kernel = None");
    project.write("torch/__init__.py", "class version: cuda = '13.0'\nclass cuda: pass");
    let ran = project.run_with(["--", "sh", "-c", "for run in 1 2; do python3 -c 'import cupy, warp, torch'; done"]);
    for name in ["CuPy", "Warp", "PyTorch"] {
        assert_eq!(ran.stderr.matches(&format!("{name}'s CUDA code does not run")).count(), 1, "{ran:?}");
    }
    project.write("torch/__init__.py", "class version: cuda = None");
    assert!(!project.run_with(["--", "python3", "-c", "import torch"]).stderr.contains("PyTorch"));
}

#[test]
fn a_users_own_python_settings_still_hold() {
    let project = Project::new();
    project.write("mine/sitecustomize.py", "greeting = 'mine'");
    let script = "import os, sitecustomize; print(sitecustomize.greeting, os.environ['CUDA_HOME'])";
    let mut command = project.launcher();
    command.env("PYTHONPATH", project.path("mine")).env("CUDA_HOME", "/my/cuda").args(["--", "python3", "-c", script]);
    Ran::from(&mut command).prints("mine /my/cuda\n");
}

#[test]
fn a_copy_that_is_refused_says_which_end_is_wrong() {
    let text = "int main() { float h[8], g[8], *d; cudaMalloc(&d, 16); cudaMemcpy(h, d, 16, cudaMemcpyHostToDevice);\n\
        cudaMemcpy(h, g, 16, cudaMemcpyDeviceToHost); cudaMemcpy(d, h, 32, cudaMemcpyHostToDevice); }";
    let reasons = [
        "the destination: it is host memory, and the other end the device's. Is the direction the wrong way round",
        "the source: it is host memory, where the copy needs device memory",
        "the destination: 32 bytes from offset 0 overrun an allocation of 16 bytes",
    ];
    Project::new().write("a.cu", text).run("-- a.cu").says(0, &reasons);
}
