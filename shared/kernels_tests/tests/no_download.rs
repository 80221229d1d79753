//! This test has a process to itself, because it empties the environment that compilers are found by.

use std::os::unix::fs::PermissionsExt;
use std::{env, fs};

use cuda_kernels::{ErrorKind, Gpu, fill};

#[test]
fn a_compiler_is_fetched_only_when_the_caller_asks() {
    let home = tempfile::tempdir().unwrap();
    let (pip, asked) = (home.path().join("pip"), home.path().join("asked"));
    fs::write(&pip, format!("#!/bin/sh\n: > '{}'\nexit 1\n", asked.display())).unwrap();
    fs::set_permissions(&pip, fs::Permissions::from_mode(0o755)).unwrap();
    // SAFETY: no other thread of this process is running code that reads the environment.
    unsafe {
        env::vars_os().for_each(|(name, _)| env::remove_var(name));
        env::set_var("HOME", home.path());
        env::set_var("PATH", home.path());
    }

    cuda_emu::test(|| {
        let first_call = |gpu: Gpu| fill(1.0_f32).run(&gpu, &mut gpu.zeros([4])?);
        let unasked = first_call(Gpu::new(0)?);
        assert!(!asked.exists());
        // A toolkit in a system folder is still found, and then nothing needs fetching.
        if let Err(error) = unasked {
            assert_eq!(error.kind(), ErrorKind::NoCompiler, "{error}");
            assert_eq!(first_call(Gpu::new(0)?.fetching_compiler()).unwrap_err().kind(), ErrorKind::NoCompiler);
            assert!(asked.exists());
        }
        Ok(())
    });
}
