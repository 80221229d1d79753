//! Takes a file through `mlir-opt`, a stage at a time, and loads the PTX that comes out.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::{env, fs};

use cudarc::driver::{CudaFunction, LaunchConfig};
use cudarc::nvrtc::Ptx;
use lesson::{Error, Result, Run};
use walkthrough::tool::{self, Folder};

/// A stage's name, and its passes.
type Stage = (&'static str, &'static str);

const LOOPS: Stage = ("loops", "convert-linalg-to-parallel-loops");
const TILES: Stage = ("tiles", "scf-parallel-loop-tiling{parallel-loop-tile-sizes=32,8 no-min-max-bounds}");
const LAUNCH: Stage =
    ("launch", "func.func(gpu-map-parallel-loops),convert-parallel-loops-to-gpu,lower-affine,canonicalize");
const KERNEL: Stage = ("kernel", "gpu-launch-sink-index-computations,gpu-kernel-outlining,canonicalize");
const GUARDS: Stage = ("guards", "canonicalize,convert-vector-to-scf{full-unroll},canonicalize");
/// A memref of a fixed shape is passed as a bare pointer, where any other takes seven parameters.
const NVVM: Stage = (
    "nvvm",
    "gpu.module(lower-affine,convert-scf-to-cf,convert-vector-to-llvm,\
     convert-gpu-to-nvvm{use-bare-ptr-memref-call-conv=1},reconcile-unrealized-casts)",
);

pub const FROM_LINALG: [Stage; 5] = [LOOPS, TILES, LAUNCH, KERNEL, NVVM];
pub const FROM_GPU: [Stage; 2] = [GUARDS, NVVM];

/// Passes come and go between releases, and these are LLVM 19's.
static MLIR_OPT: LazyLock<Result<OsString>> = LazyLock::new(|| {
    let is_19 = |name: &OsString| {
        let version = Command::new(name).arg("--version").output();
        version.is_ok_and(|said| String::from_utf8_lossy(&said.stdout).contains("version 19."))
    };
    let found = ["mlir-opt-19", "mlir-opt"].map(OsString::from).into_iter().find(is_19);
    found.ok_or_else(|| Error::unavailable("needs mlir-opt of LLVM 19; `apt install mlir-19-tools` installs it"))
});

pub struct Lowered {
    pub kernel: CudaFunction,
    /// The text of the last stage before NVVM.
    gpu_dialect: String,
}

impl Lowered {
    /// The grid and block that the passes chose.
    pub fn launch(&self) -> Result<LaunchConfig> {
        let size = |attribute: &str| {
            let list = self.gpu_dialect.split_once(&format!("{attribute} = array<i32: "))?.1.split_once('>')?.0;
            let mut extents = list.split(", ").map(|extent| extent.parse().ok());
            Some((extents.next()??, extents.next()??, extents.next()??))
        };
        let sizes = size("known_grid_size").zip(size("known_block_size"));
        let (grid_dim, block_dim) =
            sizes.ok_or_else(|| Error::input("the passes found no launch of a fixed size in it"))?;
        Ok(LaunchConfig { grid_dim, block_dim, shared_mem_bytes: 0 })
    }
}

/// Lowers the open row's file, with its type aliases given these `shapes`, and notes what each stage holds. Its kernel
/// takes this many `arrays`.
pub fn lower(run: &mut Run, shapes: &[(&str, [usize; 2])], arrays: usize, stages: &[Stage]) -> Result<Lowered> {
    let (mlir_opt, folder, source) = (MLIR_OPT.as_ref().map_err(Clone::clone)?, Folder::new()?, run.step_source()?);
    let rejected = |log: &str| tool::rejected(run, &source, log);
    let mut file = folder.add_source(&source)?;
    let name = file.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let text = with_shapes(source.text(), shapes).map_err(|log| rejected(&log))?;
    folder.write(&name, &text)?;

    // LLVM 19 knows no later chip, but a driver compiles this PTX for any.
    let chip = tool::capability(run)?.min(90);
    let to_ptx = format!(
        "nvvm-attach-target{{chip=sm_{chip} features=+ptx78 O=3}},ensure-debug-info-scope-on-llvm-func,\
         gpu-module-to-binary{{format=isa}}"
    );
    let mut texts = vec![("source", text)];
    for (number, (stage, passes)) in stages.iter().copied().chain([("ptx", to_ptx.as_str())]).enumerate() {
        let mut command = Command::new(mlir_opt);
        // Locations pass from stage to stage, and end in the PTX's line table.
        command.arg("--mlir-print-debuginfo").arg(format!("--pass-pipeline=builtin.module({passes})")).arg(&file);
        let ran = command
            .stdin(Stdio::null())
            .output()
            .map_err(|error| Error::unavailable(format!("needs mlir-opt: {error}")))?;
        if !ran.status.success() {
            return Err(rejected(&format!("in the stage `{stage}`: {}", folder.shorten(&ran.stderr))));
        }
        file = folder.write(&format!("stage {number}"), &ran.stdout)?;
        texts.push((stage, String::from_utf8_lossy(&ran.stdout).into_owned()));
    }
    let ptx = texts.pop().and_then(|(_, binary)| assembly_in(&binary)).ok_or_else(|| rejected("it holds no kernel"))?;
    let kernel = tool::load(run, Ptx::from_src(&ptx), only_kernel(&ptx, arrays).map_err(|log| rejected(&log))?)?;

    keep(&name, &texts, &ptx)?;
    let summary: String = texts.iter().map(|(stage, text)| format!("{stage:<7}{}\n", census(text))).collect();
    let instructions = ptx.lines().filter(|line| line.ends_with(';') && !line.trim_start().starts_with('.')).count();
    run.note(format!("The operations of each stage, by dialect:\n{summary}ptx    {instructions} instructions"));
    Ok(Lowered { kernel, gpu_dialect: texts.swap_remove(stages.len() - 1).1 })
}

/// Turns `!matrix = memref<64x96xf32>` into the same with the case's shape.
fn with_shapes(text: &str, shapes: &[(&str, [usize; 2])]) -> Result<String, String> {
    shapes.iter().try_fold(text.to_owned(), |text, (alias, [rows, columns])| {
        let start = format!("!{alias} = memref<");
        let parts = text.split_once(&start).and_then(|(before, rest)| Some((before, rest.splitn(3, 'x').nth(2)?)));
        let (before, rest) =
            parts.ok_or(format!("it must have a line `{start}ROWSxCOLUMNSxTYPE>`, for the case's shape"))?;
        Ok(format!("{before}{start}{rows}x{columns}x{rest}"))
    })
}

/// The PTX in a `gpu.binary`. MLIR writes a string's awkward bytes as `\0A`.
fn assembly_in(binary: &str) -> Option<String> {
    let mut pieces = binary.split_once("assembly = \"")?.1.split('"').next()?.split('\\');
    let mut bytes = pieces.next()?.as_bytes().to_vec();
    for piece in pieces {
        bytes.push(u8::from_str_radix(piece.get(..2)?, 16).ok()?);
        bytes.extend(piece[2..].bytes());
    }
    // LLVM marks any PTX with a line table as `debug`, which would keep the driver from optimising it.
    Some(String::from_utf8_lossy(&bytes).trim_end_matches('\0').replacen(", debug\n", "\n", 1))
}

/// Its name. A launch trusts the kernel's parameters, so they must be the arrays and nothing else.
fn only_kernel(ptx: &str, arrays: usize) -> Result<&str, String> {
    let heads = Vec::from_iter(ptx.split(".entry ").skip(1).filter_map(|rest| rest.split_once(')')?.0.split_once('(')));
    match heads[..] {
        [(name, parameters)] if parameters.matches(".param").count() == arrays => Ok(name),
        _ => Err(format!("it must come to one kernel, whose parameters are the {arrays} arrays")),
    }
}

/// Such as "arith 4, memref 3, scf 2".
fn census(text: &str) -> String {
    let mut counts = BTreeMap::<&str, usize>::new();
    for line in text.lines().map(str::trim_start) {
        let operation = if line.starts_with('%') { line.split_once(" = ").map_or("", |(_, rest)| rest) } else { line };
        let dialect = operation.trim_start_matches('"').split_once('.').map(|(dialect, _)| dialect);
        if let Some(dialect) = dialect.filter(|name| name.bytes().all(|letter| letter.is_ascii_lowercase())) {
            *counts.entry(dialect).or_default() += 1;
        }
    }
    Vec::from_iter(counts.iter().map(|(dialect, count)| format!("{dialect} {count}"))).join(", ")
}

/// Saves every stage in the folder that `CUDA_KERNELS_KEEP` names, without the locations, which only clutter it.
fn keep(name: &str, texts: &[(&str, String)], ptx: &str) -> Result<()> {
    let Some(root) = env::var_os("CUDA_KERNELS_KEEP").filter(|root| !root.is_empty()) else { return Ok(()) };
    let folder = PathBuf::from(root).join(format!("{name}-stages"));
    let write = |file: &Path, text: &str| {
        let written = fs::create_dir_all(&folder).and_then(|()| fs::write(folder.join(file), text));
        written.map_err(|error| Error::input(format!("cannot write to {}: {error}", folder.display())))
    };
    for (number, (stage, text)) in texts.iter().enumerate() {
        write(format!("{number}_{stage}.mlir").as_ref(), &without_locations(text))?;
    }
    write(format!("{}.ptx", texts.len()).as_ref(), ptx)
}

fn without_locations(text: &str) -> String {
    let mut pieces = text.split(" loc(");
    let first = pieces.next().unwrap_or_default();
    let text = pieces.fold(first.to_owned(), |kept, piece| kept + piece.split_once(')').map_or("", |(_, rest)| rest));
    text.lines().filter(|line| !line.starts_with("#loc")).map(|line| format!("{line}\n")).collect()
}
