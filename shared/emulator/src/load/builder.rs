//! Collects the code of one function, and says what each name in it stands for.

use std::collections::HashMap;
use std::ops::Range;

use super::depot::Depot;
use super::symbols::{Global, Globals};
use crate::isa::{Decoded, Type};
use crate::lanes::Register;
use crate::memory::address;
use crate::program::{Compute, Dependence, Guard, Instruction, Op, Origin, Pc, Preset, Space, Special};
use crate::syntax::{Name, Operand};

/// A name that a function declares.
#[derive(Clone)]
pub(super) enum Symbol {
    Register(Register, Type),
    Vector(Vec<Register>, Type),
    /// Bytes of the kernel's arguments.
    Argument(Range<usize>),
    /// Bytes of the function's first local variable.
    Parameter(Range<usize>),
    Local(usize),
    Shared(usize),
    Label(Pc),
    BranchTargets(Vec<String>),
}

#[derive(Default)]
pub(super) struct Scope<'a> {
    pub names: HashMap<&'a str, Symbol>,
    /// `%r<8>`: the registers are made when they are first used. Their count, type and vector length.
    pub numbered: HashMap<&'a str, (u32, Type, usize)>,
}

/// Until `allocate` runs, every register has a slot number of its own, and branches hold label numbers.
pub(crate) struct Builder<'a> {
    pub vectorize: bool,
    globals: &'a Globals<'a>,
    pub(super) scopes: Vec<Scope<'a>>,
    pub(super) code: Vec<(Instruction, Origin)>,
    pub(super) register_count: u32,
    pub(super) presets: Vec<(Register, Preset)>,
    preset_index: HashMap<(Preset, bool), Register>,
    carry: Option<Register>,
    pub(super) depot: Depot,
    /// These two belong to the instruction that is being decoded.
    pub(super) guard: Option<Guard>,
    pub(super) origin: Origin,
}

impl<'a> Builder<'a> {
    pub(super) fn new(globals: &'a Globals<'a>, vectorize: bool) -> Self {
        Self {
            vectorize,
            globals,
            scopes: vec![Scope::default()],
            code: Vec::new(),
            register_count: 0,
            presets: Vec::new(),
            preset_index: HashMap::new(),
            carry: None,
            depot: Depot::default(),
            guard: None,
            origin: Origin::default(),
        }
    }

    pub fn emit(&mut self, op: Op, outputs: &[Register], inputs: &[Register]) {
        // The later steps of an instruction must still see the guard that an earlier one overwrites.
        if let Some(guard) = self.guard.take_if(|guard| outputs.contains(&guard.register)) {
            let register = self.temporary(Type::Predicate);
            let copy: Compute = Box::new(|registers, both, mask| registers.set(both[0], mask, registers.get(both[1])));
            self.emit(Op::Compute(copy, Dependence::Copy), &[register], &[guard.register]);
            self.guard = Some(Guard { register, ..guard });
        }
        let (registers, written) = ([outputs, inputs].concat().into(), outputs.len() as u8);
        self.code.push((Instruction { op, guard: self.guard, registers, written, straight: 0 }, self.origin.clone()));
        (self.origin.counted, self.origin.price) = (false, self.origin.price.of_later_steps());
    }

    pub fn temporary(&mut self, ty: Type) -> Register {
        self.register_count += 1;
        Register { slot: self.register_count - 1, wide: ty.is_wide() }
    }

    /// A new register, or a vector of them.
    pub(super) fn registers(&mut self, ty: Type, length: usize) -> Symbol {
        match length {
            1 => Symbol::Register(self.temporary(ty), ty),
            _ => Symbol::Vector((0..length).map(|_| self.temporary(ty)).collect(), ty),
        }
    }

    /// The flag that `add.cc` sets and `addc` reads.
    pub fn carry_flag(&mut self) -> Register {
        let carry = self.carry.unwrap_or_else(|| self.temporary(Type::Predicate));
        *self.carry.insert(carry)
    }

    pub fn constant(&mut self, bits: u64, ty: Type) -> Register {
        self.preset(Preset::Constant(ty.extend(bits)), ty)
    }

    pub fn special(&mut self, special: Special) -> Register {
        self.preset(Preset::Special(special), Type::U32)
    }

    pub(super) fn preset(&mut self, preset: Preset, ty: Type) -> Register {
        if let Some(&register) = self.preset_index.get(&(preset, ty.is_wide())) {
            return register;
        }
        let register = self.temporary(ty);
        self.preset_index.insert((preset, ty.is_wide()), register);
        self.presets.push((register, preset));
        register
    }

    fn find(&mut self, name: &'a str) -> Option<Symbol> {
        let digits = name.bytes().rev().take_while(u8::is_ascii_digit).count().min(10);
        for depth in (0..self.scopes.len()).rev() {
            let scope = &self.scopes[depth];
            if let Some(symbol) = scope.names.get(name) {
                return Some(symbol.clone());
            }
            let numbered = (name.len() - digits..name.len()).find_map(|split| {
                let &(count, ty, length) = scope.numbered.get(&name[..split])?;
                (name[split..].parse::<u32>().ok()? < count).then_some((ty, length))
            });
            if let Some((ty, length)) = numbered {
                let symbol = self.registers(ty, length);
                self.scopes[depth].names.insert(name, symbol.clone());
                return Some(symbol);
            }
        }
        None
    }

    pub fn type_of(&mut self, name: &'a str) -> Option<Type> {
        if let Some(Symbol::Register(_, ty) | Symbol::Vector(_, ty)) = self.find(name) { Some(ty) } else { None }
    }

    /// The parts of a whole vector register: `v.x`, `v.y` and so on.
    pub fn parts(&mut self, name: &Name<'a>) -> Option<Vec<Operand<'a>>> {
        let length = match self.find(name.text) {
            _ if name.suffix.is_some() => return None,
            Some(Symbol::Vector(parts, _)) => parts.len(),
            None if ["%tid", "%ntid", "%ctaid", "%nctaid"].contains(&name.text) => 4,
            _ => return None,
        };
        let part = |&axis| Operand::Name(Name { suffix: Some(axis), ..*name });
        Some(["x", "y", "z", "w"][..length].iter().map(part).collect())
    }

    pub fn is_predicate(&mut self, name: &'a str) -> bool {
        self.type_of(name) == Some(Type::Predicate)
    }

    /// The declared register that `name` stands for, if it stands for one.
    fn register(&mut self, name: &Name<'a>, ty: Type) -> Decoded<Option<Register>> {
        let (register, is_predicate) = match (self.find(name.text), name.suffix) {
            (Some(Symbol::Register(register, declared)), None) => (register, declared == Type::Predicate),
            (Some(Symbol::Vector(parts, _)), Some(axis)) if axis.len() == 1 => {
                let part = "xyzw".find(axis).or("rgba".find(axis)).and_then(|index| parts.get(index));
                (*part.ok_or_else(|| format!("`{}` has no part `.{axis}`", name.text))?, false)
            }
            _ => return Ok(None),
        };
        if is_predicate != (ty == Type::Predicate) || (ty.is_wide() && !register.wide) {
            return Err(format!("`{}` has the wrong type", name.text));
        }
        Ok(Some(register))
    }

    pub fn destination(&mut self, name: &Name<'a>, ty: Type) -> Decoded<Register> {
        if name.text == "_" {
            return Ok(self.temporary(ty));
        }
        let register = self.register(name, ty)?.filter(|_| !name.negated && name.offset == 0);
        register.ok_or_else(|| format!("`{}` is not a declared register", name.text))
    }

    /// A register that holds the value of `name`: its own, a special register's, or a variable's address.
    pub fn source(&mut self, name: &Name<'a>, ty: Type) -> Decoded<Register> {
        if let Some(register) = self.register(name, ty)? {
            return Ok(register);
        }
        if ["%clock", "%clock64", "%globaltimer", "%globaltimer_lo"].contains(&name.text) {
            let time = self.temporary(ty);
            self.emit(Op::Clock, &[time], &[]);
            return Ok(time);
        }
        let preset = match special(name) {
            Some(preset) => preset,
            None => self.address_of(name.text)?,
        };
        Ok(self.preset(preset, ty))
    }

    fn address_of(&mut self, name: &'a str) -> Decoded<Preset> {
        Ok(match (self.find(name), self.globals.get(name)) {
            (Some(Symbol::Argument(bytes)), _) => Preset::Constant(address::PARAMETER + bytes.start as u64),
            (Some(Symbol::Parameter(bytes)), _) => Preset::Local { variable: 0, offset: bytes.start },
            (Some(Symbol::Local(variable)), _) => Preset::Local { variable, offset: 0 },
            (Some(Symbol::Shared(index)), _) | (None, Some(&Global::Shared(index))) => {
                Preset::Shared { index, generic: false }
            }
            (None, Some(&Global::Variable(address))) => Preset::Constant(address),
            (None, Some(&Global::Function(index))) => Preset::Function(index),
            (Some(_), _) => return Err(format!("`{name}` cannot be used here")),
            (None, None) => return Err(format!("`{name}` is not defined, and the emulator does not provide it")),
        })
    }

    /// The base and the offset of `[name + offset]` in `space`.
    pub fn address_at(&mut self, name: &'a str, offset: i64, space: Space) -> Decoded<(Register, i64)> {
        Ok(match self.depot.moved(name, offset) {
            Some(Preset::Local { variable, offset }) => {
                (self.preset(Preset::Local { variable, offset: 0 }, Type::B64), offset as i64)
            }
            _ => (self.address(name, space)?, offset),
        })
    }

    /// The base of an `[address]` in `space`.
    pub fn address(&mut self, name: &'a str, space: Space) -> Decoded<Register> {
        if let Some(Symbol::Register(register, _)) = self.find(name) {
            return Ok(register);
        }
        Ok(match self.address_of(name)? {
            Preset::Shared { index, .. } if space == Space::Generic => {
                self.preset(Preset::Shared { index, generic: true }, Type::B64)
            }
            shared @ Preset::Shared { .. } => self.preset(shared, Type::B32),
            other => self.preset(other, Type::B64),
        })
    }

    /// If `name` is a parameter of the kernel: registers that hold what a load into `outputs` would get.
    pub fn kernel_arguments(
        &mut self,
        name: &'a str,
        offset: i64,
        ty: Type,
        outputs: &[Register],
    ) -> Decoded<Option<Vec<Register>>> {
        let Some(Symbol::Argument(bytes)) = self.find(name) else { return Ok(None) };
        let offset = usize::try_from(offset).ok().filter(|offset| offset + outputs.len() * ty.bytes() <= bytes.len());
        let start = bytes.start + offset.ok_or_else(|| format!("it reads outside `{name}`"))?;
        let argument = |(index, output): (usize, &Register)| {
            let width = if output.wide { Type::B64 } else { Type::B32 };
            self.preset(Preset::Argument { offset: start + index * ty.bytes(), ty }, width)
        };
        Ok(Some(outputs.iter().enumerate().map(argument).collect()))
    }

    pub fn call_parameter(&mut self, name: &'a str) -> Option<Range<usize>> {
        if let Some(Symbol::Parameter(bytes)) = self.find(name) { Some(bytes) } else { None }
    }

    pub fn label(&self, name: &str) -> Decoded<Pc> {
        match self.scopes.iter().rev().find_map(|scope| scope.names.get(name)) {
            Some(&Symbol::Label(number)) => Ok(number),
            _ => Err(format!("`{name}` is not a label")),
        }
    }

    pub fn branch_targets(&mut self, name: &'a str) -> Decoded<Box<[Pc]>> {
        let Some(Symbol::BranchTargets(labels)) = self.find(name) else {
            return Err(format!("`{name}` is not a list of branch targets"));
        };
        labels.iter().map(|label| self.label(label)).collect()
    }
}

fn is_numbered(name: &str, stem: &str, count: u32) -> bool {
    name.strip_prefix(stem).and_then(|number| number.parse::<u32>().ok()).is_some_and(|number| number < count)
}

fn special(name: &Name) -> Option<Preset> {
    let axis = [["x", "r"], ["y", "g"], ["z", "b"]]
        .iter()
        .position(|axis| name.suffix.is_some_and(|suffix| axis.contains(&suffix)));
    let constant = |value| Some(Preset::Constant(value));
    Some(Preset::Special(match name.text.strip_prefix('%')? {
        "tid" | "ntid" | "ctaid" | "nctaid" if name.suffix == Some("w") => return constant(0),
        "tid" => Special::ThreadIndex(axis?),
        "ntid" => Special::BlockSize(axis?),
        "ctaid" => Special::BlockIndex(axis?),
        "nctaid" => Special::GridSize(axis?),
        "clusterid" | "nclusterid" | "cluster_ctaid" | "cluster_nctaid" if name.suffix == Some("w") => {
            return constant(0);
        }
        "clusterid" => Special::ClusterIndex(axis?),
        "nclusterid" => Special::Clusters(axis?),
        "cluster_ctaid" => Special::IndexInCluster(axis?),
        "cluster_nctaid" => Special::ClusterSize(axis?),
        "cluster_ctarank" => Special::Rank,
        "cluster_nctarank" => Special::Ranks,
        "is_explicit_cluster" => Special::HasClusters,
        "laneid" => Special::Lane,
        "warpid" => Special::Warp,
        "smid" => Special::Multiprocessor,
        "lanemask_lt" => Special::LaneMask([true, false, false]),
        "lanemask_le" => Special::LaneMask([true, true, false]),
        "lanemask_eq" => Special::LaneMask([false, true, false]),
        "lanemask_ge" => Special::LaneMask([false, true, true]),
        "lanemask_gt" => Special::LaneMask([false, false, true]),
        "dynamic_smem_size" => Special::DynamicSharedBytes,
        "total_smem_size" | "aggr_smem_size" => Special::TotalSharedBytes,
        "reserved_smem_offset_begin" | "reserved_smem_offset_0" | "reserved_smem_offset_1" => Special::ReservedShared,
        "envreg1" => Special::GridWorkspace(32),
        "envreg2" => Special::GridWorkspace(0),
        "nwarpid" => Special::WarpsPerSm,
        "nsmid" => Special::Multiprocessors,
        "gridid" => return constant(1),
        "clock_hi" | "globaltimer_hi" | "current_graph_exec" => return constant(0),
        other if is_numbered(other, "envreg", 32) || is_numbered(other.trim_end_matches("_64"), "pm", 8) => {
            return constant(0);
        }
        _ => return None,
    }))
}
