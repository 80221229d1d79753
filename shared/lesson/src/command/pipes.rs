//! Inputs that come through a pipe. A lesson reads a file more than once, so each is first kept in a temporary one.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::os::fd::{IntoRawFd, RawFd};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use crate::options::Options;
use crate::{Error, Result, figures, memory};

/// For a [restart](crate::restart), which finds the pipes empty: the descriptors of the copies, in order.
pub(crate) const VARIABLE: &str = "CUDA_KERNELS_PIPES";

/// Each pipe as the user named it, and its copy.
#[derive(Default)]
pub(crate) struct Pipes(Vec<(PathBuf, RawFd)>);

impl Pipes {
    /// Points each input that is a pipe, or `-`, at a copy of its contents. A device is refused.
    pub fn keep(&mut self, options: &mut Options) -> Result<()> {
        let inherited = std::env::var(VARIABLE).unwrap_or_default();
        let mut inherited = inherited.split(',').filter_map(|number| number.parse().ok());
        for (_, path) in &mut options.inputs {
            let kind = path.metadata().map(|metadata| metadata.file_type()).ok();
            if !is_stdin(path) && kind.is_some_and(|kind| kind.is_char_device()) {
                // It could be read for ever.
                return Err(Error::input(format!("cannot use {}: it is not a regular file or a pipe", path.display())));
            } else if !is_stdin(path) && !kind.is_some_and(|kind| kind.is_fifo()) {
                continue;
            }
            let known = self.0.iter().find(|(pipe, _)| pipe == path).map(|&(_, copy)| copy);
            let copy = match known.or_else(|| inherited.next()) {
                Some(copy) => copy,
                None => {
                    copy_of(path).map_err(|cause| Error::input(format!("cannot use {}: {cause}", name_of(path))))?
                }
            };
            if known.is_none() {
                self.0.push((path.clone(), copy));
            }
            *path = path_of(copy).into();
        }
        Ok(())
    }

    /// The value of [`VARIABLE`].
    pub fn descriptors(&self) -> String {
        self.0.iter().map(|(_, copy)| copy.to_string()).collect::<Vec<_>>().join(",")
    }

    /// A message with the user's names in place of the copies'.
    pub fn renamed(&self, message: String) -> String {
        // The highest first, since a lower number may be the start of it.
        self.0.iter().rev().fold(message, |message, (pipe, copy)| message.replace(&path_of(*copy), &name_of(pipe)))
    }
}

fn is_stdin(path: &Path) -> bool {
    path == Path::new("/dev/stdin") || (path == Path::new("-") && !path.exists())
}

fn name_of(pipe: &Path) -> String {
    if is_stdin(pipe) { "stdin".to_owned() } else { pipe.display().to_string() }
}

/// With a spelling that no path of the user has.
fn path_of(copy: RawFd) -> String {
    format!("/proc/self/fd/./{copy}")
}

/// The copy has no name, so nothing is left behind however the process ends.
fn copy_of(pipe: &Path) -> io::Result<RawFd> {
    let source: Box<dyn Read> = match is_stdin(pipe) {
        true if io::stdin().is_terminal() => {
            return Err(io::Error::other("it is a terminal, and not a pipe or a file"));
        }
        true => Box::new(io::stdin()),
        false => Box::new(File::open(pipe)?),
    };
    let (mut copy, most) = (tempfile::tempfile()?, memory::host_free());
    if io::copy(&mut source.take(most as u64), &mut copy)? >= most as u64 {
        return Err(io::Error::other(format!(
            "it holds more than the {} of memory that is free",
            figures::bytes(most)
        )));
    }
    let copy = copy.into_raw_fd();
    // SAFETY: the descriptor is open and ours. This only keeps it open across a restart.
    if unsafe { libc::fcntl(copy, libc::F_SETFD, 0) } < 0 { Err(io::Error::last_os_error()) } else { Ok(copy) }
}
