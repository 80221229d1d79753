//! What each name is declared as, scope by scope.

use std::collections::{HashMap, HashSet};

use super::table::choice;
use super::{Checked, Checker, declarations};
use crate::isa::Type;
use crate::syntax::{Function, Name, Storage, Variable};

#[derive(Default)]
pub(super) struct Scope<'a> {
    variables: HashMap<&'a str, &'a Variable<'a>>,
    /// `%r<8>`, under `%r`.
    numbered: HashMap<&'a str, &'a Variable<'a>>,
    labels: HashSet<&'a str>,
}

impl<'a> Scope<'a> {
    pub fn find(&self, name: &str) -> Option<&'a Variable<'a>> {
        let digits = name.bytes().rev().take_while(u8::is_ascii_digit).count().min(10);
        let numbered = |split: usize| {
            let variable = *self.numbered.get(&name[..split])?;
            (name[split..].parse::<u32>().ok()? < variable.numbered?).then_some(variable)
        };
        self.variables.get(name).copied().or_else(|| (name.len() - digits..name.len()).find_map(numbered))
    }

    /// Returns whether the name is new.
    pub fn insert(&mut self, variable: &'a Variable<'a>) -> bool {
        let is_new = match variable.numbered {
            None => self.find(variable.name).is_none(),
            Some(count) => !self.variables.keys().any(|name| {
                name.strip_prefix(variable.name)
                    .and_then(|number| number.parse::<u32>().ok())
                    .is_some_and(|number| number < count)
            }),
        };
        let names = if variable.numbered.is_some() { &mut self.numbered } else { &mut self.variables };
        names.insert(variable.name, variable).is_none() && is_new
    }
}

pub(super) enum Meaning<'a> {
    Register {
        element: Type,
        length: usize,
    },
    Special(Type),
    Variable(&'a Variable<'a>),
    Function(&'a Function<'a>),
    Sink,
    /// A label, or a mistake that the decoder will name.
    Unknown,
}

impl<'a> Checker<'a> {
    /// Opens the scope of a function's parameters.
    pub fn enter(&mut self, function: &'a Function<'a>) {
        self.current = Some(function);
        self.open_scope();
    }

    pub fn open_scope(&mut self) {
        self.scopes.push(Scope::default());
    }

    pub fn close_scope(&mut self) {
        self.scopes.pop();
    }

    pub fn declare(&mut self, variable: &'a Variable<'a>) -> Checked {
        declarations::variable(variable)?;
        let is_new = self.scopes.last_mut().is_none_or(|scope| scope.insert(variable));
        if is_new { Ok(()) } else { Err(format!("`{}` is declared twice", variable.name)) }
    }

    pub fn label(&mut self, name: &'a str) -> Checked {
        let is_new =
            self.scopes.last_mut().is_none_or(|scope| scope.labels.insert(name) && !scope.variables.contains_key(name));
        if is_new { Ok(()) } else { Err(format!("`{name}` is defined twice")) }
    }

    pub(super) fn meaning(&self, name: &Name) -> Checked<Meaning<'a>> {
        let in_time = |place, line| match self.current {
            Some(current) if place > current.place => Err(format!("`{}` is not declared until line {line}", name.text)),
            _ => Ok(()),
        };
        let mut scopes = self.scopes.iter().enumerate().rev();
        if let Some((depth, variable)) = scopes.find_map(|(depth, scope)| Some((depth, scope.find(name.text)?))) {
            if depth == 0 {
                in_time(variable.place, variable.line)?;
            }
            return Ok(match variable.storage {
                Storage::Register => Meaning::Register { element: variable.element, length: variable.vector },
                _ => Meaning::Variable(variable),
            });
        }
        if let Some(function) = self.functions.get(name.text) {
            return in_time(function.place, function.line).map(|()| Meaning::Function(function));
        }
        let Some(special) = name.text.strip_prefix('%') else {
            return Ok(if name.text == "_" { Meaning::Sink } else { Meaning::Unknown });
        };
        let family = special.trim_end_matches(|c: char| c.is_ascii_digit());
        let mut known = SPECIAL.iter().flat_map(|&(ty, names)| names.split(' ').map(move |name| (ty, choice(name))));
        match known.find(|(_, (known, _))| *known == special || known.strip_suffix('*') == Some(family)) {
            Some((ty, (_, needs))) => {
                self.level.provides(needs).map_err(|cause| format!("`{}`: {cause}", name.text))?;
                Ok(Meaning::Special(ty))
            }
            None => Ok(Meaning::Unknown),
        }
    }
}

/// The special registers, with what each needs. A `*` stands for a number.
const SPECIAL: [(Type, &str); 8] = [
    (Type::Unsigned(64), "clock64 globaltimer gridid current_graph_exec@8.0"),
    (Type::U32, "tid ntid ctaid nctaid laneid warpid nwarpid smid nsmid clock clock_hi@5.0 pm* globaltimer_lo"),
    (Type::U32, "globaltimer_hi lanemask_eq lanemask_le lanemask_lt lanemask_ge lanemask_gt dynamic_smem_size@4.1"),
    (
        Type::U32,
        "total_smem_size@4.1 clusterid@90 nclusterid@90 cluster_ctaid@90 cluster_ctarank@90 cluster_nctarank@90",
    ),
    (Type::B32, "reserved_smem_offset_begin@80@7.6 reserved_smem_offset_*@80@7.6"),
    (Type::U32, "cluster_nctaid@90 aggr_smem_size@90@8.1"),
    (Type::Predicate, "is_explicit_cluster@90"),
    (Type::B32, "envreg*"),
];
