use super::*;
use crate::{Image, Source, environment::entries};

const KERNEL: &str = r#"extern "C" __global__ void fill(int* x) { int unused; *x = VALUE; }"#;

/// The real compiler, with the made-up machine's cache.
fn real_toolkit(machine: &Machine) -> Toolkit {
    Toolkit { env: machine.env.clone(), ..Toolkit::for_target(Target::Emulator).unwrap() }
}

fn stores(toolkit: &Toolkit, source: &Source, value: u32) -> bool {
    matches!(toolkit.compile(source).unwrap().image, Image::Ptx(ptx) if ptx.contains(&format!(", {value};")))
}

fn cached_files(machine: &Machine) -> Vec<PathBuf> {
    entries(&machine.path("home/.cache/cuda-kernels/kernels"), "")
}

#[test]
fn a_hit_keeps_the_warnings_and_needs_no_compiler() {
    let machine = Machine::new();
    let mut toolkit = real_toolkit(&machine);
    let source = Source::new("fill.cu", KERNEL).flag("-DVALUE=4001");
    // A compiler that cannot be loaded, so only the cache can answer.
    machine.write("libnvrtc.so", "");
    let compiled = toolkit.compile(&source).unwrap();
    assert!(compiled.log.contains("\"unused\" was declared but never referenced"));
    toolkit.install.nvrtc = machine.path("libnvrtc.so");
    assert!(toolkit.compile(&source).is_err(), "another compiler's entry was used");

    toolkit.cache_entry(&toolkit.env.cache_folder().unwrap().join("kernels"), &source).store(&compiled);
    assert_eq!(toolkit.compile(&source).unwrap(), compiled);
}

#[test]
fn any_change_is_a_miss() {
    let machine = Machine::new();
    let toolkit = real_toolkit(&machine);
    let source = |name| Source::new(name, format!("#include \"value.h\"\n{KERNEL}"));
    for value in [4001, 4002] {
        assert!(stores(&toolkit, &source("a.cu").header("value.h", format!("#define VALUE {value}")), value));
        assert!(stores(&toolkit, &source("a.cu").header("value.h", "").flag(format!("-DVALUE={value}")), value));
        assert!(stores(&toolkit, &Source::new("a.cu", KERNEL.replace("VALUE", &value.to_string())), value));
    }
    let renamed = source("b.cu").header("value.h", "#define VALUE 4001");
    assert!(toolkit.compile(&renamed).unwrap().log.contains("b.cu"));
    let on_gpu = Toolkit { target: Target::Gpu { compute_capability: (8, 0), driver_version: 13000 }, ..toolkit };
    assert!(matches!(on_gpu.compile(&renamed).unwrap().image, Image::Cubin(_)));
}

#[test]
fn editing_an_included_file_is_a_miss() {
    let machine = Machine::new();
    let toolkit = real_toolkit(&machine);
    machine.write("work/parts/outer.h", "#pragma once\n#include \"outer.h\"\n  #  include \"../value.h\"");
    let folder_flag = format!("-I{}", machine.path("work").display());
    for (include, flag, mark) in [
        ("#include \"parts/outer.h\"", "-DX", "\u{feff}"),
        ("#define NAME \"value.h\"\n#include NAME", "-DX", ""),
        ("#include <value.h>", &folder_flag, ""),
    ] {
        machine.write("work/fill.cu", &format!("{include}\n{KERNEL}"));
        for value in [4001, 4002] {
            machine.write("work/value.h", &format!("{mark}#define VALUE {value}\r\n"));
            let source = Source::from_file(machine.path("work/fill.cu")).unwrap().flag(flag);
            assert!(stores(&toolkit, &source, value), "{include}");
        }
    }
    assert_eq!(cached_files(&machine).len(), 2, "only the plain includes can be cached");
}

#[test]
fn an_error_in_an_included_file_names_that_file_and_line() {
    let machine = Machine::new();
    machine.write("fill.cu", "#include \"value.h\"");
    machine.write("value.h", "\nint x = oops;");
    let error = real_toolkit(&machine).compile(&Source::from_file(machine.path("fill.cu")).unwrap()).unwrap_err();
    assert!(error.to_string().contains("/value.h(2): error"), "{error}");
}

#[test]
fn a_file_beside_the_source_replaces_a_header_in_memory() {
    let machine = Machine::new();
    let toolkit = real_toolkit(&machine);
    machine.write("fill.cu", &format!("#include \"value.h\"\n{KERNEL}"));
    let source = Source::from_file(machine.path("fill.cu")).unwrap().header("value.h", "#define VALUE 4001");
    assert!(stores(&toolkit, &source, 4001));
    machine.write("value.h", "#define VALUE 4002");
    assert!(stores(&toolkit, &source, 4002));
}

#[test]
fn a_damaged_entry_is_replaced() {
    let machine = Machine::new();
    let toolkit = real_toolkit(&machine);
    let source = Source::new("fill.cu", KERNEL).flag("-DVALUE=4001");
    let compiled = toolkit.compile(&source).unwrap();
    let [file] = cached_files(&machine).try_into().unwrap();
    let good = fs::read(&file).unwrap();
    let mut flipped = good.clone();
    *flipped.last_mut().unwrap() ^= 1;
    for damaged in [&[][..], &good[..good.len() / 2], &flipped] {
        fs::write(&file, damaged).unwrap();
        assert_eq!(toolkit.compile(&source).unwrap(), compiled);
        assert_eq!(fs::read(&file).unwrap(), good);
    }
}

#[test]
fn a_cache_that_cannot_be_written_is_done_without() {
    let machine = Machine::new();
    machine.write("home/.cache", "a file where the folder should be");
    assert!(stores(&real_toolkit(&machine), &Source::new("fill.cu", KERNEL).flag("-DVALUE=4001"), 4001));
}

#[test]
fn a_swapped_file_is_known_by_its_text_and_stays_out_of_the_cache() {
    let mut machine = Machine::new();
    machine.write("old.h", "#define VALUE 4101\r\n");
    machine.write("new.h", "#define VALUE 4102\n");
    let both = std::env::join_paths([machine.path("old.h"), machine.path("new.h")]).unwrap();
    machine.env.variables.insert("CUDA_KERNELS_SWAP".into(), both);
    let including =
        |header| Source::new("fill.cu", format!("#include \"value.h\"\n{KERNEL}")).header("value.h", header);

    assert!(stores(&real_toolkit(&machine), &including("#define VALUE 4101\n"), 4102));
    assert!(cached_files(&machine).is_empty());
    assert!(stores(&real_toolkit(&machine), &including("#define VALUE 4103\n"), 4103));

    machine.point("CUDA_KERNELS_SWAP", "old.h");
    let error = real_toolkit(&machine).compile(&including("")).unwrap_err();
    assert!(error.is_bad_input() && error.to_string().contains("ORIGINAL:EDITED"), "{error}");
}

#[test]
fn each_compilation_is_kept_even_on_a_hit() {
    let mut machine = Machine::new();
    let source = |value| Source::new("some/fill.cu", KERNEL).flag(format!("-DVALUE={value}"));
    real_toolkit(&machine).compile(&source(4201)).unwrap();
    machine.point("CUDA_KERNELS_KEEP", "kept");
    for value in [4201, 4202, 4202] {
        real_toolkit(&machine).compile(&source(value)).unwrap();
    }
    let folders = entries(&machine.path("kept"), "fill.cu-");
    assert_eq!(folders.len(), 2);
    for folder in folders {
        let [text, flags, ptx] =
            ["fill.cu", "flags.txt", "compiled.ptx"].map(|name| fs::read_to_string(folder.join(name)).unwrap());
        assert!(text == KERNEL && ptx.contains(&flags.replace("-DVALUE=", ", ")));
    }
}
