//! Makefiles and CMake projects that were written for a GPU.

use super::*;

const MAKEFILE: &str = "\
NVCC ?= nvcc
TOOLKIT := /usr/local/cuda-11.2
test: one two three
\t@./one; ./two; LD_LIBRARY_PATH=/usr/local/cuda/lib64 ./three
one: a.cu
\t$(NVCC) -DVALUE=1 -arch=sm_35 -cudart static -Xptxas -v $< -o $@ -lcublas
two: a.cu
\t$(CUDA_PATH)/bin/nvcc -DVALUE=2 -gencode arch=compute_90a,code=sm_90a -c $< -o two.o
\tg++ two.o -o $@ -L$(CUDA_PATH)/lib64 -lcudart_static -ldl -lcuda
three: a.cu host.cpp
\tg++ -I/usr/local/cuda/include -c host.cpp
\t$(TOOLKIT)/bin/nvcc -DVALUE=3 -arch native -G -c $< -o three.o
\tg++ three.o host.o -o $@ -L/usr/local/cuda/lib64 -lcudart
";

#[test]
fn a_makefile_needs_no_edit() {
    let project = Project::new();
    project.write("code/Makefile", MAKEFILE).write("code/a.cu", PRINTS_VALUE);
    project.write("code/host.cpp", "#include <cuda_runtime.h>\nint wait() { return cudaDeviceSynchronize(); }");
    project.run("--require-launches -- make -j2 -s -C code test").prints("1\n2\n3\n");
    project.run("-- code/two").prints("2\n");
}

#[test]
#[ignore = "needs CMake, which .ci/run installs"]
fn a_cmake_project_needs_no_edit_and_its_build_folder_stays_valid() {
    let project = Project::new();
    let source = format!("{FIXTURES}/cmake_project");
    project.run_with(["--", "cmake", "-S", &source, "-B", "build"]).says(0, &[]);
    project.run("-- cmake --build build").says(0, &[]);
    assert!(!project.run("-- cmake --build build").says(0, &[]).stdout.contains("Building"));
    project.run("--require-launches -- ctest --test-dir build -R right").says(0, &[]);
    // ctest hides what a passing test prints, and the finding must still be seen.
    project.run("-- ctest --test-dir build -R racy").says(1, &["race in kernel `count`", "count.cu:5"]);
}
