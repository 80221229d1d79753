use super::*;
use crate::{Error, environment::entries, nvcc::Nvcc};

const CACHE: &str = "home/.cache/cuda-kernels";

fn machine_with_pip() -> Machine {
    let machine = Machine::new();
    machine.add_python();
    machine
}

#[test]
fn the_first_run_fetches_and_later_ones_do_not_start_python() {
    let machine = machine_with_pip();
    assert_eq!(machine.found(Target::Emulator), format!("{CACHE}/cuda-13.0.88/nvidia/cu13"));
    assert_eq!(machine.python_calls("nvidia-cuda-nvrtc==13.0.88"), 1);
    let calls = machine.python_calls("");
    machine.toolkit(Target::Emulator).unwrap();
    assert_eq!(machine.python_calls(""), calls);

    assert_eq!(machine.found(OLD_DRIVER), format!("{CACHE}/cuda-12.9.86/nvidia"));
}

#[test]
fn variables_move_the_cache() {
    let mut machine = machine_with_pip();
    machine.point("XDG_CACHE_HOME", "xdg");
    assert!(machine.found(Target::Emulator).starts_with("xdg/cuda-kernels/cuda-13"));
    machine.point("CUDA_KERNELS_CACHE", "mine");
    assert!(machine.found(Target::Emulator).starts_with("mine/cuda-13"));
}

#[test]
fn runs_that_start_together_fetch_once() {
    let machine = machine_with_pip();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| machine.toolkit(Target::Emulator).unwrap());
        }
    });
    assert_eq!(machine.python_calls("pip install"), 1);
}

#[test]
fn an_interrupted_fetch_is_never_used_and_is_cleared_away() {
    let machine = machine_with_pip();
    machine.write(&format!("{CACHE}/staging-killed/unpacked/half"), "");
    machine.write("interrupt", "");
    assert!(machine.refusal().contains("SIGKILL"));
    assert_eq!(entries(&machine.path(CACHE), ""), [machine.path(CACHE).join("fetch.lock")]);

    fs::remove_file(machine.path("interrupt")).unwrap();
    machine.toolkit(Target::Emulator).unwrap();
}

#[test]
fn a_fetched_toolkit_that_lost_a_file_is_fetched_again() {
    let machine = machine_with_pip();
    let library = machine.toolkit(Target::Emulator).unwrap().root().join("lib/libnvrtc.so.13");
    fs::remove_file(&library).unwrap();
    machine.toolkit(Target::Emulator).unwrap();
    assert!(library.exists());
}

#[test]
fn fetching_can_be_turned_off() {
    let mut machine = machine_with_pip();
    machine.env.variables.insert("CUDA_KERNELS_OFFLINE".into(), "1".into());
    let message = machine.refusal();
    assert!(message.contains("CUDA_KERNELS_OFFLINE forbids") && message.contains("pip install nvidia-"), "{message}");
    assert_eq!(machine.python_calls("pip"), 0);

    machine.env.variables.insert("CUDA_KERNELS_OFFLINE".into(), "0".into());
    machine.toolkit(Target::Emulator).unwrap();
}

#[test]
fn no_pip_says_how_to_get_it() {
    assert!(Machine::new().refusal().contains("apt install python3-pip"));
    let machine = machine_with_pip();
    machine.write("no_pip", "");
    assert!(machine.refusal().contains("apt install python3-pip"));
}

#[test]
fn uv_fetches_where_there_is_no_pip() {
    let machine = machine_with_pip();
    fs::rename(machine.path("bin/python3"), machine.path("bin/uv")).unwrap();
    assert_eq!(machine.found(Target::Emulator), format!("{CACHE}/cuda-13.0.88/nvidia/cu13"));
    assert_eq!(machine.python_calls("pip install --no-deps"), 1);
}

#[test]
fn no_network_is_found_by_one_impatient_request() {
    let machine = machine_with_pip();
    machine.write("no_network", "");
    let message = machine.refusal();
    assert!(message.contains("failure in name resolution") && message.contains("Check the network"), "{message}");
    assert_eq!((machine.python_calls("--retries=1 --timeout=8"), machine.python_calls("pip install")), (1, 0));
}

#[test]
fn a_cache_that_cannot_be_written_is_named() {
    let machine = machine_with_pip();
    machine.write("home/.cache", "a file where the folder should be");
    let message = machine.refusal();
    assert!(message.contains(CACHE) && message.contains("Set CUDA_KERNELS_CACHE"), "{message}");
}

#[test]
fn nvcc_is_fetched_only_when_it_is_needed_and_allowed() {
    let mut machine = machine_with_pip();
    machine.toolkit(Target::Emulator).unwrap();
    let nvcc = |machine: &Machine, target, may_fetch| Nvcc::find_or_fetch(&machine.env, target, may_fetch);
    let refusal = |machine: &Machine, target, may_fetch| match nvcc(machine, target, may_fetch) {
        Err(Error::NoNvcc(message)) => message,
        other => panic!("{other:?}"),
    };
    assert!(refusal(&machine, Target::Emulator, true).contains("g++ is not installed"));
    machine.point("NVCC_CCBIN", "bin/c++");
    assert!(refusal(&machine, Target::Emulator, false).contains("nvidia-cuda-nvcc==13.0.88"));
    assert!(refusal(&machine, OLD_DRIVER, true).contains("Install a CUDA 12 toolkit"));
    machine.write("no_network", "");
    assert!(refusal(&machine, Target::Emulator, true).contains("Check the network"));
    assert_eq!(machine.python_calls("nvidia-cuda-nvcc"), 0);

    // One whose parts are elsewhere serves a GPU, but not the emulator.
    fs::remove_file(machine.path("no_network")).unwrap();
    machine.add_nvcc("opt/cuda", 12);
    assert_eq!(nvcc(&machine, Target::Emulator, true).unwrap().root, machine.path("opt/cuda"));
    fs::remove_dir_all(machine.path("opt/cuda/nvvm")).unwrap();
    assert_eq!(nvcc(&machine, OLD_DRIVER, true).unwrap().root, machine.path("opt/cuda"));
    for may_fetch in [true, true, false] {
        let root = nvcc(&machine, Target::Emulator, may_fetch).unwrap().root;
        assert_eq!(root, machine.path(CACHE).join("nvcc-13.0.88/nvidia/cu13"));
    }
    assert_eq!(machine.python_calls("nvidia-cuda-nvcc"), 1);
}
