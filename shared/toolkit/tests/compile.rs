//! The real compilers, on sources as people really write and save them.

use toolkit::{Error, Image, Source, Target, Toolkit};

const KERNEL: &str = "// caf?\nextern \"C\" __global__ void fill(int* x) {\n    *x = \\\n 4001;\n}\n";
const H100: Target = Target::Gpu { compute_capability: (9, 0), driver_version: 13000 };

fn compile(target: Target, source: Source) -> toolkit::Result<Image> {
    Ok(Toolkit::for_target(target)?.compile(&source)?.image)
}

fn ptx(target: Target, source: Source) -> String {
    match compile(target, source) {
        Ok(Image::Ptx(text)) => text,
        Ok(Image::Cubin(_)) => panic!("expected PTX"),
        Err(error) => panic!("{error}"),
    }
}

#[test]
fn the_emulator_gets_ptx_with_lines_and_a_gpu_gets_a_cubin() {
    let text = ptx(Target::Emulator, Source::new("fill.cu", KERNEL));
    assert!(text.contains(".target sm_80") && text.contains(".loc") && text.contains("fill.cu\""), "{text}");
    assert!(!text.contains('\0'));
    let image = compile(H100, Source::new("fill.cu", KERNEL)).unwrap();
    assert!(matches!(image, Image::Cubin(bytes) if bytes.starts_with(b"\x7fELF")));
}

#[test]
fn a_gpu_from_the_future_gets_ptx() {
    let future = Target::Gpu { compute_capability: (30, 0), driver_version: 20000 };
    assert!(ptx(future, Source::new("fill.cu", KERNEL)).contains(".entry fill"));
}

#[test]
fn hopper_instructions_need_asking_for() {
    let source = Source::new("fence.cu", r#"__global__ void fence() { asm volatile("wgmma.fence.sync.aligned;"); }"#);
    assert!(compile(H100, source.clone()).unwrap_err().is_bad_input());
    compile(H100, source.clone().arch_specific()).unwrap();
    assert!(matches!(compile(Target::Emulator, source.arch_specific()), Err(Error::Unsupported(_))));
}

#[test]
fn every_way_of_saving_text_gives_the_same_code() {
    let plain = ptx(Target::Emulator, Source::new("fill.cu", KERNEL));
    let windows = format!("\u{feff}{}", KERNEL.replace('\n', "\r\n"));
    let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1 = KERNEL.bytes().map(|byte| if byte == b'?' { 0xe9 } else { byte }).collect();
    for bytes in [windows.into_bytes(), utf16, latin1, KERNEL.replace('\n', "\r").into_bytes()] {
        assert_eq!(ptx(Target::Emulator, Source::new("fill.cu", bytes)), plain);
    }
}

#[test]
fn awkward_file_names_compile() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["my kernel.cu", "-o $(x) 'é'.cu", "a\"b\\.cu", "kernel"] {
        let path = folder.path().join(name);
        std::fs::write(&path, KERNEL).unwrap();
        for target in [Target::Emulator, H100] {
            compile(target, Source::from_file(&path).unwrap()).unwrap_or_else(|error| panic!("{error}"));
        }
    }
}

#[test]
fn bad_sources_are_the_users_fault_and_say_why() {
    let message = |source: toolkit::Result<Source>| {
        let error = source.and_then(|source| compile(Target::Emulator, source)).unwrap_err();
        assert!(error.is_bad_input(), "{error}");
        error.to_string()
    };
    let typo = message(Ok(Source::new("typo.cu", "\n__global__ void k() { oops = 1; }")));
    assert!(typo.contains("typo.cu(2): error: identifier \"oops\" is undefined"), "{typo}");
    assert!(message(Ok(Source::new("nul.cu", "\n\n// \0\n"))).contains("line 3 holds a NUL"));
    assert!(message(Ok(Source::new("fill.cu", KERNEL).flag("--no-such-flag"))).contains("--no-such-flag"));
    assert!(message(Source::from_file("missing.cu")).contains("missing.cu: No such file"));
    assert!(message(Source::from_file("src")).contains("Is a directory"));
}

#[test]
fn ptx_passes_through() {
    assert_eq!(ptx(H100, Source::new("hand.ptx", "\u{feff}.version 8.0\r\n")), ".version 8.0\n");
}

#[test]
fn cudas_headers_and_the_usual_c_ones_are_there() {
    let text = r#"
        #include <cassert>
        #include <cfloat>
        #include <climits>
        #include <cmath>
        #include <stdint.h>
        #include <stdio.h>
        #include <cuda_runtime.h>
        #include <cuda_bf16.h>
        #include <mma.h>
        extern "C" __global__ void k(float* x, uint32_t n, int64_t m) {
            assert(n < INT_MAX);
            printf("%f", fmaxf(-INFINITY, FLT_MAX * x[m]));
        }"#;
    assert!(ptx(Target::Emulator, Source::new("habit.cu", text)).contains("vprintf"));
}

#[test]
fn what_nvcc_knows_needs_no_include() {
    let text = r#"
        constexpr float LEAST = -INFINITY, NOTHING = NAN;
        static_assert(offsetof(float4, z) == 8);
        template <uint32_t N> __device__ uint8_t low(::int64_t x) { return static_cast<uint16_t>(x) % N; }
        extern "C" __global__ void k(float* x, uint n, std::size_t m) {
            x[0] = n < INT_MAX && x != NULL ? LEAST : NOTHING;
            x[1] = std::exp(x[m]) * M_SQRT1_2f + std::fabs(x[2]) * M_PI + low<7>(m) + HUGE_VALF;
            x[2] = std::isnan(x[3]) ? FLT_MAX : std::numeric_limits<float>::lowest();
        }"#;
    let compiled = Toolkit::for_target(Target::Emulator).unwrap().compile(&Source::new("bare.cu", text)).unwrap();
    assert!(matches!(compiled.image, Image::Ptx(ptx) if ptx.contains("0fFF800000") && ptx.contains("0f7F7FFFFF")));
    assert_eq!(compiled.log, "");
}

#[test]
fn a_source_keeps_its_own_definitions_and_its_own_errors() {
    let toolkit = Toolkit::for_target(Target::Emulator).unwrap();
    let kernel = "__global__ void k(float* x, uint64_t n, uint32_t m) { x[n] = m < INT_MAX ? INFINITY : FLT_MAX; }";
    for own in [
        "typedef unsigned long uint64_t; constexpr float FLT_MAX = 3e38f;",
        "#define INFINITY 1e30f",
        "__device__ uint32_t early = INT_MAX;\n#include <cstdint>\n#include <climits>\n#include <cmath>",
        "__device__ float early = FLT_MAX;\n#include <cfloat>\n__device__ double late = DBL_MAX;",
    ] {
        let compiled = toolkit.compile(&Source::new("own.cu", format!("{own}\n{kernel}")));
        assert_eq!(compiled.unwrap_or_else(|error| panic!("{error}")).log, "", "{own}");
    }
    let error = toolkit.compile(&Source::new("own.cu", format!("{kernel}\nint y = oops;"))).unwrap_err().to_string();
    assert!(error.contains("own.cu(2): error: identifier \"oops\"") && !error.contains("INFINITY"), "{error}");
}

#[test]
fn a_header_beside_the_source_wins_however_it_is_included() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("main.cu");
    for value in [4001, 4002] {
        std::fs::write(folder.path().join("inner.h"), format!("#pragma once\nconstexpr int VALUE = {value};")).unwrap();
        for includes in [
            "#include \"outer.h\"",
            "#include <inner.h>",
            "#include \"inner.h\"\n#include \"outer.h\"",
            "#define NAME \"outer.h\"\n#include NAME",
            "#define NAME <inner.h>\n#include NAME\n#include \"outer.h\"",
        ] {
            std::fs::write(&path, format!("{includes}\n__global__ void k(int* x) {{ *x = VALUE; }}")).unwrap();
            let source = Source::from_file(&path).unwrap().header("outer.h", "#include \"inner.h\"");
            let text = ptx(Target::Emulator, source.header("inner.h", "#error the built-in header was read"));
            assert!(text.contains(&format!(" {value};")), "{includes}: {text}");
        }
    }
}

#[test]
fn a_kernel_that_launches_kernels_becomes_ptx_to_link() {
    let text = "__global__ void child() {}\n__global__ void parent() { child<<<1, 1>>>(); }";
    assert!(ptx(H100, Source::new("nested.cu", text).relocatable()).contains(".extern .func"));
    assert!(Toolkit::for_target(H100).unwrap().device_runtime().unwrap().is_file());
}

#[test]
fn nvcc_builds_and_caches_a_library() {
    let text = r#"
        #include <thrust/reduce.h>
        #include "start.h"
        extern "C" int total(const int* values, int count) { return thrust::reduce(values, values + count, START); }"#;
    let toolkit = Toolkit::for_target(H100).unwrap();
    let source = Source::new("total $(x).cu", text).header("start.h", "#define START 100");
    let path = toolkit.build_host_library(&source).unwrap();
    let modified = path.metadata().unwrap().modified().unwrap();
    assert_eq!(toolkit.build_host_library(&source).unwrap().metadata().unwrap().modified().unwrap(), modified);

    // SAFETY: the library was built from the text above, and the function has that type.
    let total = unsafe {
        let library = libloading::Library::new(&path).unwrap();
        library.get::<unsafe extern "C" fn(*const i32, i32) -> i32>("total").unwrap()([1, 2, 3].as_ptr(), 3)
    };
    assert_eq!(total, 106);

    let error = toolkit.build_host_library(&Source::new("typo.cu", "int x = oops;")).unwrap_err();
    assert!(error.is_bad_input() && error.to_string().contains("typo.cu(1)"), "{error}");
}

#[test]
fn a_library_for_the_emulator_holds_ptx_that_names_the_users_files() {
    let folder = tempfile::Builder::new().prefix("it's $mine").tempdir().unwrap();
    let (source, header) = (folder.path().join("solve.cu"), folder.path().join("fill.cuh"));
    std::fs::write(&header, "\u{feff}__global__ void fill(int* x) {\r\n*x = 7; }").unwrap();
    let text = "#include \"fill.cuh\"\n__global__ void own(int* x) { *x = 8; }\n\
        extern \"C\" void solve(int* x) { fill<<<1, 1>>>(x); }";
    std::fs::write(&source, text).unwrap();
    let toolkit = Toolkit::for_target(Target::Emulator).unwrap();
    let library = toolkit.build_host_library(&Source::from_file(&source).unwrap()).unwrap();
    let bytes = String::from_utf8_lossy(&std::fs::read(library).unwrap()).into_owned();
    for part in [".target sm_80", "libcudart.so.13", &format!("{source:?}"), &format!("{header:?}"), " 2 1\n"] {
        assert!(bytes.contains(part), "{part}");
    }
}
