//! All that this crate reads from the process's environment, in one value that tests can make up.

use std::{
    collections::HashMap,
    env,
    ffi::OsString,
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

#[derive(Clone)]
pub(crate) struct Environment {
    pub variables: HashMap<OsString, OsString>,
    /// The folder that holds `usr` and `opt`.
    pub system_root: PathBuf,
}

impl Environment {
    pub fn of_process() -> Self {
        let mut env = Self { variables: env::vars_os().collect(), system_root: "/".into() };
        crate::stand_in::hide_from(&mut env);
        env
    }

    /// A variable that holds a path. An empty one counts as unset.
    pub fn path(&self, name: &str) -> Option<PathBuf> {
        std::path::absolute(self.variables.get(&OsString::from(name))?).ok()
    }

    /// A variable that holds a list of folders, as `PATH` does.
    pub fn paths(&self, name: &str) -> Vec<PathBuf> {
        let list = self.variables.get(&OsString::from(name));
        list.into_iter().flat_map(env::split_paths).filter(|folder| folder.is_absolute()).collect()
    }

    /// Finds a program on `PATH`.
    pub fn program(&self, name: &str) -> Option<PathBuf> {
        let runnable = |file: fs::Metadata| file.is_file() && file.permissions().mode() & 0o111 != 0;
        self.paths("PATH").iter().map(|folder| folder.join(name)).find(|path| path.metadata().is_ok_and(runnable))
    }

    pub fn offline(&self) -> bool {
        let value = self.variables.get(&OsString::from("CUDA_KERNELS_OFFLINE"));
        value.is_some_and(|value| !["", "0", "false", "no"].iter().any(|off| value.eq_ignore_ascii_case(off)))
    }

    pub fn cache_folder(&self) -> Option<PathBuf> {
        self.path("CUDA_KERNELS_CACHE").or_else(|| {
            let home = || self.path("HOME").or_else(env::home_dir).map(|home| home.join(".cache"));
            Some(self.path("XDG_CACHE_HOME").or_else(home)?.join("cuda-kernels"))
        })
    }
}

/// The entries of `folder` whose names start with `prefix`, in reverse order of name, which puts newer releases first.
pub(crate) fn entries(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let all = fs::read_dir(folder).into_iter().flatten().flatten();
    let matching = all.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes()));
    let mut paths: Vec<_> = matching.map(|entry| entry.path()).collect();
    paths.sort_by(|a, b| b.cmp(a));
    paths
}
