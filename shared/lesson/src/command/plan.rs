//! Turns the options and a lesson's declarations into the cases to run and the files to write.

use std::path::{Path, PathBuf};

use crate::operation::{AnyCase, Declaration, Encode};
use crate::options::{self, Options};
use crate::report::DeviceKind;
use crate::{Error, NpyKind, Result, Sum, destination, figures, npy};

/// One case of one operation.
#[derive(Clone)]
pub(crate) struct Job<'a> {
    pub operation: &'a Declaration,
    pub case: AnyCase,
}

impl Job<'_> {
    pub fn name(&self) -> String {
        let size = figures::size(&self.case.size);
        format!("{} {size} {}", self.operation.name, self.case.data).trim().to_owned()
    }
}

/// An operation that suits the options, and the dimensions that they settle.
pub(crate) struct Request<'a> {
    pub operation: &'a Declaration,
    size: Vec<Option<usize>>,
}

/// The operations that take the given size and inputs. This needs no device, so a bad file is refused at once.
pub(crate) fn requests<'a>(operations: &[&'a Declaration], options: &Options) -> Result<Vec<Request<'a>>> {
    let swept: Vec<_> = operations.iter().copied().filter(|operation| !operation.sweep.is_empty()).collect();
    if options.sweep && swept.is_empty() {
        return Err(Error::input("there is no sweep here: --help shows the operations that have one"));
    }
    let operations = if options.sweep { &swept } else { operations };
    // An operation that lacks one of the inputs has nothing to add, unless they all lack it.
    let has_inputs = |operation: &&Declaration| {
        options.inputs.iter().all(|(name, _)| operation.inputs.iter().any(|(array, _)| array.name == name))
    };
    let fitting: Vec<_> = operations.iter().copied().filter(has_inputs).collect();
    let operations = if fitting.is_empty() { operations } else { &fitting };
    let outcomes: Vec<_> = operations.iter().map(|operation| request(operation, options)).collect();
    if outcomes.iter().any(Result::is_ok) {
        return Ok(outcomes.into_iter().flatten().collect());
    }
    let mut causes: Vec<String> = Vec::new();
    for (operation, error) in operations.iter().zip(outcomes.into_iter().filter_map(Result::err)) {
        if !causes.iter().any(|cause| cause.ends_with(&error.to_string())) {
            causes.push(if operations.len() > 1 { error.about(operation.name) } else { error }.to_string());
        }
    }
    Err(Error::input(causes.join("\n")))
}

fn request<'a>(operation: &'a Declaration, options: &Options) -> Result<Request<'a>> {
    let dimensions = &operation.dimensions;
    // Each settled dimension, with what settled it.
    let mut size: Vec<Option<(usize, String)>> = vec![None; dimensions.len()];
    if let Some(given) = &options.size {
        let origin = format!("--size {}", figures::size(given));
        if given.len() != 1 && given.len() != dimensions.len() {
            let form = dimensions.join("x");
            return Err(Error::input(format!("{origin} has {} dimensions; give {form}, or one number", given.len())));
        }
        size.iter_mut().zip(given.iter().cycle()).for_each(|(slot, &extent)| *slot = Some((extent, origin.clone())));
    }

    for (name, path) in &options.inputs {
        let Some((array, shape_of)) = operation.inputs.iter().find(|(array, _)| array.name == name) else {
            let names = list(operation.inputs.iter().map(|(array, _)| array.name));
            return Err(Error::input(format!("there is no input `{name}`; the inputs are: {names}")));
        };
        let shape = shape_of(path)?;
        let shown = if shape.is_empty() { "a scalar".to_owned() } else { figures::size(&shape) };
        let origin = format!("{name}={} ({shown})", path.display());
        let parts: Vec<&str> = array.shape.split('x').collect();
        let shape = if shape.is_empty() && parts.len() == 1 { vec![1] } else { shape };
        let fixed_differs =
            parts.iter().zip(&shape).any(|(part, extent)| part.parse().is_ok_and(|n: usize| n != *extent));
        if parts.len() != shape.len() || fixed_differs {
            return Err(Error::input(format!("{origin} has the wrong shape: {name} must be {}", array.shape)));
        } else if shape.contains(&0) {
            return Err(Error::input(format!("{origin} is empty: no dimension may be zero")));
        }
        for (part, extent) in parts.into_iter().zip(shape) {
            let Some(index) = operation.dimension(part) else { continue };
            let (settled, by) = size[index].get_or_insert_with(|| (extent, origin.clone()));
            if *settled != extent {
                let clash = format!("{part} is {extent} in {origin}, but {settled} in {by}");
                return Err(Error::input(format!("the shapes do not match: {clash}; {name} must be {}", array.shape)));
            }
        }
    }
    Ok(Request { operation, size: size.into_iter().map(|slot| Some(slot?.0)).collect() })
}

impl<'a> Request<'a> {
    pub fn jobs(&self, options: &Options, device: DeviceKind) -> Vec<Job<'a>> {
        let operation = self.operation;
        let usual = match device {
            _ if options.edges => &operation.edges,
            _ if options.sweep => &operation.sweep,
            DeviceKind::Gpu => &operation.gpu,
            DeviceKind::Emulator => &operation.emulator,
        };
        // The user's kernel is new, so it gets the edge cases too. At a size of their choice it gets the exact ones,
        // since a tolerance that has grown with the size could hide a dropped term.
        let is_on_trial =
            options.kernel.is_some() && !options.sweep && options.inputs.is_empty() && options.outputs.is_empty();
        let suits = |case: &&AnyCase| options.size.is_none() || case.data == Sum::INTEGERS;
        let declared = usual.iter().chain(operation.edges.iter().filter(|case| is_on_trial && suits(case)));
        let mut cases: Vec<AnyCase> = Vec::new();
        // The user's data runs once. A bare size runs on each kind of data that the defaults have.
        for default in declared.take(if options.inputs.is_empty() { usize::MAX } else { 1 }) {
            let size = self.size.iter().zip(&default.size).map(|(given, default)| given.unwrap_or(*default)).collect();
            let case = AnyCase { size, data: if options.inputs.is_empty() { default.data } else { "" } };
            if !cases.contains(&case) {
                cases.push(case);
            }
        }
        cases.into_iter().map(|case| Job { operation, case }).collect()
    }
}

/// An output that the user wants saved.
#[derive(Clone)]
pub(crate) struct Wanted {
    pub name: &'static str,
    pub path: PathBuf,
    pub encode: Option<Encode>,
}

/// Matches each `--output` to an output, and makes sure that every file can be written and overwrites nothing in use.
pub(crate) fn files_to_write(jobs: &[Job], options: &Options) -> Result<Vec<Wanted>> {
    let wanted: Vec<Wanted> = options.outputs.iter().map(|value| want(jobs, value, options)).collect::<Result<_>>()?;
    let read = options.inputs.iter().map(|(_, path)| path).chain(&options.kernel);
    let mut taken: Vec<PathBuf> = read.map(|path| destination::resolve(path)).collect();
    for path in wanted.iter().map(|wanted| &wanted.path).chain(&options.plot) {
        destination::check(path)?;
        if taken.contains(&destination::resolve(path)) {
            return Err(Error::input(format!("will not overwrite {}, which another option names too", path.display())));
        }
        taken.push(destination::resolve(path));
    }
    Ok(wanted)
}

fn want(jobs: &[Job], value: &Path, options: &Options) -> Result<Wanted> {
    let [job] = jobs else {
        let names = list(jobs.iter().map(Job::name));
        return Err(Error::input(format!(
            "--output saves one case, and this run has {names}; choose with --size or --only"
        )));
    };
    let outputs = &job.operation.outputs;
    // `./n=3.npy` is a file, and `n=3.npy` names an output.
    let named = options::split_name(value.as_os_str()).filter(|(name, _)| !name.contains(['/', '.']));
    let Some(first) = outputs.first() else {
        return Err(Error::input("this lesson has no array for --output to save"));
    };
    let (name, path) = named.unwrap_or_else(|| (first.0.name.to_owned(), value.to_owned()));
    let Some((array, encode)) = outputs.iter().find(|(array, _)| array.name == name) else {
        let (names, value) = (list(outputs.iter().map(|(array, _)| array.name)), value.display());
        return Err(Error::input(format!(
            "there is no output `{name}`; the outputs are: {names}. For a file of that name, write ./{value}"
        )));
    };
    let ends_in = |ending: &str| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(ending));
    if path.extension().is_none() || ends_in("npy") {
        let is_complex = |(_, file): &(String, PathBuf)| npy::kind(file) == Ok(NpyKind::Complex);
        let as_complex = array.shape.ends_with("x2") && options.inputs.iter().any(is_complex);
        return Ok(Wanted { name: array.name, path, encode: as_complex.then_some(npy::encode_complex as Encode) });
    }
    match (encode, job.operation.file_ending) {
        (Some(_), Some(ending)) if !ends_in(ending) => {
            Err(Error::input(format!("{name} is saved as .{ending} or .npy, which {} does not end in", path.display())))
        }
        (Some(_), _) => Ok(Wanted { name: array.name, path, encode: *encode }),
        (None, _) => Err(Error::input(format!("{name} is saved as .npy, which {} does not end in", path.display()))),
    }
}

pub(crate) fn list(names: impl Iterator<Item = impl Into<String>>) -> String {
    let names: Vec<String> = names.map(Into::into).collect();
    if names.is_empty() { "none".to_owned() } else { names.join(", ") }
}
