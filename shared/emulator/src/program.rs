//! Decoded PTX: what `load` builds and `run` executes.

use std::ops::Range;
use std::sync::Arc;

use crate::isa::{Hopper, Multiply, QuickMultiply, Tile, Type};
use crate::lanes::{Mask, Register, Registers};
use crate::run::Builtin;
use crate::timing::Price;
use crate::{Location, SourceLine};

/// An instruction's index in `Program::code`.
pub(crate) type Pc = u32;

/// The race detector keeps a `Pc` in this many bits.
pub(crate) const PC_BITS: u32 = 22;

#[derive(Default)]
pub(crate) struct Program {
    pub code: Vec<Instruction>,
    /// Where each instruction of `code` came from.
    pub origins: Vec<Origin>,
    pub functions: Vec<Function>,
    pub shared: Vec<SharedVariable>,
}

#[derive(Clone, Default)]
pub(crate) struct Origin {
    pub source: Arc<[SourceLine]>,
    pub ptx_line: u32,
    pub ptx_text: Arc<str>,
    /// False for the further steps of a PTX instruction that was decoded into several, and for added jumps.
    pub counted: bool,
    /// All of it is on the first step.
    pub price: Price,
}

impl Origin {
    pub fn location(&self) -> Location {
        Location { source: self.source.to_vec(), ptx_line: self.ptx_line, ptx_text: self.ptx_text.to_string() }
    }
}

#[derive(Clone)]
pub(crate) struct SharedVariable {
    pub name: String,
    /// `None` for `extern __shared__`, whose size the launch gives.
    pub bytes: Option<usize>,
    pub align: usize,
}

#[derive(Default)]
pub(crate) struct Function {
    pub name: String,
    /// Set for a function that the driver provides; it has no code.
    pub builtin: Option<Builtin>,
    pub is_kernel: bool,
    pub kernel: Option<Arc<Entry>>,
    pub code: Range<Pc>,
    pub slots: u32,
    /// The most 32-bit values that are live at once.
    pub pressure: u32,
    /// The most that one of its loops changes and hands from round to round.
    pub carried: u32,
    /// The registers that hold a value from the start.
    pub presets: Vec<(Register, Preset)>,
    /// The first holds the parameters of this function and of the calls it makes.
    pub locals: Vec<LocalVariable>,
    pub parameters: Vec<Place>,
    pub results: Vec<Place>,
    /// Whether it stores values of different sizes side by side, as it would the members of a struct.
    pub stores_members: bool,
}

#[derive(Clone, Default)]
pub(crate) struct LocalVariable {
    pub bytes: usize,
    /// Its name in the source, if it has moved out of a debug build's depot.
    pub name: Option<Arc<str>>,
}

/// What `locals` take on a GPU, where those with a name lie within another.
pub(crate) fn stack_bytes(locals: &[LocalVariable]) -> usize {
    locals.iter().filter(|local| local.name.is_none()).map(|local| local.bytes).sum()
}

/// What a kernel needs for a launch, counting every function that it can reach.
pub(crate) struct Entry {
    pub info: crate::KernelInfo,
    /// For each of `Program::shared`, its offset in the block's shared memory, if this kernel uses it.
    pub shared_offsets: Vec<Option<usize>>,
    pub dynamic_shared_offset: usize,
    /// Whether a block can see what another is doing, so that the order in which blocks run could show.
    pub blocks_communicate: bool,
    /// Whether what it copies may be a struct, as its parameters' types or its stores suggest.
    pub handles_structs: bool,
    /// Whether it has a fence that reaches beyond its block.
    pub has_device_fence: bool,
    /// Whether it has a fence or an atomic that reaches the host.
    pub has_system_scope: bool,
    /// The registers that a thread is sure to be given; 0 if the kernel sets a limit, under which ptxas would spill.
    pub fewest_registers: u32,
}

/// Where an argument or a result of a call is kept.
#[derive(Clone, Debug)]
pub(crate) enum Place {
    Register(Register),
    /// Bytes of the function's first local variable.
    Memory(Range<usize>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Preset {
    Constant(u64),
    /// The register may be read before it is written.
    Undefined,
    Special(Special),
    /// Part of the kernel's arguments.
    Argument {
        offset: usize,
        ty: Type,
    },
    /// The address of one of `Program::shared`.
    Shared {
        index: usize,
        generic: bool,
    },
    /// A generic address in one of `Function::locals`.
    Local {
        variable: usize,
        offset: usize,
    },
    /// The address of one of `Program::functions`.
    Function(usize),
}

/// A special register. The number is the axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Special {
    ThreadIndex(usize),
    BlockSize(usize),
    BlockIndex(usize),
    GridSize(usize),
    ClusterIndex(usize),
    Clusters(usize),
    IndexInCluster(usize),
    ClusterSize(usize),
    /// The block's number in its cluster, and how many there are.
    Rank,
    Ranks,
    HasClusters,
    Lane,
    Warp,
    WarpsPerSm,
    Multiprocessor,
    Multiprocessors,
    /// The lanes below, at and above this one.
    LaneMask([bool; 3]),
    DynamicSharedBytes,
    TotalSharedBytes,
    /// The shared memory that the driver sets aside for cooperative groups.
    ReservedShared,
    /// The address of a cooperative launch's grid barrier, shifted down by this many bits.
    GridWorkspace(u32),
}

pub(crate) struct Instruction {
    pub op: Op,
    pub guard: Option<Guard>,
    /// The registers written, then those read.
    pub registers: Box<[Register]>,
    pub written: u8,
    /// How many instructions from this one on are computations with no guard, which can run without a pause.
    pub straight: u16,
}

impl Instruction {
    #[inline(always)]
    pub fn outputs(&self) -> &[Register] {
        &self.registers[..self.written.into()]
    }

    #[inline(always)]
    pub fn inputs(&self) -> &[Register] {
        &self.registers[self.written.into()..]
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Guard {
    pub register: Register,
    pub negated: bool,
}

/// Computes `operands[0]` from the other operands, in the masked lanes.
pub(crate) type Compute = Box<dyn Fn(&mut Registers, &[Register], Mask) + Send + Sync>;

/// An operation. Those that touch memory take the address as their first input.
pub(crate) enum Op {
    Compute(Compute, Dependence),
    Load(Access),
    Store(Access),
    Atomic(Access, Box<Atomic>),
    Fence(Scope),
    /// Inputs: the shared address, the global address, and how many bytes to read before filling with zeros.
    CopyAsync(Box<[Access; 2]>),
    CommitCopies,
    /// Waits until at most this many groups of copies are pending.
    WaitCopies(u32),
    Mbarrier(Access, MbarrierOp),
    /// Inputs: the member mask, then up to three operands.
    Collective(Collective),
    ActiveMask,
    Clock,
    LoadMatrix {
        access: Access,
        transpose: bool,
    },
    StoreMatrix {
        access: Access,
        transpose: bool,
    },
    TransposeMatrix,
    /// Inputs: the address, the stride, then the fragment if it is stored.
    MoveTile(Box<Tile>),
    Multiply(Box<(Multiply, Option<QuickMultiply>)>),
    Hopper(Box<Hopper>),
    Branch(Pc),
    /// Input: an index into the targets.
    BranchTable(Box<[Pc]>),
    Call(Box<Call>),
    /// `alloca`. Input: the bytes wanted.
    Allocate,
    Return,
    Exit,
    Trap,
    Nothing,
}

impl Op {
    /// The instructions that this one can jump to.
    pub fn targets(&mut self) -> &mut [Pc] {
        match self {
            Self::Branch(target) => std::slice::from_mut(target),
            Self::BranchTable(targets) => targets,
            _ => &mut [],
        }
    }

    /// Its access, if it is one by which a thread sets a flag for others.
    #[inline(always)]
    pub fn flag_set(&self) -> Option<&Access> {
        match self {
            Self::Store(access) if access.strong.is_some() => Some(access),
            Self::Atomic(access, atomic) if atomic.overwrites => Some(access),
            _ => None,
        }
    }

    /// Whether lanes that run it never go on to the next instruction.
    pub fn leaves(&self) -> bool {
        matches!(self, Self::Branch(_) | Self::BranchTable(_) | Self::Return | Self::Exit | Self::Trap)
    }
}

/// How a result depends on its inputs, for following uninitialized values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dependence {
    All,
    /// On both, which it adds as integers.
    Sum,
    /// It is its one input, or that address in another space.
    Copy,
    /// On the first or the second input, as the third chooses.
    Selected,
    /// On all, unless one has this value: 0 for `and`, true for `or`.
    Unless(u64),
    /// It moves bits about, as when it packs fields side by side; unused ones are often left unset.
    Packed,
    /// Each bit on the same bit of every input.
    Bitwise,
    /// Each 16-bit half on the same half of every input.
    Halves,
}

impl Dependence {
    /// For an instruction that names none.
    pub fn usual(opcode: &str, result: Type, inputs: &[Type]) -> Self {
        let is_integer = |ty: &Type| ty.format().is_none();
        match (opcode, result) {
            _ if result == Type::Predicate => Self::All,
            ("shl" | "shr" | "shf" | "bfe", _) | ("cvt", Type::Pair(_)) => Self::Packed,
            ("cvt", _) if is_integer(&result) && inputs.iter().all(is_integer) => Self::Packed,
            ("xor" | "not" | "lop3", _) => Self::Bitwise,
            (_, Type::Pair(_)) => Self::Halves,
            _ => Self::All,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Space {
    Generic,
    Global,
    Shared,
    Local,
    Constant,
    Parameter,
}

/// The threads for which an atomic or a fence holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scope {
    Block,
    Device,
}

/// What more there is to a strong access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Semantics {
    /// Nothing: it is a relaxed atomic, or a volatile load that waits on a flag.
    Plain,
    /// It needs no fence after it.
    Acquire,
    /// A volatile store, or a volatile load of data. Two of them can race.
    Volatile,
    /// A volatile load whose value is only tested, as a flag is, but not waited for.
    Tested,
}

impl Semantics {
    pub fn named(modifiers: &[&str]) -> Self {
        let named = |name: &&str| match *name {
            "volatile" => Some(Self::Volatile),
            "acquire" | "acq_rel" => Some(Self::Acquire),
            _ => None,
        };
        modifiers.iter().find_map(named).unwrap_or(Self::Plain)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Access {
    pub space: Space,
    pub offset: i64,
    pub element: Type,
    /// All that one lane moves, which its address must be a multiple of.
    pub bytes: u32,
    /// Set for atomic and volatile accesses, which may meet each other without a race, unless `semantics` says otherwise.
    pub strong: Option<Scope>,
    pub semantics: Semantics,
    /// The load or the store of something like `*place += x`.
    pub is_update: bool,
    /// A plain load of a place that the same code then updates atomically, as in a compare-and-swap loop.
    pub is_peek: bool,
    /// A load whose value helps to decide whether a loop around it ends.
    pub may_end_loop: bool,
    /// An ordinary load from global or shared memory, of 32-bit elements or of one unsigned 16-bit one, into 32-bit
    /// registers.
    pub is_plain_words: bool,
}

impl Access {
    pub fn plain(space: Space, element: Type, count: usize) -> Self {
        Self {
            space,
            offset: 0,
            element,
            bytes: (element.bytes() * count) as u32,
            strong: None,
            semantics: Semantics::Plain,
            is_update: false,
            is_peek: false,
            may_end_loop: false,
            is_plain_words: false,
        }
    }
}

pub(crate) struct Atomic {
    pub update: Box<Update>,
    /// Whether memory ends up the same in whichever order threads apply it (for floats, up to rounding).
    pub commutes: bool,
    /// Whether the new value owes nothing to the old one.
    pub overwrites: bool,
    /// Whether doing it twice is as doing it once, so that code may look first to see if it is needed.
    pub is_idempotent: bool,
}

/// The new value of an atomic's place, from the old value and two operands; the flag is set in shared memory.
pub(crate) type Update = dyn Fn([u64; 3], bool) -> u64 + Send + Sync;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MbarrierOp {
    Init,
    Invalidate,
    Arrive {
        drop: bool,
        /// Its operand is bytes to expect, and not a count of arrivals.
        expects: bool,
    },
    ExpectBytes,
    CompleteBytes,
    /// The thread's pending copies arrive; unless `counted`, the expected count is raised first to make up for it.
    CopiesArrive {
        counted: bool,
    },
    Test {
        parity: bool,
    },
}

/// An operation at which lanes wait for each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Collective {
    SyncWarp,
    Shuffle(Shuffle),
    Vote(Vote),
    Elect,
    MatchAny,
    MatchAll,
    Reduce(Reduction),
    /// Operands: the barrier's number, its thread count or 0 for all, a predicate to reduce, and whether the whole warp
    /// must arrive by this one instruction.
    Barrier(BarrierOp),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Vote {
    All,
    Any,
    Uniform,
    Ballot,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reduction {
    Add,
    And,
    Or,
    Xor,
    Min { signed: bool },
    Max { signed: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BarrierOp {
    Sync,
    Arrive,
    Count,
    And,
    Or,
}

/// A call. Its last input is the function's address. Register arguments and results are listed among the
/// instruction's own, in order; `None` stands for the next of those.
pub(crate) struct Call {
    pub arguments: Vec<Option<Range<usize>>>,
    pub results: Vec<Option<Range<usize>>>,
    /// Whether the function is known only at run time.
    pub indirect: bool,
}
