//! A user's own launch: a `--kernel` file that defines `extern "C" void solve(...)`, as on the judge sites.
//!
//! A lesson offers its job with [`Run::solve`](crate::Run::solve). `signature` is what that call tells us, `library`
//! builds and calls the user's file, and `row` checks it.

mod crash;
mod library;
mod row;
mod signature;

use toolkit::Source;

use crate::plan::{self, Request};
use crate::{Error, Result, Run, cases};

pub(crate) use library::{Library, is_defined_in};
pub use row::SolveInput;
pub(crate) use signature::Signature;

/// The name of its row.
pub(crate) const ROW: &str = "solve";

/// Keeps the one request that the user's file can be meant for, and builds the file for it.
pub(crate) fn take_up(run: &mut Run, source: &Source, requests: &mut Vec<Request>) -> Result<()> {
    let mut offers = Vec::new();
    for request in requests.iter() {
        offers.extend(cases::survey(run, request.operation)?.1.map(|signature| (request.operation.name, signature)));
    }
    let (name, signature) = match &offers[..] {
        [only] => only.clone(),
        [] => {
            return Err(Error::input(format!(
                "{} defines solve, which this job does not take: --help shows those that do. For this one, give only \
                 a kernel, and name with --only the rung whose file it replaces",
                source.name()
            )));
        }
        _ => {
            let names = plan::list(offers.iter().map(|(name, _)| *name));
            return Err(Error::input(format!("say with --only which operation {} solves: {names}", source.name())));
        }
    };
    requests.retain(|request| request.operation.name == name);
    run.state.solve = Some(Library::build(source, signature, run.stream().context(), !run.on_gpu())?);
    run.state.only = Some(ROW.to_owned());
    Ok(())
}
