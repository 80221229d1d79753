//! Builds the jump table that stands in for `libcuda`, and links the launcher so that it is a library too.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=symbols.txt");
    println!("cargo::rerun-if-env-changed=CC");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let arch = env::var("CARGO_CFG_TARGET_ARCH")?;
    let is_gnu_linux = env::var("CARGO_CFG_TARGET_OS")? == "linux" && env::var("CARGO_CFG_TARGET_ENV")? == "gnu";
    if !is_gnu_linux || !["x86_64", "aarch64"].contains(&arch.as_str()) {
        println!("cargo::error=cuda_emu needs Linux with glibc on x86-64 or AArch64; on Windows, use WSL");
        return Ok(());
    }

    fs::write(out.join("jump_table.s"), jump_table(&arch, &fs::read_to_string("symbols.txt")?)?)?;
    link_jump_table(&out)?;

    // `cargo install` keeps only executables, and glibc will not `dlopen` one. So the launcher is linked as a shared
    // library, and src/main.rs adds the two things that let a library run: an entry point and an interpreter.
    fs::write(out.join("interpreter.s"), interpreter(&arch)?)?;
    for argument in [
        "-shared",
        "-Wl,--entry=cuda_emu_start,--undefined=cuda_emu_interpreter", // The second keeps it from being thrown away.
        "-Wl,-soname,libcuda.so.1,-z,nodelete",
        "-Wl,-Bsymbolic,--exclude-libs,ALL", // Our Rust code must not mix with that of a program that loads us.
    ] {
        println!("cargo::rustc-link-arg-bins={argument}");
    }
    Ok(())
}

/// Assembly for one stub a symbol, 32 bytes apart. Stub `i` jumps to `cuda_emu_table[1 + i]` or, where that is null,
/// to `cuda_emu_table[0]` with `i` as the argument. src/library.rs fills the table.
fn jump_table(arch: &str, symbols: &str) -> Result<String> {
    let mut text =
        String::from(".pushsection .text.cuda_emu, \"ax\"\n.balign 32\n.globl cuda_emu_stubs\ncuda_emu_stubs:\n");
    for (index, name) in symbols.lines().enumerate() {
        let slot = 8 * (1 + index);
        writeln!(text, ".balign 32\n.globl {name}\n.type {name}, %function\n{name}:")?;
        if arch == "x86_64" {
            writeln!(text, "movq .Ltable+{slot}(%rip), %rax\ntestq %rax, %rax\njz 1f\njmp *%rax")?;
            writeln!(text, "1: movl ${index}, %edi\njmp *.Ltable(%rip)")?;
        } else {
            writeln!(text, "adrp x17, .Ltable\nadd x17, x17, :lo12:.Ltable\nldr x16, [x17, #{slot}]\ncbnz x16, 1f")?;
            writeln!(text, "mov w0, #{index}\nldr x16, [x17]\n1: br x16")?;
        }
    }
    writeln!(text, ".popsection\n.pushsection .bss.cuda_emu, \"aw\", %nobits\n.balign 8\n.globl cuda_emu_table")?;
    writeln!(text, "cuda_emu_table:\n.Ltable: .zero {}\n.popsection", 8 * (1 + symbols.lines().count()))?;
    Ok(text)
}

/// The library must not be called libcuda.so: cargo puts build folders on the library path, where it would hide a GPU.
fn link_jump_table(out: &Path) -> Result<()> {
    let compiler = env::var("CC").or_else(|_| env::var("RUSTC_LINKER")).unwrap_or_else(|_| "cc".to_owned());
    let mut words = compiler.split_whitespace();
    let status = Command::new(words.next().unwrap_or("cc"))
        .args(words)
        .args(["-shared", "-nostdlib", "-s", "-Wa,--noexecstack", "-Wl,-soname,libcuda.so.1", "-o"])
        .args([out.join("jump_table.bin"), out.join("jump_table.s")])
        .status()
        .map_err(|error| format!("cannot run the C compiler `{compiler}`: {error}"))?;
    Ok(status.success().then_some(()).ok_or(format!("`{compiler}` could not build the jump table"))?)
}

/// Assembly that names the dynamic loader. Some systems keep it in a place of their own, which this very program's
/// header then knows.
fn interpreter(arch: &str) -> Result<String> {
    let usual = if arch == "x86_64" { "/lib64/ld-linux-x86-64.so.2" } else { "/lib/ld-linux-aarch64.so.1" };
    let own = if env::var("HOST")? == env::var("TARGET")? { own_interpreter() } else { None };
    let (label, path) = ("cuda_emu_interpreter", own.as_deref().unwrap_or(usual));
    Ok(format!(".pushsection .interp, \"a\"\n.globl {label}\n{label}: .asciz {path:?}\n.popsection\n"))
}

fn own_interpreter() -> Option<String> {
    const PT_INTERP: usize = 3;
    let elf = fs::read(env::current_exe().ok()?).ok()?;
    let field =
        |at: usize, bytes: usize| Some(elf.get(at..at + bytes)?.iter().rfold(0, |sum, &b| sum << 8 | b as usize));
    let (first, size, count) = (field(32, 8)?, field(54, 2)?, field(56, 2)?);
    let header = (0..count).map(|index| first + index * size).find(|&at| field(at, 4) == Some(PT_INTERP))?;
    let path = std::ffi::CStr::from_bytes_until_nul(elf.get(field(header + 8, 8)?..)?).ok()?;
    Some(path.to_str().ok()?.to_owned())
}
