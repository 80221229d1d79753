//! PTX text as a tree. The grammar is generic (opcode, modifiers, operands); `isa` gives instructions their meaning.

mod debug_info;
mod declaration;
mod expression;
mod lexer;
mod parser;

pub(crate) use debug_info::SourceVariable;
pub(crate) use parser::parse;

use crate::isa::Type;
use crate::rules::Level;

/// Text that is not PTX.
#[derive(Debug)]
pub(crate) struct SyntaxError {
    pub line: u32,
    pub message: String,
}

/// One PTX text.
#[derive(Debug, Default)]
pub(crate) struct Unit<'a> {
    pub level: Level,
    pub version_line: u32,
    pub files: Vec<(u32, String)>,
    pub variables: Vec<Variable<'a>>,
    pub functions: Vec<Function<'a>>,
    /// The line of each `.alias`, the name that it gives, and the function that gets it.
    pub aliases: Vec<(u32, &'a str, &'a str)>,
    /// Only a debug build has these.
    pub source_variables: Vec<SourceVariable<'a>>,
}

/// Where a variable lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Storage {
    Register,
    Parameter,
    Local,
    Shared,
    Global,
    Constant,
}

impl Storage {
    pub fn named(name: &str) -> Option<Self> {
        let all = [Self::Register, Self::Parameter, Self::Local, Self::Shared, Self::Global, Self::Constant];
        all.into_iter().find(|storage| storage.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Register => "reg",
            Self::Parameter => "param",
            Self::Local => "local",
            Self::Shared => "shared",
            Self::Global => "global",
            Self::Constant => "const",
        }
    }

    /// Whether an instruction that names no space can reach a variable here by its name.
    pub fn is_generic(self) -> bool {
        matches!(self, Self::Local | Self::Shared | Self::Global)
    }
}

/// Which other units see a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Linkage {
    Private,
    Visible,
    External,
}

#[derive(Clone, Debug)]
pub(crate) struct Variable<'a> {
    pub line: u32,
    /// The tokens that come before it.
    pub place: usize,
    pub name: &'a str,
    pub storage: Storage,
    pub linkage: Linkage,
    pub managed: bool,
    pub element: Type,
    /// 2 or 4 for `.v2` and `.v4`, else 1.
    pub vector: usize,
    pub align: usize,
    pub bytes: usize,
    /// `%r<8>` declares `%r0` to `%r7`.
    pub numbered: Option<u32>,
    pub initial: Vec<Initial<'a>>,
}

/// One element of an initialiser.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Initial<'a> {
    Number(Number),
    /// The zeros that fill a short row.
    Padding,
    /// The bits of `name`'s address plus `offset` that `mask` selects, moved down to bit 0.
    Address {
        name: &'a str,
        offset: i64,
        mask: u64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Number {
    Integer(i64),
    /// `0f3F800000`: kept as bits, so that a NaN keeps its payload.
    Single(u32),
    Double(f64),
}

#[derive(Debug)]
pub(crate) struct Function<'a> {
    pub line: u32,
    /// The tokens that come before it.
    pub place: usize,
    pub name: &'a str,
    pub linkage: Linkage,
    pub is_kernel: bool,
    pub results: Vec<Variable<'a>>,
    pub parameters: Vec<Variable<'a>>,
    pub bounds: LaunchBounds,
    /// `None` for a declaration.
    pub body: Option<Vec<Statement<'a>>>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct LaunchBounds {
    pub max_threads: Option<u32>,
    pub required_block: Option<[u32; 3]>,
    pub min_blocks: Option<u32>,
    pub max_registers: Option<u32>,
    pub required_cluster: Option<[u32; 3]>,
    pub needs_cluster: bool,
    pub max_cluster_blocks: Option<u32>,
}

/// File number, line and column, as `.loc` gives them.
pub(crate) type Position = [u32; 3];

#[derive(Debug)]
pub(crate) enum Statement<'a> {
    OpenScope,
    CloseScope,
    Declare(Variable<'a>),
    Label {
        name: &'a str,
        line: u32,
    },
    /// The labels that a `brx.idx` chooses from.
    BranchTargets {
        name: &'a str,
        labels: Vec<&'a str>,
    },
    Position {
        at: Position,
        inlined_at: Option<Position>,
    },
    Instruction(Instruction<'a>),
}

#[derive(Debug)]
pub(crate) struct Instruction<'a> {
    pub line: u32,
    pub guard: Option<Name<'a>>,
    pub opcode: &'a str,
    pub modifiers: Vec<&'a str>,
    pub operands: Vec<Operand<'a>>,
}

/// A register, variable, function or label: `%r1`, `!%p`, `%tid.x`, `table+8`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Name<'a> {
    pub text: &'a str,
    pub suffix: Option<&'a str>,
    /// Written with `!` or `-` in front.
    pub negated: bool,
    pub offset: i64,
}

impl<'a> Name<'a> {
    pub fn plain(text: &'a str) -> Self {
        Self { text, suffix: None, negated: false, offset: 0 }
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Operand<'a> {
    Name(Name<'a>),
    Number(Number),
    /// `[base + offset]`.
    Address {
        base: Option<&'a str>,
        offset: i64,
    },
    /// `array[index + 1]`, where the index is a register. `stride` and `offset` are in bytes.
    Element {
        array: &'a str,
        index: &'a str,
        stride: i64,
        offset: i64,
    },
    /// `{a, b}`, or a call's `(a, b)`.
    List(Vec<Operand<'a>>),
    /// `a|b`: two results.
    Pair(Name<'a>, Name<'a>),
}
