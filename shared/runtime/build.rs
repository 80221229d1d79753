//! Lists the files in `headers/`, so that a new device header is embedded without further ado.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=headers");
    let mut names = Vec::new();
    for entry in fs::read_dir("headers")? {
        names.extend(
            entry?.file_name().into_string().ok().filter(|name| Path::new(name).extension() == Some("cuh".as_ref())),
        );
    }
    names.sort();
    let entry = |name| {
        format!(
            r#"SourceFile::new({name:?}, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/headers/", {name:?})))"#
        )
    };
    let entries: Vec<String> = names.iter().map(entry).collect();
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    fs::write(folder.join("headers.rs"), format!("&[{}]", entries.join(",\n")))
}
