//! The relay, in front of the launcher's driver, which stands in for a GPU's.

use std::env;
use std::process::Command;

use cuda_emu::relay;
use cudarc::driver::{CudaContext, DevicePtr, LaunchConfig, PushKernelArg};
use cudarc::nvrtc::Ptx;

#[test]
fn it_learns_of_uploads_and_launches() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_cuda_emu"));
    let output = command.arg("--").arg(env::current_exe().unwrap()).arg("--ignored").output().unwrap();
    assert!(output.status.success() && String::from_utf8_lossy(&output.stdout).contains("1 passed"), "{output:?}");
}

#[test]
#[ignore = "the test above runs it under the launcher"]
fn under_the_launcher() {
    relay::install().unwrap();
    let context = CudaContext::new(0).unwrap();
    let stream = context.default_stream();
    let add = context.load_module(Ptx::from_src(include_str!("kernels.ptx"))).unwrap().load_function("add").unwrap();
    let [mut kept, mut filled, freed] = [(); 3].map(|()| stream.clone_htod(&[1_u32, 2, 3]).unwrap());
    stream.memset_zeros(&mut filled).unwrap();
    drop(freed);

    let shape = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (3, 1, 1), shared_mem_bytes: 16 };
    // SAFETY: the arguments match, and the emulator checks the accesses.
    let launch = || unsafe { stream.launch_builder(&add).arg(&mut kept).arg(&5_u32).launch(shape) }.map(drop);
    let (launched, launches) = relay::recording(|_| 2, launch);
    launched.unwrap();

    let address = kept.device_ptr(&stream).0;
    let uploads: Vec<_> = cuda_emu::uploads().iter().map(|upload| (upload.address, upload.bytes)).collect();
    assert_eq!(uploads, [(address, 12)]);
    let [launch] = &launches[..] else { panic!("{launches:?}") };
    assert_eq!((&*launch.kernel, launch.block, launch.dynamic_shared_bytes), ("add", [3, 1, 1], 16));
    assert_eq!(launch.arguments, [&address.to_le_bytes()[..], &5_u32.to_le_bytes()]);
    assert_eq!(stream.clone_dtoh(&kept).unwrap(), [6, 7, 8]);
}
