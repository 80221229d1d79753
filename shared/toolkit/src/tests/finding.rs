use super::*;

#[test]
fn cuda_home_comes_before_the_usual_places() {
    let mut machine = Machine::new();
    machine.add_toolkit("usr/local/cuda-13.1/lib64", "usr/local/cuda-13.1/include", 13);
    machine.add_toolkit("mine/lib", "mine/include", 12);
    assert_eq!(machine.found(Target::Emulator), "usr/local/cuda-13.1");
    machine.point("CUDA_HOME", "mine");
    assert_eq!(machine.found(Target::Emulator), "mine");
    assert_eq!(machine.toolkit(Target::Emulator).unwrap().version(), (12, 1));
    machine.point("CUDA_HOME", "missing");
    assert_eq!(machine.found(Target::Emulator), "usr/local/cuda-13.1");
}

#[test]
fn a_toolkit_that_does_not_suit_the_driver_or_the_gpu_is_passed_over() {
    let machine = Machine::new();
    machine.add_toolkit("usr/local/cuda/lib64", "usr/local/cuda/include", 13);
    machine.add_toolkit("usr/local/cuda-11.1/lib64", "usr/local/cuda-11.1/include", 11);
    machine.add_toolkit("opt/cuda/lib64", "opt/cuda/include", 12);
    assert_eq!(machine.found(Target::Emulator), "usr/local/cuda");
    assert_eq!(machine.found(OLD_DRIVER), "opt/cuda");
    assert_eq!(machine.found(Target::Gpu { compute_capability: (6, 1), driver_version: 13000 }), "opt/cuda");
}

#[test]
fn both_layouts_of_wheels_are_found() {
    let mut machine = Machine::new();
    let wheels = "venv/lib/python3.12/site-packages/nvidia";
    machine.add_toolkit(&format!("{wheels}/cu13/lib"), &format!("{wheels}/cu13/include"), 13);
    machine.add_toolkit(&format!("{wheels}/cuda_nvrtc/lib"), &format!("{wheels}/cuda_runtime/include"), 12);
    machine.point("VIRTUAL_ENV", "venv");
    assert_eq!(machine.found(Target::Emulator), format!("{wheels}/cu13"));
    assert_eq!(machine.found(OLD_DRIVER), wheels);
}

#[test]
fn python_is_asked_only_once_for_wheels_that_it_hides() {
    let machine = Machine::new();
    machine.add_python();
    machine.add_toolkit("hidden/site-packages/nvidia/cu13/lib", "hidden/site-packages/nvidia/cu13/include", 13);
    for _ in 0..2 {
        assert!(machine.found(Target::Emulator).ends_with("hidden/site-packages/nvidia/cu13"));
    }
    assert_eq!(machine.python_calls(""), 1);
}

#[test]
fn a_toolkit_without_all_headers_is_passed_over_but_lends_its_libraries() {
    let machine = Machine::new();
    machine.add_toolkit("usr/local/cuda/lib64", "usr/local/cuda/include", 13);
    machine.write("usr/local/cuda/lib64/libcublas.so.13", "");
    fs::remove_file(machine.path("usr/local/cuda/include/crt/mma.h")).unwrap();
    machine.add_toolkit("opt/cuda/lib", "opt/cuda/include", 12);
    assert_eq!(machine.found(Target::Emulator), "opt/cuda");

    let find = |target, name| machine.toolkit(target).unwrap().find_library(name);
    assert_eq!(find(Target::Emulator, "cublas"), Some(machine.path("usr/local/cuda/lib64/libcublas.so.13")));
    assert_eq!(find(Target::Emulator, "cublasLt"), None);
    assert_eq!(find(OLD_DRIVER, "cublas"), None);
}

#[test]
fn missing_and_broken_parts_are_not_the_sources_fault() {
    let machine = Machine::new();
    machine.add_toolkit("opt/cuda/lib", "opt/cuda/include", 13);
    let toolkit = machine.toolkit(Target::Emulator).unwrap();
    let source = crate::Source::new("empty.cu", "");

    let broken = toolkit.compile(&source).unwrap_err();
    assert!(!broken.is_bad_input() && broken.to_string().contains("does not load"), "{broken}");
    let no_nvcc = toolkit.build_host_library(&source).unwrap_err();
    assert!(matches!(&no_nvcc, crate::Error::NoNvcc(advice) if advice.contains("g++ is not installed")));
    assert!(toolkit.device_runtime().unwrap_err().to_string().contains("lacks libcudadevrt.a"));
}
