//! Handles are numbers that are looked up, so a stale or made-up one is an error and never a crash.

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Refusal, Result, Status};

/// A `CUcontext`, `CUstream`, `CUmodule` or any other. No two objects ever get the same one, even of different kinds.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Handle(pub usize);

impl Handle {
    pub const NULL: Self = Self(0);

    pub fn new() -> Self {
        // Small values mean the default streams. Steps of 16 suit bindings that expect an aligned pointer.
        static NEXT: AtomicUsize = AtomicUsize::new(0x1000);
        Self(NEXT.fetch_add(16, Ordering::Relaxed))
    }
}

/// The live objects of one kind.
pub(crate) struct Table<T> {
    objects: BTreeMap<Handle, T>,
    noun: &'static str,
    if_missing: Status,
}

impl<T> Table<T> {
    pub fn new(noun: &'static str, if_missing: Status) -> Self {
        Self { objects: BTreeMap::new(), noun, if_missing }
    }

    pub fn add(&mut self, object: T) -> Handle {
        let handle = Handle::new();
        self.objects.insert(handle, object);
        handle
    }

    pub fn find(&self, handle: Handle) -> Result<&T> {
        self.objects.get(&handle).ok_or_else(|| missing(self.if_missing, self.noun, handle))
    }

    pub fn find_mut(&mut self, handle: Handle) -> Result<&mut T> {
        self.objects.get_mut(&handle).ok_or_else(|| missing(self.if_missing, self.noun, handle))
    }

    pub fn take(&mut self, handle: Handle) -> Result<T> {
        self.objects.remove(&handle).ok_or_else(|| missing(self.if_missing, self.noun, handle))
    }

    pub fn handles_where(&self, is_wanted: impl Fn(&T) -> bool) -> Vec<Handle> {
        self.objects.iter().filter(|(_, object)| is_wanted(object)).map(|(handle, _)| *handle).collect()
    }
}

fn missing(status: Status, noun: &str, handle: Handle) -> Refusal {
    status.because(format!("{:#x} is no {noun}, or one that was destroyed", handle.0))
}

impl<T> Deref for Table<T> {
    type Target = BTreeMap<Handle, T>;

    fn deref(&self) -> &Self::Target {
        &self.objects
    }
}

impl<T> DerefMut for Table<T> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.objects
    }
}
