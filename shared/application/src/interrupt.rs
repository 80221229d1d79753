//! Ctrl-C as a request to stop at the next good moment. A scheduler's SIGTERM and a closed terminal count too.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use lesson::{Error, Result};

/// What shells report for a program that Ctrl-C ended.
pub(crate) const STATUS: u8 = 130;

static IS_ASKED: AtomicBool = AtomicBool::new(false);

/// From now on, Ctrl-C says `message` and sets [`is_asked`]. Another ends the program at once.
pub fn catch(message: &'static str) -> Result<()> {
    let caught = ctrlc::set_handler(move || match IS_ASKED.swap(true, Relaxed) {
        false => lesson::parts::tell(message),
        true => std::process::exit(STATUS.into()),
    });
    caught.map_err(|cause| Error::failure(format!("cannot listen for Ctrl-C: {cause}")))
}

/// Whether to stop. A command that ends while this is so has the exit status 130.
pub fn is_asked() -> bool {
    IS_ASKED.load(Relaxed)
}

/// Takes the request back, for a command that has answered it and goes on.
pub fn forget() {
    IS_ASKED.store(false, Relaxed);
}
