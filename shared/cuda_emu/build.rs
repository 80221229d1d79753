//! Builds the jump tables that stand in for `libcuda` and `libcudart`, and links the launcher so that it is a library too.

use std::ffi::OsString;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const CONNECT: &str = "src/runtime/connect.c";

fn main() -> Result<()> {
    for input in ["symbols.txt", "runtime_symbols.txt", "relay_symbols.txt", CONNECT] {
        println!("cargo::rerun-if-changed={input}");
    }
    println!("cargo::rerun-if-env-changed=CC");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let arch = env::var("CARGO_CFG_TARGET_ARCH")?;
    let is_gnu_linux = env::var("CARGO_CFG_TARGET_OS")? == "linux" && env::var("CARGO_CFG_TARGET_ENV")? == "gnu";
    if !is_gnu_linux || !["x86_64", "aarch64"].contains(&arch.as_str()) {
        println!("cargo::error=cuda_emu needs Linux with glibc on x86-64 or AArch64; on Windows, use WSL");
        return Ok(());
    }

    let [driver, runtime] = ["jump_table.s", "runtime_table.s"].map(|name| out.join(name));
    fs::write(&driver, jump_table(&arch, &fs::read_to_string("symbols.txt")?, "")?)?;
    link(&out.join("jump_table.bin"), "libcuda.so.1", &[driver.into()])?;

    // Linking it against that table makes it depend on `libcuda.so.1`, where the loader then finds all other symbols.
    let relay = out.join("relay_table.s");
    fs::write(&relay, jump_table(&arch, &fs::read_to_string("relay_symbols.txt")?, "")?)?;
    let inputs = [relay.into(), "-Wl,--no-as-needed".into(), out.join("jump_table.bin").into()];
    link(&out.join("relay_table.bin"), "libcuda.so", &inputs)?;

    fs::write(&runtime, jump_table(&arch, &fs::read_to_string("runtime_symbols.txt")?, connect_first(&arch))?)?;
    for major in [12, 13] {
        // Programs ask for NVIDIA's symbols by a version that is named after the library.
        let (soname, versions) = (format!("libcudart.so.{major}"), out.join("versions.map"));
        fs::write(&versions, format!("{soname} {{ global: cuda[A-Z]*; __cuda*; local: *; }};"))?;
        let mut script = OsString::from("--version-script=");
        script.push(versions);
        let options = ["-fPIC", "-O", "-fno-stack-protector", &format!("-DMAJOR={major}"), CONNECT, "-ldl", "-lc"];
        let inputs = [runtime.clone().into(), "-Xlinker".into(), script].into_iter().chain(options.map(OsString::from));
        link(&out.join(format!("runtime_{major}.bin")), &soname, &inputs.collect::<Vec<_>>())?;
    }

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
/// to `cuda_emu_table[0]` with `i` as the argument. src/library.rs fills the table. Until then, a stub that finds
/// both null runs `if_unconnected`, with its own address in the scratch register.
fn jump_table(arch: &str, symbols: &str, if_unconnected: &str) -> Result<String> {
    let mut text =
        String::from(".pushsection .text.cuda_emu, \"ax\"\n.balign 32\n.globl cuda_emu_stubs\ncuda_emu_stubs:\n");
    for (index, name) in symbols.lines().enumerate() {
        let slot = 8 * (1 + index);
        writeln!(text, ".balign 32\n.globl {name}\n.type {name}, %function\n{name}:")?;
        if arch == "x86_64" {
            writeln!(text, "0: movq .Ltable+{slot}(%rip), %rax\nmovl ${index}, %r10d")?;
            writeln!(text, "leaq 0b(%rip), %r11\njmp .Ldispatch")?;
        } else {
            writeln!(text, "0: adrp x17, .Ltable\nadd x17, x17, :lo12:.Ltable\nldr x16, [x17, #{slot}]")?;
            writeln!(text, "mov w9, #{index}\nadr x10, 0b\nb .Ldispatch")?;
        }
    }
    if arch == "x86_64" {
        writeln!(text, ".Ldispatch: testq %rax, %rax\njz 1f\njmp *%rax")?;
        writeln!(text, "1: movq .Ltable(%rip), %rax\ntestq %rax, %rax\njz 2f\nmovl %r10d, %edi\njmp *%rax")?;
    } else {
        writeln!(text, ".Ldispatch: cbnz x16, 1f\nldr x16, [x17]\ncbz x16, 2f\nmov w0, w9\n1: br x16")?;
    }
    writeln!(text, "2: {if_unconnected}")?;
    writeln!(text, ".popsection\n.pushsection .bss.cuda_emu, \"aw\", %nobits\n.balign 8\n.globl cuda_emu_table")?;
    writeln!(text, "cuda_emu_table:\n.Ltable: .zero {}\n.popsection", 8 * (1 + symbols.lines().count()))?;
    Ok(text)
}

/// Assembly that calls `cuda_emu_connect` with the argument registers kept, and then tries the stub again.
fn connect_first(arch: &str) -> &'static str {
    if arch == "x86_64" {
        "pushq %rdi; pushq %rsi; pushq %rdx; pushq %rcx; pushq %r8; pushq %r9; pushq %r11
        call cuda_emu_connect
        popq %r11; popq %r9; popq %r8; popq %rcx; popq %rdx; popq %rsi; popq %rdi
        jmp *%r11"
    } else {
        "stp x29, x30, [sp, #-96]!; stp x0, x1, [sp, #16]; stp x2, x3, [sp, #32]; stp x4, x5, [sp, #48]
        stp x6, x7, [sp, #64]; stp x8, x10, [sp, #80]
        bl cuda_emu_connect
        ldp x8, x16, [sp, #80]; ldp x6, x7, [sp, #64]
        ldp x4, x5, [sp, #48]; ldp x2, x3, [sp, #32]; ldp x0, x1, [sp, #16]; ldp x29, x30, [sp], #96
        br x16"
    }
}

/// A library's file must not have its SONAME: cargo puts build folders on the library path, where it would hide a GPU.
fn link(library: &Path, soname: &str, inputs: &[OsString]) -> Result<()> {
    let compiler = env::var("CC").or_else(|_| env::var("RUSTC_LINKER")).unwrap_or_else(|_| "cc".to_owned());
    let mut words = compiler.split_whitespace();
    let status = Command::new(words.next().unwrap_or("cc"))
        .args(words)
        .args(["-shared", "-nostdlib", "-s", "-Wa,--noexecstack", &format!("-Wl,-soname,{soname},-z,nodelete"), "-o"])
        .arg(library)
        .args(inputs)
        .status()
        .map_err(|error| format!("cannot run the C compiler `{compiler}`: {error}"))?;
    Ok(status.success().then_some(()).ok_or(format!("`{compiler}` could not build the jump table for {soname}"))?)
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
