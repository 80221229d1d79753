//! `cuda_emu -- program.cu`.

use super::*;

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn a_program_is_built_again_only_when_what_went_into_it_changes() {
    let project = Project::new();
    let stamp = r#"#include <sys/stat.h>
        struct Stamp { Stamp() { struct stat own; stat("/proc/self/exe", &own); printf("%ld ", own.st_mtim.tv_nsec); } } stamp;"#;
    project.write("a.cu", format!("#include \"outer.h\"\n{PRINTS_VALUE}{stamp}"));
    project.write("my headers/outer.h", "#include \"inner.h\"\n#define VALUE (INNER + MORE)");
    project.write("my headers/inner.h", "#define INNER 10");
    let run = |more| project.run_with(["-I", "my headers", "-D", more, "--", "a.cu"]);

    let first = run("MORE=1");
    first.prints(" 11\n");
    project.write("my headers/inner.h", "#define INNER 10");
    assert_eq!(run("MORE=1").stdout, first.stdout, "it was built again");
    project.write("my headers/inner.h", "#define INNER 20");
    run("MORE=1").prints(" 21\n");
    run("MORE=max(2,3)").prints(" 23\n");
    project.write("outer.h", "#define VALUE 40");
    run("MORE=1").prints(" 40\n");
}

#[test]
fn more_sources_flags_and_arguments_reach_their_places() {
    let project = Project::new();
    let main = "#include <cstdio>\nint on_device();\n\
        int main(int, char** words) { printf(\"%s %s %s %d\\n\", words[0], words[1], TEXT, on_device()); return 7; }";
    let kernel = "__device__ int seven();\n__managed__ int x;\n__global__ void k() { x = seven(); }\n\
        int on_device() { k<<<1, 1>>>(); cudaDeviceSynchronize(); return x; }";
    project.write("main.cpp", main).write("k.cu", kernel).write("seven.cu", "__device__ int seven() { return 7; }");
    let sources = ["--source", "k.cu", "--source", "seven.cu", "-DTEXT=\"a, $b `c` \\\\\""];
    let run = |flags| project.run_with(sources.into_iter().chain(["--nvcc", flags, "--", "main.cpp", "--explain"]));
    assert_eq!(run("-rdc=true -arch=sm_35").says(7, &[]).stdout, "./main --explain a, $b `c` \\ 7\n");
    run("-O2").says(1, &["-rdc=true"]);
    project.run("-DTEXT=0 -- main.cpp").says(2, &["undefined reference to `on_device()'", "--source FILE"]);
}

#[test]
fn odd_names_and_encodings_give_the_same_finding() {
    let kernel = "#pragma once\n__global__ void k(int* x) {\n    x[9] = 1; // étrange\n}\n";
    let main = "#include \"k.cuh\"\nint main() {\n    int* x;\n    cudaMalloc(&x, 4);\n    k<<<1, 1>>>(x);\n}\n";
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes();
    for (folder, name, main, kernel) in [
        ("it's (my) dossier é", "-a b;&.cu", windows(main), windows(kernel)),
        ("$HOME `x`, \"y\"", "$(a) \\.CU", main.into(), kernel.into()),
        ("windows", "a.cu", utf16(main), utf16(kernel)),
    ] {
        let project = Project::new();
        project.write(Path::new(folder).join(name), main).write(Path::new(folder).join("k.cuh"), kernel);
        let inside = || Ran::from(project.launcher().current_dir(project.path(folder)).args(["--", name]));
        inside().says(1, &["out of bounds", "  k.cuh:3: ", "x[9] = 1; // étrange"]);
        project.write(Path::new(folder).join("k.cuh"), "__global__ void k(int* x) { *x = 1; }");
        inside().says(0, &[]);
    }
}

#[test]
fn a_compile_error_shows_nvccs_log() {
    let project = Project::new();
    project.write("typo.cu", "int main() {\n    return oops;\n}").write("kernel.cu", "__global__ void k() {}");
    project.run("-- typo.cu").says(2, &["typo.cu does not compile", "typo.cu(2): error: identifier \"oops\""]);
    project.run("-- kernel.cu").says(2, &["A whole program needs `main`"]);
    project.run("-- absent.cu").says(127, &["cannot run absent.cu"]);
    project.run("--source absent.cu -- typo.cu").says(2, &["cannot use absent.cu"]);
    project.run("-DX -- true").says(2, &["are for a source file"]);
}

#[test]
fn a_missing_compiler_is_named() {
    let project = Project::new();
    project.write("a.cu", "int main() {}").run("-- a.cu").says(0, &[]);
    let mut command = project.launcher();
    command.env("PATH", project.path("nothing")).env_remove("NVCC_CCBIN").args(["-DNEW", "--", "a.cu"]);
    Ran::from(&mut command).says(3, &["g++ is not installed"]);
}

#[test]
fn a_crash_on_the_host_is_explained_by_line() {
    let project = Project::new();
    let text = "#include <cstdio>\nint main(int count, char**) {\n    int* x = nullptr;\n    \
        count == 1 ? cudaMalloc(&x, 8) : cudaFree(0);\n    printf(\"%d\", x[1]);\n}";
    project.write("a.cu", text).write("deep.cu", "int main() { volatile char all[1 << 30]; return all[0] = 0; }");
    project.run("-- a.cu").says(139, &["read or wrote device memory", "  a.cu:5\n", "x[1]", "cudaMemcpy"]);
    project.run("-- a.cu null").says(139, &["memory that is not its own", "  a.cu:5\n"]);
    project.run("-- deep.cu").says(139, &["in host code", "too large for the stack"]);
}
