//! Contexts: what they own, which one a thread is in, and the fault that ends one.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::mem::ManuallyDrop;

use super::actor::Lane;
use super::device::driver_of;
use super::order::Clock;
use super::queue::Ticket;
use super::stream::{self, Stream};
use super::{Driver, Handle, In, Locked, Out, Result, Status, check_flags, driver, queue};

const ALL_FLAGS: u32 = 0xff;
/// By `CUlimit`: stack, printf buffer, malloc heap, sync depth, pending launches, L2 fetch size, persisting L2.
const DEFAULT_LIMITS: [usize; 7] = [1024, 1 << 20, 8 << 20, 2, 2048, 64, 0];

// None of these has a destructor, because programs call the driver from their own destructors as a thread ends.
thread_local! {
    static CURRENT: Cell<Handle> = const { Cell::new(Handle::NULL) };
    static PUSHED_ASIDE: ManuallyDrop<RefCell<Vec<Handle>>> = const { ManuallyDrop::new(RefCell::new(Vec::new())) };
    static THREAD: Handle = Handle::new();
}

/// A name for the calling thread.
pub(crate) fn this_thread() -> Handle {
    THREAD.with(|thread| *thread)
}

pub(crate) struct Context {
    pub legacy_stream: Handle,
    /// Each thread's own default stream, by thread.
    pub thread_streams: BTreeMap<Handle, Handle>,
    pub fault: Option<Fault>,
    /// All the work that it has been given.
    pub issued: Clock,
    /// The last work of blocking streams that were destroyed since the legacy stream last waited for them.
    pub orphans: Vec<Ticket>,
    flags: u32,
    limits: [usize; 7],
    cache_config: u32,
}

/// As on a GPU, work is accepted and dropped after a fault until a call waits for it; from then on calls fail.
#[derive(Clone, Copy)]
pub(crate) struct Fault {
    status: Status,
    is_seen: bool,
}

/// The primary context keeps its handle for good, but exists only between a retain and the last release or a reset.
pub(crate) struct Primary {
    handle: Handle,
    users: u32,
    is_held_by_runtime: bool,
    flags: u32,
}

impl Primary {
    pub fn new() -> Self {
        Self { handle: Handle::new(), users: 0, is_held_by_runtime: false, flags: 0 }
    }
}

impl Driver {
    /// The calling thread's context, if it can be used.
    pub fn current(&self) -> Result<Handle> {
        self.usable(self.given_or_current(Handle::NULL)?)
    }

    /// `context`, or the calling thread's for null. It may have faulted.
    pub fn given_or_current(&self, context: Handle) -> Result<Handle> {
        if context != Handle::NULL {
            return self.contexts.find(context).map(|_| context);
        }
        let context = CURRENT.get();
        require!(context != Handle::NULL, INVALID_CONTEXT, "this thread has no current context");
        require!(self.contexts.contains_key(&context), CONTEXT_IS_DESTROYED, "this thread's context was destroyed");
        Ok(context)
    }

    /// Fails if a fault of `context` has come to light.
    pub fn usable(&self, context: Handle) -> Result<Handle> {
        match self.contexts.find(context)?.fault {
            Some(Fault { status, is_seen: true }) => Err(status.into()),
            _ => Ok(context),
        }
    }

    pub fn set_fault(&mut self, context: Handle, status: Status) {
        if let Some(context) = self.contexts.get_mut(&context) {
            context.fault.get_or_insert(Fault { status, is_seen: false });
        }
    }

    pub fn fault_of(&self, context: Handle) -> Option<Status> {
        self.contexts.get(&context)?.fault.map(|fault| fault.status)
    }

    /// What every call that waits for the device ends with.
    pub fn reveal_fault(&mut self, context: Handle) -> Result {
        if let Some(fault) = &mut self.contexts.find_mut(context)?.fault {
            fault.is_seen = true;
        }
        self.usable(context).map(drop)
    }

    pub fn primary_context(&self) -> Handle {
        self.primary.handle
    }

    /// Gives a thread that has no context the primary one, as the runtime API does, which then holds on to it.
    pub fn enter_primary_if_outside(&mut self) {
        let Primary { handle, flags, .. } = self.primary;
        if CURRENT.get() == Handle::NULL {
            CURRENT.set(handle);
        }
        if CURRENT.get() == handle {
            self.primary.users += u32::from(!std::mem::replace(&mut self.primary.is_held_by_runtime, true));
            if !self.contexts.contains_key(&handle) {
                self.create_context(handle, flags);
            }
        }
    }

    fn create_context(&mut self, handle: Handle, flags: u32) {
        let legacy_stream = self.streams.add(Stream::new(handle, Lane::Legacy, 0));
        let (thread_streams, issued, orphans) = (BTreeMap::new(), Clock::default(), Vec::new());
        let context = Context {
            legacy_stream,
            thread_streams,
            fault: None,
            issued,
            orphans,
            flags,
            limits: DEFAULT_LIMITS,
            cache_config: 0,
        };
        self.contexts.insert(handle, context);
    }

    fn current_mut(&mut self) -> Result<&mut Context> {
        let context = self.current()?;
        self.contexts.find_mut(context)
    }
}

/// Destroys a context with all that it owns.
fn destroy(driver: Locked, context: Handle) -> Result {
    let mut driver = queue::drain(driver, context);
    driver.abandon_captures(|capture| capture.context == context);
    driver.streams.retain(|_, stream| stream.context != context);
    driver.events.retain(|_, event| event.context != context);
    driver.contexts.remove(&context);
    for module in driver.modules.handles_where(|module| module.context == context) {
        driver.unload(module)?;
    }
    driver.free_buffers_where(|buffer| buffer.context == context)
}

fn push(context: Handle) {
    let below = CURRENT.replace(context);
    if below != Handle::NULL {
        PUSHED_ASIDE.with(|stack| stack.borrow_mut().push(below));
    }
}

fn pop() -> Handle {
    CURRENT.replace(PUSHED_ASIDE.with(|stack| stack.borrow_mut().pop()).unwrap_or(Handle::NULL))
}

/// Refuses what is no `CUfunc_cache`.
pub(crate) fn check_cache_config(config: u32) -> Result {
    require!(config <= 3, INVALID_VALUE, "{config} is no cache configuration");
    Ok(())
}

fn limit_in(context: &mut Context, limit: u32) -> Result<&mut usize> {
    let unknown = || Status::INVALID_VALUE.because(format!("the device has no limit number {limit}"));
    context.limits.get_mut(limit as usize).ok_or_else(unknown)
}

entry_points!(
    fn cuDevicePrimaryCtxRetain(context: Out<Handle>, device: i32) -> Result {
        let mut driver = driver_of(device)?;
        let Primary { handle, flags, .. } = driver.primary;
        context.set(handle)?;
        if !driver.contexts.contains_key(&handle) {
            driver.create_context(handle, flags);
        }
        driver.primary.users += 1;
        Ok(())
    }

    fn cuDevicePrimaryCtxRelease_v2(device: i32) -> Result {
        let mut driver = driver_of(device)?;
        require!(driver.primary.users > 0, INVALID_CONTEXT, "the primary context is not retained");
        driver.primary.users -= 1;
        let Primary { handle, users, .. } = driver.primary;
        if users == 0 { destroy(driver, handle) } else { Ok(()) }
    }

    fn cuDevicePrimaryCtxReset_v2(device: i32) -> Result {
        let driver = driver_of(device)?;
        let handle = driver.primary.handle;
        destroy(driver, handle)
    }

    fn cuDevicePrimaryCtxSetFlags_v2(device: i32, flags: u32) -> Result {
        let driver = &mut *driver_of(device)?;
        check_flags(flags, ALL_FLAGS)?;
        driver.primary.flags = flags;
        driver.contexts.entry(driver.primary.handle).and_modify(|context| context.flags = flags);
        Ok(())
    }

    fn cuDevicePrimaryCtxGetState(device: i32, flags: Out<u32>, is_active: Out<i32>) -> Result {
        let driver = driver_of(device)?;
        let context = driver.contexts.get(&driver.primary.handle);
        flags.set(context.map_or(driver.primary.flags, |context| context.flags))?;
        is_active.set(context.is_some().into())
    }

    fn cuCtxCreate_v2(context: Out<Handle>, flags: u32, device: i32) -> Result {
        let (mut driver, handle) = (driver_of(device)?, Handle::new());
        check_flags(flags, ALL_FLAGS)?;
        context.set(handle)?;
        driver.create_context(handle, flags);
        push(handle);
        Ok(())
    }

    fn cuCtxCreate_v3(context: Out<Handle>, _affinities: usize, count: i32, flags: u32, device: i32) -> Result {
        require!(count == 0, NOT_SUPPORTED, "the emulator has no execution affinity");
        cuCtxCreate_v2(context, flags, device)
    }

    fn cuCtxCreate_v4(context: Out<Handle>, parameters: In<CreateParameters>, flags: u32, device: i32) -> Result {
        let CreateParameters { affinities, count, graphics } = parameters.get().unwrap_or_default();
        require!(graphics == 0, NOT_SUPPORTED, "the emulator cannot share a context with a graphics API");
        cuCtxCreate_v3(context, affinities, count, flags, device)
    }

    fn cuCtxDestroy_v2(context: Handle) -> Result {
        let driver = driver()?;
        require!(context != Handle::NULL, INVALID_VALUE, "the context is null");
        require!(context != driver.primary.handle, INVALID_CONTEXT, "the primary context is released, not destroyed");
        driver.contexts.find(context)?;
        if CURRENT.get() == context {
            pop();
        }
        destroy(driver, context)
    }

    fn cuCtxGetCurrent(context: Out<Handle>) -> Result {
        driver().and_then(|_| context.set(CURRENT.get()))
    }

    fn cuCtxSetCurrent(context: Handle) -> Result {
        let driver = driver()?;
        if context == Handle::NULL {
            pop();
        } else {
            CURRENT.set(if context == driver.primary.handle { context } else { driver.given_or_current(context)? });
        }
        Ok(())
    }

    fn cuCtxPushCurrent_v2(context: Handle) -> Result {
        require!(context != Handle::NULL, INVALID_VALUE, "the context is null");
        driver()?.contexts.find(context).map(|_| push(context))
    }

    fn cuCtxPopCurrent_v2(context: Out<Handle>) -> Result {
        let popped = driver().map(|_| pop())?;
        require!(popped != Handle::NULL, INVALID_CONTEXT, "this thread has no current context");
        context.set_if_wanted(popped);
        Ok(())
    }

    fn cuCtxSynchronize() -> Result {
        cuCtxSynchronize_v2(Handle::NULL)
    }

    fn cuCtxSynchronize_v2(context: Handle) -> Result {
        let mut driver = driver()?;
        let context = driver.given_or_current(context)?;
        driver.forbid_during(|capture| capture.context == context)?;
        queue::drain(driver, context).reveal_fault(context)
    }

    fn cuCtxGetDevice(device: Out<i32>) -> Result {
        cuCtxGetDevice_v2(device, Handle::NULL)
    }

    fn cuCtxGetDevice_v2(device: Out<i32>, context: Handle) -> Result {
        // Programs ask this to learn whether they have a context, so a no is not worth a message.
        driver()?.given_or_current(context).map_err(|refusal| refusal.status)?;
        device.set(0)
    }

    fn cuCtxGetId(context: Handle, id: Out<usize>) -> Result {
        id.set(driver()?.given_or_current(context)?.0)
    }

    fn cuCtxGetApiVersion(context: Handle, version: Out<u32>) -> Result {
        // Contexts have not changed since CUDA 3.2, and every driver says so.
        driver()?.given_or_current(context).and_then(|_| version.set(3020))
    }

    fn cuCtxGetFlags(flags: Out<u32>) -> Result {
        flags.set(driver()?.current_mut()?.flags)
    }

    fn cuCtxSetFlags(flags: u32) -> Result {
        check_flags(flags, ALL_FLAGS)?;
        driver()?.current_mut().map(|context| context.flags = flags)
    }

    fn cuCtxGetLimit(value: Out<usize>, limit: u32) -> Result {
        value.set(*limit_in(driver()?.current_mut()?, limit)?)
    }

    fn cuCtxSetLimit(limit: u32, value: usize) -> Result {
        let mut driver = driver()?;
        *limit_in(driver.current_mut()?, limit)? = value;
        let context = driver.current()?;
        queue::drain(driver, context).reveal_fault(context)
    }

    fn cuCtxGetCacheConfig(config: Out<u32>) -> Result {
        config.set(driver()?.current_mut()?.cache_config)
    }

    fn cuCtxSetCacheConfig(config: u32) -> Result {
        check_cache_config(config)?;
        driver()?.current_mut().map(|context| context.cache_config = config)
    }

    /// Banks have been four bytes wide since compute capability 5.0.
    fn cuCtxGetSharedMemConfig(config: Out<u32>) -> Result {
        driver()?.current().and_then(|_| config.set(1))
    }

    fn cuCtxSetSharedMemConfig(config: u32) -> Result {
        require!(config <= 2, INVALID_VALUE, "{config} is no bank size");
        driver()?.current().map(drop)
    }

    fn cuCtxResetPersistingL2Cache() -> Result {
        driver()?.current().map(drop)
    }

    fn cuCtxGetStreamPriorityRange(least: Out<i32>, greatest: Out<i32>) -> Result {
        driver()?.current()?;
        least.set_if_wanted(0);
        greatest.set_if_wanted(stream::GREATEST_PRIORITY);
        Ok(())
    }
);

/// A `CUctxCreateParams`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
struct CreateParameters {
    affinities: usize,
    count: i32,
    graphics: usize,
}
