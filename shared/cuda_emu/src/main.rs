//! The launcher. This one file is both a program and the `libcuda` that it serves: see build.rs.
//!
//! Keep the code here minimal. rustc compiles it for an executable, whose thread-local variables a library cannot have.
//! For the same reason, the launcher cannot be built with LTO.

use std::arch::global_asm;
use std::process::ExitCode;

global_asm!(include_str!(concat!(env!("OUT_DIR"), "/interpreter.s")), options(raw));

// A library is linked without the C runtime's `_start`, so these hand `main` and the kernel's stack to glibc.
#[cfg(target_arch = "x86_64")]
global_asm!(
    include_str!(concat!(env!("OUT_DIR"), "/jump_table.s")),
    ".globl cuda_emu_start",
    "cuda_emu_start:",
    "xorl %ebp, %ebp",
    "movq main@GOTPCREL(%rip), %rdi",
    "popq %rsi",       // argc
    "movq %rdx, %r9",  // the loader's exit hook
    "movq %rsp, %rdx", // argv
    "xorl %ecx, %ecx", // no init hook
    "xorl %r8d, %r8d", // no fini hook
    "andq $-16, %rsp",
    "pushq %rax",
    "pushq %rsp", // the stack's end
    "call *__libc_start_main@GOTPCREL(%rip)",
    options(raw, att_syntax)
);
#[cfg(target_arch = "aarch64")]
global_asm!(
    include_str!(concat!(env!("OUT_DIR"), "/jump_table.s")),
    ".balign 4",
    ".globl cuda_emu_start",
    "cuda_emu_start:",
    "mov x29, #0",
    "mov x30, #0",
    "mov x5, x0", // the loader's exit hook
    "adrp x0, :got:main",
    "ldr x0, [x0, :got_lo12:main]",
    "ldr x1, [sp]",   // argc
    "add x2, sp, #8", // argv
    "mov x3, #0",     // no init hook
    "mov x4, #0",     // no fini hook
    "mov x6, sp",     // the stack's end
    "bl __libc_start_main",
    options(raw)
);

unsafe extern "C" {
    static mut cuda_emu_table: usize;
    static cuda_emu_stubs: u8;
}

/// The dynamic loader calls this when a program opens this file as its `libcuda`.
#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = {
    extern "C" fn on_load() {
        // SAFETY: both symbols are those of the jump table above, and nothing can call it before loading has ended.
        unsafe { cuda_emu::launcher::serve(&raw mut cuda_emu_table, &raw const cuda_emu_stubs) }
    }
    on_load
};

fn main() -> ExitCode {
    cuda_emu::launcher::main()
}
