//! Lets a tool that stands behind the driver improve what users are told.

use std::sync::OnceLock;

/// What a debugger or a stand-in driver wants to hear, and has to add.
#[derive(Clone, Copy, Debug)]
pub struct Observer {
    /// Called with the name and the text of each file that is compiled.
    pub on_source: fn(&str, &str),
    /// Why the driver refused the last call, if more is known than its code says.
    pub refusal: fn() -> Option<String>,
}

static OBSERVER: OnceLock<Observer> = OnceLock::new();

impl Observer {
    /// Makes it the process's observer, unless there is one already.
    pub fn install(self) {
        OBSERVER.get_or_init(|| self);
    }

    pub(crate) fn installed() -> Option<&'static Self> {
        OBSERVER.get()
    }
}
