//! The functions that the driver and the device runtime give to kernels.

use super::Fallible;
use super::grid::{CHILD_LAUNCH_COST, check_shape};
use super::interpreter::Interpreter;
use super::locate::Addresses;
use crate::check::shadow::Kind;
use crate::isa::Type;
use crate::lanes::{Mask, Register, SCRATCH, lanes_of};
use crate::memory::address;
use crate::program::{Access, Place, Space};
use crate::{Finding, FindingKind, Kernel, Launch, MemoryKind};

/// `cudaStreamTailLaunch`.
const TAIL_STREAM: u64 = 3;
/// `cudaErrorInvalidConfiguration`.
const INVALID_CONFIGURATION: u64 = 9;
/// What a stream or an event made on the device is called. Children run one after another, so none needs more.
const ANY_HANDLE: u64 = 0x100;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Builtin {
    Printf,
    AssertFail,
    Malloc,
    Free,
    /// The first half of `kernel<<<...>>>(...)`: it returns a buffer for the arguments.
    PrepareLaunch,
    Launch,
    LastError {
        resets: bool,
    },
    CreateHandle,
    /// Orders or destroys streams and events.
    Succeed,
}

impl Builtin {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "vprintf" => Self::Printf,
            "__assertfail" => Self::AssertFail,
            "malloc" | "__nv_aligned_device_malloc_impl" => Self::Malloc,
            "free" => Self::Free,
            _ => match name.strip_prefix("__cudaCDP2")?.trim_end_matches("_ptsz") {
                "GetParameterBufferV2" => Self::PrepareLaunch,
                "LaunchDeviceV2" => Self::Launch,
                "GetLastError" => Self::LastError { resets: true },
                "PeekAtLastError" => Self::LastError { resets: false },
                "StreamCreateWithFlags" | "EventCreateWithFlags" => Self::CreateHandle,
                "StreamDestroy" | "StreamWaitEvent" | "EventRecord" | "EventDestroy" => Self::Succeed,
                _ => return None,
            },
        })
    }

    /// Whether the order in which blocks call it shows, in addresses or in the order of child grids.
    pub fn changes_the_device(self) -> bool {
        matches!(self, Self::Malloc | Self::Free | Self::PrepareLaunch | Self::Launch)
    }
}

/// A child launch whose arguments are being written.
pub(super) struct Prepared {
    kernel: Kernel,
    grid: [u32; 3],
    block: [u32; 3],
    dynamic_shared_bytes: usize,
}

/// A grid that a kernel launched. It runs when its parent has ended, which a parent cannot tell from running sooner.
pub(super) struct Child {
    pub kernel: Kernel,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared_bytes: usize,
    pub arguments: Vec<u8>,
    pub is_tail: bool,
    /// What to report if the budget ends here.
    pub endless: Box<Finding>,
}

impl Interpreter<'_> {
    pub(super) fn call_builtin(
        &mut self,
        builtin: Builtin,
        arguments: &[Place],
        result: Option<&Place>,
        mask: Mask,
    ) -> Fallible {
        if builtin.changes_the_device() {
            // The launch cannot be undone and run again to find out.
            self.worker.harvest.racing_loads.one_matters();
        }
        for lane in lanes_of(mask) {
            let mut words = Vec::new();
            for argument in arguments {
                self.read_argument(argument, lane, &mut words)?;
            }
            words.resize(words.len().max(8), 0);
            let value = self.run_builtin(builtin, lane, &words)?;
            match result {
                Some(&Place::Register(register)) => self.set_clean(&[register], 1 << lane, [value; 32]),
                Some(Place::Memory(bytes)) => {
                    let address = address::local(self.frame.locals[0]) + bytes.start as u64;
                    self.store_one(lane, address, if bytes.len() == 8 { Type::B64 } else { Type::B32 }, value)?;
                }
                None => {}
            }
        }
        Ok(())
    }

    /// Appends an argument to `words`: one for a number or a pointer, three for a `dim3`.
    fn read_argument(&mut self, argument: &Place, lane: usize, words: &mut Vec<u64>) -> Fallible {
        match argument {
            Place::Register(register) => words.push(self.frame.registers.get(*register)[lane]),
            Place::Memory(bytes) => {
                let ty = if bytes.len() == 8 { Type::B64 } else { Type::B32 };
                for offset in bytes.clone().step_by(ty.bytes()) {
                    words.push(self.load_one(lane, address::local(self.frame.locals[0]) + offset as u64, ty)?);
                }
            }
        }
        Ok(())
    }

    fn store_one(&mut self, lane: usize, address: u64, element: Type, value: u64) -> Fallible {
        let scratch = [Register { wide: true, ..SCRATCH[0] }];
        self.set_clean(&scratch, 1 << lane, [value; 32]);
        let addresses = Addresses::new(Space::Generic, [address; 32]);
        self.store(&Access::plain(Space::Generic, element, 1), &addresses, 1 << lane, &scratch, Kind::Write)
    }

    fn run_builtin(&mut self, builtin: Builtin, lane: usize, words: &[u64]) -> Fallible<u64> {
        let (thread, memory) = (self.thread(lane), self.grid.memory);
        let allocate = |bytes: u64| {
            memory.allocate(bytes as usize, MemoryKind::Device, None, self.grid.settings.memory).unwrap_or(0)
        };
        Ok(match builtin {
            Builtin::Printf => self.printf(lane, words[0], words[1])?,
            Builtin::AssertFail => {
                let condition = String::from_utf8_lossy(&self.read_string(lane, words[0], usize::MAX)?).into_owned();
                return Err(self.fault(
                    FindingKind::Assertion,
                    1 << lane,
                    format!("`{condition}` is false"),
                    "asserts it",
                ));
            }
            Builtin::Malloc => allocate(words[0]),
            Builtin::Free if words[0] == 0 => 0,
            Builtin::Free => self.free(lane, words[0]).map(|()| 0)?,
            Builtin::PrepareLaunch => {
                let kernel =
                    address::function_index(words[0]).and_then(|index| Kernel::at(&self.grid.kernel.program, index));
                let Some(kernel) = kernel else {
                    let message = format!("{:#x} is not the address of a kernel", words[0]);
                    return Err(self.fault(FindingKind::IllegalInstruction, 1 << lane, message, "launches it"));
                };
                let buffer = allocate(kernel.argument_bytes() as u64);
                let [grid, block] = [1, 4].map(|first| [0, 1, 2].map(|axis| words[first + axis] as u32));
                self.block
                    .prepared
                    .insert(buffer, Prepared { kernel, grid, block, dynamic_shared_bytes: words[7] as usize });
                buffer
            }
            Builtin::Launch => {
                let error = self.launch_child(lane, words[0], words[1])?;
                if error != 0 {
                    self.block.last_errors.insert(thread, error);
                }
                error
            }
            Builtin::LastError { resets: true } => self.block.last_errors.remove(&thread).unwrap_or(0),
            Builtin::LastError { resets: false } => self.block.last_errors.get(&thread).copied().unwrap_or(0),
            Builtin::CreateHandle => self.store_one(lane, words[0], Type::B64, ANY_HANDLE).map(|()| 0)?,
            Builtin::Succeed => 0,
        })
    }

    fn free(&mut self, lane: usize, address: u64) -> Fallible {
        self.worker.recent = Default::default();
        self.grid.memory.free(address).map_err(|_| {
            let message = format!("`free` was given {address:#x}, where no live allocation starts");
            self.fault(FindingKind::UseAfterFree, 1 << lane, message, "frees it")
        })
    }

    /// Returns the device runtime's error code.
    fn launch_child(&mut self, lane: usize, buffer: u64, stream: u64) -> Fallible<u64> {
        let Some(Prepared { kernel, grid, block, dynamic_shared_bytes }) = self.block.prepared.remove(&buffer) else {
            return Ok(INVALID_CONFIGURATION);
        };
        let mut arguments = vec![0; kernel.argument_bytes()];
        let was_read = self.grid.memory.read(buffer, &mut arguments).is_ok();
        self.free(lane, buffer)?;
        let launch = Launch { grid, block, dynamic_shared_bytes, arguments: &arguments, cooperative: false };
        if !was_read || check_shape(&kernel, &launch, None, self.grid.settings.card).is_err() {
            return Ok(INVALID_CONFIGURATION);
        }
        let (is_tail, endless) =
            (stream == TAIL_STREAM, self.grid.endless_loop(self.block.index, self.thread(lane), self.pc, false));
        if self.worker.harvest.children.len() as u64 >= self.grid.settings.budget / CHILD_LAUNCH_COST {
            return Err(endless);
        }
        self.worker.harvest.children.push(Child {
            kernel,
            grid,
            block,
            dynamic_shared_bytes,
            arguments,
            is_tail,
            endless,
        });
        Ok(0)
    }
}
