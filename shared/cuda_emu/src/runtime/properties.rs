//! `cudaDeviceProp`, which is the driver's attributes in one struct.

use crate::DEVICE_NAME;
use crate::driver::{Out, Result, ask, card, device, multiprocessors};

/// Fields that follow each other, as the numbers of the attributes that they hold.
enum Fields {
    Int(&'static [u32]),
    Size(&'static [u32]),
    /// `int` fields that CUDA 13 dropped.
    Before13(&'static [u32]),
}
use Fields::{Before13, Int, Size};

/// All that follows `totalGlobalMem`. Each comment names the first field of its line. Attribute 0 reads as 0.
const FIELDS: &[Fields] = &[
    Size(&[8]),                                                        // sharedMemPerBlock
    Int(&[12, 10]),                                                    // regsPerBlock
    Size(&[11]),                                                       // memPitch
    Int(&[1, 2, 3, 4, 5, 6, 7]),                                       // maxThreadsPerBlock
    Before13(&[13]),                                                   // clockRate
    Size(&[9]),                                                        // totalConstMem
    Int(&[75, 76]),                                                    // major
    Size(&[14, 51]),                                                   // textureAlignment
    Before13(&[15]),                                                   // deviceOverlap
    Int(&[16]),                                                        // multiProcessorCount
    Before13(&[17]),                                                   // kernelExecTimeoutEnabled
    Int(&[18, 19]),                                                    // integrated
    Before13(&[20, 0]),                                                // computeMode, and one more limit of textures
    Int(&[0; 39]),                                                     // maxTexture1D
    Size(&[30]),                                                       // surfaceAlignment
    Int(&[31, 32, 33, 34, 50, 35, 40, 41]),                            // concurrentKernels
    Before13(&[36]),                                                   // memoryClockRate
    Int(&[37, 38, 108, 39, 78, 79, 80]),                               // memoryBusWidth
    Size(&[81]),                                                       // sharedMemPerMultiprocessor
    Int(&[82, 83, 84, 85, 86]),                                        // regsPerMultiprocessor
    Before13(&[87]),                                                   // singleToDoublePrecisionPerfRatio
    Int(&[88, 89, 90, 91, 95]),                                        // pageableMemoryAccess
    Before13(&[96]),                                                   // cooperativeMultiDeviceLaunch
    Size(&[97]),                                                       // sharedMemPerBlockOptin
    Int(&[100, 101, 106, 109]),                                        // pageableMemoryAccessUsesHostPageTables
    Size(&[111]),                                                      // reservedSharedMemPerBlock
    Int(&[99, 112, 113, 114, 115, 116, 117, 118, 119, 121, 125, 120]), // hostRegisterSupported
    Int(&[129, 130, 131, 133, 134, 139, 140, 143]),                    // unifiedFunctionPointers
    Int(&[0; 56]),                                                     // reserved
];

/// The struct's `N` bytes.
fn properties<const N: usize>(device: i32, is_before_13: bool) -> Result<[u8; N]> {
    let mut bytes = DEVICE_NAME.as_bytes().to_vec();
    bytes.resize(256, 0);
    bytes.extend(ask(|uuid| device::cuDeviceGetUuid_v2(uuid, device))?);
    bytes.extend([0; 16]); // The LUID and its mask, which only Windows has.
    bytes.extend(ask(|total| device::cuDeviceTotalMem_v2(total, device))?.to_le_bytes());
    let (card, multiprocessors) = (card()?, multiprocessors()?);
    for fields in FIELDS {
        let (attributes, width) = match *fields {
            Before13(_) if !is_before_13 => continue,
            Int(attributes) | Before13(attributes) => (attributes, 4),
            Size(attributes) => (attributes, 8),
        };
        bytes.resize(bytes.len().next_multiple_of(width), 0);
        for &attribute in attributes {
            bytes.extend(&i64::from(device::value_of(attribute, card, multiprocessors)).to_le_bytes()[..width]);
        }
    }
    Ok(std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0)))
}

runtime_functions!(
    fn cudaGetDeviceProperties(place: Out<[u8; 1008]>, device: i32) -> Result {
        place.set(properties(device, false)?)
    }

    fn cudaGetDeviceProperties_v2_12(place: Out<[u8; 1032]>, device: i32) -> Result {
        place.set(properties(device, true)?)
    }

    /// Only programs that look functions up by name get here, and they may have CUDA 11's shorter struct.
    fn cudaGetDeviceProperties_12(_place: usize, _device: i32) -> Result {
        Err(crate::driver::Status::NOT_SUPPORTED.because("in CUDA 12, call cudaGetDeviceProperties_v2"))
    }
);
