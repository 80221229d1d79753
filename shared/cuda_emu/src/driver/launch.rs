//! Kernel launches: refusing what a GPU refuses, packing the arguments, and running them.

use std::fmt;
use std::sync::Arc;

use emulator::{FindingKind, KernelInfo};

use super::actor::Lane;
use super::function::Function;
use super::manner::{Config, Manner};
use super::occupancy::Needs;
use super::pointer::check_host_range;
use super::queue::{Job, Work};
use super::{Driver, Handle, In, Result, Status, cluster, driver, limits, multiprocessors};
use crate::launcher::journal;
use crate::{LaunchRecord, Progress, monitor};

/// An array of pointers: to each argument, or in `extra` to keys and their values.
pub(crate) type Pointers = In<In<u8>>;

#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared: u32,
}

/// A `CUDA_KERNEL_NODE_PARAMS` as it was before CUDA 12.0, and a `cudaKernelNodeParams`.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct KernelParameters {
    pub function: Handle,
    pub shape: Shape,
    pub arguments: Pointers,
    pub extra: Pointers,
}

#[derive(Clone)]
pub(crate) struct KernelLaunch {
    function: Handle,
    kernel: emulator::Kernel,
    shape: Shape,
    arguments: Arc<[u8]>,
    /// The address of each argument, for a program that asks a node for them.
    addresses: Arc<[usize]>,
    pub manner: Manner,
    /// From its manner, or else from its kernel.
    cluster: Option<[u32; 3]>,
}

impl KernelLaunch {
    pub fn new(driver: &Driver, parameters: KernelParameters, manner: Manner) -> Result<Self> {
        let KernelParameters { function, shape, arguments, extra } = parameters;
        let its = driver.functions.find(function)?;
        let cluster = check(its, shape, manner)?;
        let (kernel, arguments) = (its.kernel.clone(), Arc::<[u8]>::from(pack(its.kernel.info(), arguments, extra)?));
        let addresses =
            kernel.info().parameters.iter().map(|bytes| arguments.as_ptr() as usize + bytes.start).collect();
        Ok(Self { function, kernel, shape, arguments, addresses, manner, cluster })
    }

    /// `add<<<(4, 1, 1), (256, 1, 1), 0>>>`.
    pub fn describe(&self) -> String {
        let Shape { grid: [gx, gy, gz], block: [bx, by, bz], dynamic_shared } = self.shape;
        format!("{}<<<({gx}, {gy}, {gz}), ({bx}, {by}, {bz}), {dynamic_shared}>>>", Demangled(&self.kernel.info().name))
    }

    /// Gives it other attributes, if it then fits on the device.
    pub fn in_manner(self, driver: &Driver, manner: Manner) -> Result<Self> {
        check(driver.functions.find(self.function)?, self.shape, manner).map(|cluster| Self { manner, cluster, ..self })
    }

    pub fn parameters(&self) -> KernelParameters {
        // SAFETY: it only goes to the caller.
        let arguments = unsafe { In::for_caller(self.addresses.as_ptr().cast()) };
        KernelParameters { function: self.function, shape: self.shape, arguments, extra: In::NULL }
    }
}

/// Demangles a name only if it is shown, since that takes as long as a small launch.
struct Demangled<'a>(&'a str);

impl fmt::Display for Demangled<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&emulator::demangle(self.0))
    }
}

pub(super) fn size_text([x, y, z]: [u32; 3]) -> String {
    format!("{x}x{y}x{z}")
}

/// Returns the shape of its clusters. With no ptxas, registers are left to the emulator, which refuses only what is sure
/// not to fit.
fn check(function: &Function, shape: Shape, manner: Manner) -> Result<Option<[u32; 3]>> {
    let Shape { grid, block, dynamic_shared } = shape;
    let KernelInfo { name, required_block, .. } = function.kernel.info();
    let name = Demangled(name);
    for (what, size, limit) in [("grid", grid, limits::GRID), ("block", block, limits::BLOCK)] {
        require!(!size.contains(&0), INVALID_VALUE, "`{name}` has an empty {what} of {}", size_text(size));
        let fits = size.into_iter().zip(limit).all(|(size, limit)| size <= limit);
        require!(
            fits,
            INVALID_VALUE,
            "`{name}` has a {what} of {}, beyond the limit of {}",
            size_text(size),
            size_text(limit)
        );
    }
    let (threads, most) = (block.into_iter().product::<u32>(), function.declared_max_threads());
    require!(threads <= most, INVALID_VALUE, "`{name}` has a block of {threads} threads, beyond its limit of {most}");
    let required = required_block.unwrap_or(block);
    require!(
        block == required,
        INVALID_VALUE,
        "`{name}` requires a block of {}, not {}",
        size_text(required),
        size_text(block)
    );

    let most = function.max_dynamic_shared;
    require!(
        dynamic_shared as usize <= most,
        INVALID_VALUE,
        "`{name}` asks for {dynamic_shared} bytes of dynamic shared memory, beyond its limit of {most}; the function \
         attribute MAX_DYNAMIC_SHARED_SIZE_BYTES raises that"
    );
    // Up to 256 threads can each have all the 255 registers that there are names for.
    if let Some(registers) = (threads > 256).then(|| function.counted_registers()).flatten() {
        let most = function.max_threads();
        require!(
            threads <= most,
            LAUNCH_OUT_OF_RESOURCES,
            "`{name}` takes {registers} registers for each of {threads} threads, and a block has enough for {most}; \
             launch fewer threads, or give the kernel `__launch_bounds__`"
        );
    }
    if manner.cooperative {
        let blocks = grid.map(u64::from).into_iter().product::<u64>();
        let most = Needs::of(function).blocks_per_sm(threads, dynamic_shared as usize).max(1) * multiprocessors()?;
        let fits = blocks <= most.into();
        require!(fits, COOPERATIVE_LAUNCH_TOO_LARGE, "`{name}` has {blocks} blocks, and only {most} can run at once");
    }
    cluster::shape_of(function, grid, manner.cluster)
}

/// The bytes of the kernel's parameters, from whichever of the two forms the caller used.
fn pack(info: &KernelInfo, arguments: Pointers, extra: Pointers) -> Result<Vec<u8>> {
    let (name, count) = (&info.name, info.parameters.len());
    let mut packed = vec![0; info.parameters.iter().map(|parameter| parameter.end).max().unwrap_or(0)];
    require!(arguments.is_null() || extra.is_null(), INVALID_VALUE, "arguments were given both ways at once");
    if count == 0 {
        return Ok(packed);
    }
    if !extra.is_null() {
        return packed_by_caller(extra, packed.len());
    }
    for (index, parameter) in info.parameters.iter().enumerate() {
        let missing = |_| Status::INVALID_VALUE.because(format!("`{name}` lacks argument {} of {count}", index + 1));
        // SAFETY: the caller passes a pointer for each parameter.
        let argument = unsafe { arguments.at(index) }.map_err(missing)?;
        // Nothing says how long the array is. If it is too short, what follows it is often no pointer at all.
        check_host_range(argument.address() as u64, parameter.len()).map_err(missing)?;
        // SAFETY: each pointer is to a value of its parameter's size.
        packed[parameter.clone()].copy_from_slice(unsafe { argument.bytes(parameter.len()) }?);
    }
    Ok(packed)
}

fn packed_by_caller(extra: Pointers, needed: usize) -> Result<Vec<u8>> {
    const END: usize = 0;
    const BUFFER: usize = 1;
    const SIZE: usize = 2;
    let (mut buffer, mut size) = (None, 0);
    for index in (0..).step_by(2) {
        // SAFETY: the list is pairs of a key and its value until the key END, and SIZE points at a `size_t`.
        unsafe {
            match extra.at(index)?.address() {
                END => break,
                BUFFER => buffer = Some(extra.at(index + 1)?),
                SIZE => size = extra.at(index + 1)?.cast::<usize>().get()?,
                key => return Err(Status::INVALID_VALUE.because(format!("{key:#x} is no key of `extra`"))),
            }
        }
    }
    let fits = (needed..=limits::ARGUMENT_BYTES).contains(&size);
    require!(fits, INVALID_VALUE, "the kernel takes {needed} bytes of arguments, not {size}");
    let buffer = buffer.ok_or_else(|| Status::INVALID_VALUE.because("`extra` has no buffer"))?;
    // SAFETY: the caller says that the buffer has `size` bytes, which is enough.
    Ok(unsafe { buffer.bytes(needed) }?.to_vec())
}

pub(crate) fn issue(
    function: Handle,
    shape: Shape,
    stream: Handle,
    arguments: Pointers,
    extra: Pointers,
    manner: Manner,
) -> Result {
    let mut driver = driver()?;
    let stream = driver.stream(stream)?;
    let home = driver.modules.find(driver.functions.find(function)?.module)?.context;
    let is_at_home = [Handle::NULL, driver.streams.find(stream)?.context].contains(&home);
    require!(is_at_home, INVALID_HANDLE, "the kernel and the stream belong to different contexts");
    let launch = KernelLaunch::new(&driver, KernelParameters { function, shape, arguments, extra }, manner);
    let launch = launch.map_err(|refusal| driver.spoil_capture_in(stream, refusal))?;
    driver.submit(stream, Work::Kernel(launch))
}

/// The error that a GPU gives for a fault of this kind. Where it would hang, this is that of its watchdog.
fn status_of(kind: FindingKind) -> Status {
    match kind {
        FindingKind::OutOfBounds | FindingKind::UseAfterFree => Status::ILLEGAL_ADDRESS,
        FindingKind::Misaligned => Status::MISALIGNED_ADDRESS,
        FindingKind::Assertion => Status::ASSERT,
        FindingKind::Deadlock | FindingKind::EndlessLoop => Status::LAUNCH_TIMEOUT,
        FindingKind::StackOverflow => Status::HARDWARE_STACK_ERROR,
        FindingKind::IllegalInstruction => Status::ILLEGAL_INSTRUCTION,
        _ => Status::LAUNCH_FAILED,
    }
}

impl Driver {
    pub fn run_kernel(&mut self, job: &Job, launch: &KernelLaunch) -> Result {
        let KernelLaunch { kernel, shape: Shape { grid, block, dynamic_shared }, arguments, manner, cluster, .. } =
            launch;
        let (grid, block, dynamic_shared_bytes, name) = (*grid, *block, *dynamic_shared as usize, &kernel.info().name);
        let options = super::options()?;
        options.apply_to(&mut self.device.settings);

        let hook = monitor::progress_hook();
        let progress =
            |blocks_done, blocks| hook.iter().for_each(|hook| hook(Progress { kernel: name, blocks_done, blocks }));
        let debug_build = self.debug_build_of(launch.function);
        let mut attributes = emulator::LaunchAttributes::default();
        let card = options.estimate_for.or(journal::wants_costs().then_some(options.card));
        // A graph may outlive its kernel's module.
        if let Some((card, function)) = card.zip(self.functions.find(launch.function).ok()) {
            let resident =
                Needs::of(function).on(card).blocks_per_sm(block.into_iter().product(), dynamic_shared_bytes);
            let is_replayed = matches!(job.actor.lane, Lane::Graph(_));
            attributes.timing = Some(emulator::Timing { card, resident, is_replayed });
        }
        let launch = emulator::Launch { grid, block, dynamic_shared_bytes, arguments, cooperative: manner.cooperative };
        attributes.cluster = *cluster;
        if manner.dependent && options.card.is_hopper() {
            attributes.overlaps = self.ledger.kernel_before(job, &self.device);
        }
        let outcome = self.device.launch_with(debug_build.as_ref().unwrap_or(kernel), &launch, attributes, &progress);
        let mut outcome = outcome.map_err(|error| Status::LAUNCH_OUT_OF_RESOURCES.because(error.to_string()))?;

        if let Some(finding) = outcome.findings.iter().find(|finding| finding.fatal) {
            self.set_fault(job.context, status_of(finding.kind));
        }
        // They come first, since reading too early is often what the launch's other findings follow from.
        let races = self.find_races(job, std::mem::take(&mut outcome.footprint));
        let warnings = if options.strict { std::mem::take(&mut outcome.warnings) } else { Vec::new() };
        outcome.findings.splice(..0, races.into_iter().chain(warnings));
        let arguments = kernel.info().parameters.iter().map(|range| arguments[range.clone()].to_vec());
        let arguments = Vec::from_iter(arguments);
        let kinds =
            arguments.iter().filter_map(|bytes| self.kind_of_memory(u64::from_ne_bytes(bytes[..].try_into().ok()?)));
        if kinds.into_iter().any(|kind| kind != emulator::MemoryKind::Device) {
            monitor::copied_with_host();
        }
        let record =
            LaunchRecord { kernel: name.clone(), grid, block, dynamic_shared_bytes, arguments, launches: 1, outcome };
        monitor::launched(record, &options)
            .map_err(|error| Status::OPERATING_SYSTEM.because(format!("cannot report to the launcher: {error}")))
    }
}

entry_points!(
    fn cuLaunchKernel(
        function: Handle,
        gx: u32,
        gy: u32,
        gz: u32,
        bx: u32,
        by: u32,
        bz: u32,
        dynamic_shared: u32,
        stream: Handle,
        arguments: Pointers,
        extra: Pointers,
    ) -> Result {
        issue(
            function,
            Shape { grid: [gx, gy, gz], block: [bx, by, bz], dynamic_shared },
            stream,
            arguments,
            extra,
            Manner::default(),
        )
    }

    fn cuLaunchCooperativeKernel(
        function: Handle,
        gx: u32,
        gy: u32,
        gz: u32,
        bx: u32,
        by: u32,
        bz: u32,
        dynamic_shared: u32,
        stream: Handle,
        arguments: Pointers,
    ) -> Result {
        issue(
            function,
            Shape { grid: [gx, gy, gz], block: [bx, by, bz], dynamic_shared },
            stream,
            arguments,
            In::NULL,
            Manner { cooperative: true, ..Manner::default() },
        )
    }

    fn cuLaunchKernelEx(config: In<Config>, function: Handle, arguments: Pointers, extra: Pointers) -> Result {
        let Config { shape, stream, attributes } = config.get()?;
        issue(function, shape, stream, arguments, extra, attributes.read()?)
    }
);
