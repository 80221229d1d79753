//! What the compiler's log does not say by itself.

use super::StandIn;

/// NVIDIA's libraries that hold only machine code: the start of their files' names, and what people call them.
pub(super) const GPU_LIBRARIES: [(&str, &str); 10] = [
    ("cublasLt", "cuBLASLt"),
    ("cublas", "cuBLAS"),
    ("cudnn", "cuDNN"),
    ("cufft", "cuFFT"),
    ("curand", "cuRAND's host API"),
    ("cusolver", "cuSOLVER"),
    ("cusparse", "cuSPARSE"),
    ("cutensor", "cuTENSOR"),
    ("nccl", "NCCL"),
    ("npp", "NPP"),
];

/// Functions and fields that books use and CUDA 13 removed, each with what to write instead.
const REMOVED: [(&str, &str); 7] = [
    ("cudaThreadSynchronize", "cudaDeviceSynchronize"),
    ("cudaThreadExit", "cudaDeviceReset"),
    ("clockRate", "cudaDeviceGetAttribute with cudaDevAttrClockRate"),
    ("memoryClockRate", "cudaDeviceGetAttribute with cudaDevAttrMemoryClockRate"),
    ("computeMode", "cudaDeviceGetAttribute with cudaDevAttrComputeMode"),
    ("kernelExecTimeoutEnabled", "cudaDeviceGetAttribute with cudaDevAttrKernelExecTimeout"),
    ("deviceOverlap", "asyncEngineCount"),
];
const OR_GO_BACK: &str = "or point CUDA_HOME at a CUDA 12 toolkit";

impl StandIn {
    /// What to tell someone who uses `file`, if that is a header or library that needs a GPU: `libcublas.so.13`.
    pub fn why_not(file: &str) -> Option<String> {
        let name = file.rsplit('/').next()?.trim_start_matches("lib");
        let (_, library) = GPU_LIBRARIES.iter().find(|(prefix, _)| name.starts_with(prefix))?;
        Some(format!(
            "{library} does not run on the emulator, because NVIDIA ships it as machine code. Leave its calls out, or \
             use a library that comes as source, such as Thrust, CUB or CUTLASS"
        ))
    }
}

/// Advice on one line of the log.
pub(super) fn on(line: &str) -> Option<String> {
    let is_missed = |name| {
        let errors = [format!("\"{name}\" is undefined"), format!("\"cudaDeviceProp\" has no member \"{name}\"")];
        errors.iter().any(|error| line.contains(error))
    };
    if let Some((name, instead)) = REMOVED.iter().find(|(name, _)| is_missed(name)) {
        return Some(format!("CUDA 13 removed {name}. Use {instead}, {OR_GO_BACK}"));
    }
    if line.contains("from \"int\" to \"cudaMemLocation\"") {
        return Some(format!(
            "CUDA 13 names a device as {{cudaMemLocationTypeDevice, device}}, and in cudaMemPrefetchAsync wants a 0 for \
             flags after it. Write that, {OR_GO_BACK}"
        ));
    }
    let missing = line.strip_suffix(": No such file or directory").and_then(|start| start.rsplit(' ').next());
    let undefined = line.split_once("undefined reference to `").map(|(_, name)| name);
    StandIn::why_not(missing.or(undefined)?.trim_start_matches("-l"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gpu_libraries_and_removed_names_are_explained() {
        for (line, library) in [
            ("a.cu:2:10: fatal error: cublas_v2.h: No such file or directory", Some("cuBLAS ")),
            ("/usr/bin/ld: cannot find -lnppig: No such file or directory", Some("NPP")),
            ("a.cu:(.text+0x1f): undefined reference to `cufftPlan1d'", Some("cuFFT")),
            ("a.cu(1): error: class \"cudaDeviceProp\" has no member \"clockRate\"", Some("CUDA 13 removed")),
            ("a.cu:2:10: fatal error: mine.h: No such file or directory", None),
            ("cublas.cu(3): error: expected a \";\"", None),
        ] {
            assert_eq!(on(line).map(|advice| advice.starts_with(library.unwrap())), library.map(|_| true));
        }
    }
}
