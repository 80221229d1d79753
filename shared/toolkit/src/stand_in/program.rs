//! Builds a whole program for the emulator, and keeps it until a file that went into it changes.

use super::{
    StandIn, advice,
    arguments::values_of,
    staging::{self, Staging},
};
use crate::{
    Error, Result,
    cache::{Entry, checksum},
    nvcc,
};
use std::{
    collections::BTreeSet,
    env,
    ffi::{OsStr, OsString},
    fs,
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::{Path, PathBuf},
    time::SystemTime,
};

/// The variables by which nvcc or the host compiler would build something else.
const VARIABLES: [&str; 7] = [
    "NVCC_CCBIN",
    "NVCC_PREPEND_FLAGS",
    "NVCC_APPEND_FLAGS",
    "CPATH",
    "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH",
    "LIBRARY_PATH",
];

impl StandIn {
    /// Whether `path` is named as C, C++ or CUDA source is.
    pub fn is_source(path: &Path) -> bool {
        staging::is_source(path)
    }

    /// Builds `files` into a program, or takes that from the cache. Returns its path and the compiler's warnings.
    pub fn build_program(&self, files: &[PathBuf], flags: &[OsString]) -> Result<(PathBuf, String)> {
        let nvcc = self.filled()?;
        let variables = VARIABLES.map(|name| self.env.variables.get(OsStr::new(name)));
        let (folder, own_flags) = (env::current_dir().ok(), super::arguments::for_emulator(&[], self.target));
        let key = format!("{}{own_flags:?}{variables:?}{folder:?}{files:?}{flags:?}", nvcc.fingerprint());
        let programs = self.root.join("programs");
        let entry = Entry::with_key(&programs, key);
        let program = entry.path.with_extension("out");
        if let Some([names, sums, log]) = entry.read() {
            let inputs = names.split(|&byte| byte == 0).map(|name| Path::new(OsStr::from_bytes(name)));
            if checksums(inputs.chain([&*program])) == sums {
                return Ok((program, String::from_utf8_lossy(&log).into_owned()));
            }
        }

        fs::create_dir_all(&programs).map_err(Error::at(&programs))?;
        let scratch = tempfile::tempdir_in(&programs).map_err(Error::at(&programs))?;
        let (built, started) = (scratch.path().join("program"), SystemTime::now());
        let (log, inputs) = self.compile(files, flags, &built)?;
        // What was saved during the build may not be in it.
        let is_settled = |input: &PathBuf| {
            let modified = input.metadata().and_then(|file| file.modified());
            !modified.is_ok_and(|modified| (started..SystemTime::now()).contains(&modified))
        };
        if let Some(inputs) = inputs.filter(|inputs| inputs.iter().all(is_settled)) {
            let names: Vec<_> = inputs.iter().map(|input| input.as_os_str().as_bytes()).collect();
            let sums = checksums(inputs.iter().chain([&built]).map(PathBuf::as_path));
            entry.write(&[&names.join(&0), &sums, log.as_bytes()]);
        }
        fs::rename(&built, &program).map_err(Error::at(&program))?;
        Ok((program, log))
    }

    /// Returns the compiler's warnings, and the files that it read if they are known.
    fn compile(
        &self,
        files: &[PathBuf],
        flags: &[OsString],
        built: &Path,
    ) -> Result<(String, Option<BTreeSet<PathBuf>>)> {
        // gcc takes some of these paths only up to a space.
        let is_usable = |folder: &PathBuf| nvcc::is_plain(folder) && !folder.as_os_str().as_bytes().contains(&b' ');
        let folder = Some(env::temp_dir()).filter(is_usable).unwrap_or("/tmp".into());
        let scratch = tempfile::tempdir_in(&folder).map_err(Error::at(folder))?;
        let include_folders = values_of("-I", flags);
        let mut staging = Staging::new(scratch.path(), &include_folders);
        files.iter().try_for_each(|file| staging.add_file(file))?;
        include_folders.iter().try_for_each(|folder| staging.add_include_folder(folder))?;

        let mut given = flags.iter();
        while let Some(flag) = given.next() {
            match flag.as_bytes() {
                b"-I" => _ = given.next(),
                [b'-', b'I', ..] => {}
                b"-D" => given.next().map_or(Ok(()), |definition| staging.add_definition(definition))?,
                _ => staging.arguments.push(flag.clone()),
            }
        }
        staging.arguments.extend(["-lcuda".into(), "-o".into(), built.into()]);
        let mut command = self.nvcc(&staging.arguments)?;
        self.offer_to(&mut command);
        // Each run of gcc adds the headers that it read to this file, as a rule for make.
        let rules = scratch.path().join("rules");
        command.env("SUNPRO_DEPENDENCIES", &rules).env("TMPDIR", scratch.path());

        let name = files.first().map(|file| file.to_string_lossy()).unwrap_or_default();
        let log = nvcc::run(&mut command, &name).map_err(|error| match error {
            Error::Compile { name, log } => {
                let advice: BTreeSet<_> = log.lines().filter_map(advice::on).collect();
                Error::Compile { name, log: advice.iter().fold(log, |log, advice| format!("{log}\n{advice}")) }
            }
            other => other,
        })?;
        if !built.is_file() {
            return Err(Error::Compile { name: name.into(), log: "with these flags, nvcc makes no program".into() });
        }

        let inputs = fs::read(rules).ok().and_then(|rules| {
            let scratch = scratch.path().canonicalize().ok()?;
            let mut inputs: BTreeSet<_> = files.iter().cloned().chain(staging.copied).chain(linked(flags)).collect();
            for header in prerequisites(&rules) {
                // A link in the scratch folder leads to a file of the user's, and anything else there is nvcc's own.
                match header.canonicalize() {
                    Ok(real) if real.starts_with(&scratch) => {}
                    Ok(real) if header.starts_with(&scratch) => _ = inputs.insert(real),
                    Ok(_) => _ = inputs.insert(header),
                    Err(_) if header.to_string_lossy().contains("tmpxft_") => {}
                    Err(_) => return None,
                }
            }
            inputs.extend(rivals(&inputs, files, &include_folders));
            Some(inputs)
        });
        Ok((log, inputs))
    }
}

/// Where a new file would take the place of a header that was found in one of `include_folders`.
fn rivals(inputs: &BTreeSet<PathBuf>, files: &[PathBuf], include_folders: &[PathBuf]) -> Vec<PathBuf> {
    let folders = || files.iter().filter_map(|file| file.parent()).chain(include_folders.iter().map(PathBuf::as_path));
    let names =
        inputs.iter().flat_map(|input| include_folders.iter().filter_map(|folder| input.strip_prefix(folder).ok()));
    names.flat_map(|name| folders().map(move |folder| folder.join(name))).collect()
}

/// The files that `flags` name, and those that their `-l` may mean.
fn linked(flags: &[OsString]) -> Vec<PathBuf> {
    let mut files: Vec<_> = flags.iter().map(PathBuf::from).filter(|path| path.is_file()).collect();
    for folder in values_of("-L", flags) {
        for name in values_of("-l", flags) {
            files.extend(["a", "so"].map(|extension| folder.join(format!("lib{}.{extension}", name.display()))));
        }
    }
    files
}

/// The names after the colons in rules for make.
fn prerequisites(rules: &[u8]) -> Vec<PathBuf> {
    let (mut words, mut word, mut rest) = (Vec::new(), Vec::new(), rules);
    loop {
        rest = match rest {
            [] => break,
            [b'\\', byte @ (b' ' | b'#'), tail @ ..] | [b'$', byte @ b'$', tail @ ..] => {
                word.push(*byte);
                tail
            }
            [b'\\', b'\n', tail @ ..] | [b' ' | b'\n', tail @ ..] => {
                words.push(std::mem::take(&mut word));
                tail
            }
            [byte, tail @ ..] => {
                word.push(*byte);
                tail
            }
        };
    }
    let names = words.into_iter().filter(|word| !word.is_empty() && !word.ends_with(b":"));
    names.map(|name| OsString::from_vec(name).into()).collect()
}

/// Contents decide, not dates: a checkout or a copy changes those, and two quick edits may not.
fn checksums<'a>(files: impl Iterator<Item = &'a Path>) -> Vec<u8> {
    files.flat_map(|file| fs::read(file).map_or(0, |bytes| checksum(&bytes)).to_le_bytes()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn makes_escapes_are_undone() {
        let rules = b"a.o: /usr/include/stdio.h my\\ $$dir/a\\#1.h \\\n b.h\nb\\ c.o: it's.h\n";
        assert_eq!(prerequisites(rules), ["/usr/include/stdio.h", "my $dir/a#1.h", "b.h", "it's.h"].map(PathBuf::from));
    }
}
