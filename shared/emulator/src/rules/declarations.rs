//! The rules for a text's header, and for the declarations of its variables and functions.

use super::{Checked, Level};
use crate::isa::Type;
use crate::syntax::{Function, Initial, LaunchBounds, Linkage, Number, Storage, Variable};

/// The last minor version of each major one that is closed.
const LAST_VERSIONS: [u32; 8] = [15, 23, 32, 43, 51, 65, 78, 88];
/// The newest that a CUDA 13.0 driver reads.
pub(crate) const NEWEST_VERSION: u32 = 90;

/// Each target, and the version that introduced it.
const TARGETS: [(u32, u32); 24] = [
    (10, 10),
    (11, 10),
    (12, 12),
    (13, 12),
    (20, 20),
    (21, 20),
    (30, 30),
    (32, 40),
    (35, 31),
    (37, 41),
    (50, 40),
    (52, 41),
    (53, 42),
    (60, 50),
    (61, 50),
    (62, 50),
    (70, 51),
    (72, 61),
    (75, 63),
    (80, 70),
    (86, 71),
    (87, 74),
    (89, 78),
    (90, 78),
];

pub(super) fn header(level: Level) -> Checked {
    let Level { version, target, is_specific } = level;
    if version < NEWEST_VERSION && !LAST_VERSIONS.iter().any(|&last| last / 10 == version / 10 && version <= last) {
        return Err(format!("there is no `.version {}.{}`", version / 10, version % 10));
    }
    let &(_, version) = TARGETS
        .iter()
        .find(|&&(known, _)| known == target)
        .ok_or_else(|| format!("there is no `.target sm_{target}`"))?;
    level
        .provides(Level { version: if is_specific { 80 } else { version }, ..level })
        .map_err(|cause| format!("`.target sm_{target}`: {cause}"))
}

pub(super) fn clusters(bounds: LaunchBounds, level: Level) -> Checked {
    let LaunchBounds { required_cluster, needs_cluster, max_cluster_blocks, .. } = bounds;
    if required_cluster.is_none() && !needs_cluster && max_cluster_blocks.is_none() {
        Ok(())
    } else if required_cluster.is_some_and(|sizes| sizes.contains(&0) || max_cluster_blocks.is_some()) {
        Err(".reqnctapercluster can neither have a size of 0 nor go with .maxclusterrank".into())
    } else {
        level
            .provides(Level { target: 90, ..Level::default() })
            .map_err(|cause| format!("a kernel has clusters: {cause}"))
    }
}

pub(super) fn variable(variable: &Variable) -> Checked {
    let Variable { name, storage, element, vector, .. } = *variable;
    let problem = if !element.is_declarable() {
        format!("cannot be declared as .{element}: use .b{}", element.bits())
    } else if element == Type::Predicate && (storage != Storage::Register || vector > 1) {
        "is a predicate, which only a plain .reg can be".into()
    } else if element.bytes() * vector > 16 {
        "is a vector of more than 128 bits".into()
    } else if storage == Storage::Register && variable.bytes != element.bytes() * vector {
        "is an array, which cannot be in registers".into()
    } else if !variable.initial.is_empty() && !matches!(storage, Storage::Global | Storage::Constant) {
        format!("is in .{}, which cannot have initial values", storage.name())
    } else if !variable.initial.is_empty() && variable.linkage == Linkage::External {
        "is .extern, and so cannot have initial values".into()
    } else if !variable.initial.iter().all(|initial| suits(initial, element)) {
        format!("is a .{element}, and has an initial value of another type")
    } else if storage == Storage::Parameter && vector > 1 && element != Type::B64 {
        "is a vector, which cannot be in .param: use .reg, or an array".into()
    } else if variable.bytes == 0 && variable.linkage != Linkage::External && storage != Storage::Parameter {
        "has no length, which only an .extern array may lack".into()
    } else {
        return Ok(());
    };
    Err(format!("`{name}` {problem}"))
}

fn suits(initial: &Initial, element: Type) -> bool {
    let is_float = matches!(initial, Initial::Number(Number::Single(_) | Number::Double(_)));
    match element {
        _ if matches!(initial, Initial::Padding) => true,
        Type::Bits(_) => true,
        Type::F32 | Type::F64 => is_float,
        _ => element.format().is_none() && !is_float,
    }
}

/// `earlier` is the declaration of the same name that came before, if one did.
pub(super) fn function(function: &Function, earlier: Option<&Function>) -> Checked {
    let alike = |a: &[Variable], b: &[Variable]| {
        let shape = |variable: &Variable| (variable.storage, variable.element, variable.bytes);
        a.iter().map(shape).eq(b.iter().map(shape))
    };
    let differs = |other: &&Function| {
        other.is_kernel != function.is_kernel
            || ![other.linkage, Linkage::Private].contains(&function.linkage)
            || !alike(&other.parameters, &function.parameters)
            || !alike(&other.results, &function.results)
    };
    let bounds = function.bounds;
    let problem = if let Some(earlier) = earlier.filter(differs) {
        format!("does not match its declaration on line {}", earlier.line)
    } else if let Some(earlier) = earlier.filter(|earlier| earlier.body.is_some()) {
        format!("is defined twice: it already has a body, on line {}", earlier.line)
    } else if function.linkage == Linkage::External && function.body.is_some() {
        "is .extern, and so cannot have a body".into()
    } else if function.is_kernel && !function.results.is_empty() {
        "is a kernel, which cannot have results".into()
    } else if function.is_kernel && function.parameters.iter().any(|each| each.storage != Storage::Parameter) {
        "is a kernel, whose parameters must be .param".into()
    } else if function.is_kernel && function.parameters.iter().any(|each| each.bytes == 0) {
        "is a kernel, whose parameters must each have a length".into()
    } else if !function.is_kernel && (bounds.max_threads.is_some() || bounds.required_block.is_some()) {
        "is not a kernel, and so cannot have launch bounds".into()
    } else if bounds.max_threads == Some(0) || bounds.required_block.is_some_and(|block| block.contains(&0)) {
        "has a launch bound of 0 threads".into()
    } else if bounds.max_threads.is_some() && bounds.required_block.is_some() {
        "cannot have both .maxntid and .reqntid".into()
    } else {
        return Ok(());
    };
    Err(format!("`{}` {problem}", function.name))
}
