//! Variable declarations and their initialisers.

use super::expression::MAX_NESTING;
use super::lexer::{Parsed, Token, Tokens};
use super::{Initial, Linkage, Number, Storage, Variable};
use crate::isa::Type;

/// No variable is larger, which keeps sums of sizes far from overflow.
const MAX_VARIABLE_BYTES: usize = 1 << 36;

impl<'a> Tokens<'a> {
    /// `.shared .align 4 .b8 a[64], b[8];`
    pub(super) fn declaration(&mut self, linkage: Linkage) -> Parsed<Vec<Variable<'a>>> {
        let shape = self.variable_shape(linkage)?;
        self.list(";", |tokens| tokens.variable(shape.clone()))
    }

    pub(super) fn parameter(&mut self) -> Parsed<Variable<'a>> {
        let shape = self.variable_shape(Linkage::Private)?;
        if !matches!(shape.storage, Storage::Parameter | Storage::Register) {
            return self.error("a parameter must be `.param` or `.reg`");
        }
        self.variable(shape)
    }

    /// Everything before the name.
    fn variable_shape(&mut self, linkage: Linkage) -> Parsed<Variable<'a>> {
        let (line, place) = (self.line(), self.next);
        let Some(storage) = self.accept_dotted().and_then(Storage::named) else {
            return self.expected("a declaration");
        };
        let (mut element, mut vector, mut align, mut managed, mut is_pointer) = (None, 1, 1, false, false);
        while let Some(word) = self.accept_dotted() {
            match word {
                // After `.ptr`, the alignment and the space describe what the parameter points to.
                "ptr" => is_pointer = true,
                "global" | "shared" | "const" | "local" if is_pointer => {}
                "align" => match self.count()? {
                    _ if is_pointer => {}
                    bytes if bytes.is_power_of_two() && bytes <= 1 << 16 => align = bytes as usize,
                    bytes => return self.error(format!("{bytes} is not a valid alignment")),
                },
                "v2" => vector = 2,
                "v4" => vector = 4,
                "b128" => (element, vector) = (Some(Type::B64), 2),
                "attribute" => {
                    managed = self.peek_at(1) == Token::Dotted("managed");
                    self.skip_past(")")?;
                }
                "texref" | "samplerref" | "surfref" => {
                    return self.error(format!("`.{word}`: the emulator has no textures or surfaces"));
                }
                _ if element.is_none() && Type::named(word).is_some() => element = Type::named(word),
                _ => return self.error(format!("`.{word}` does not belong in a declaration")),
            }
        }
        let Some(element) = element else { return self.expected("a type") };
        let bytes = element.bytes() * vector;
        let (name, numbered, initial) = ("", None, Vec::new());
        let align = align.max(bytes);
        Ok(Variable { line, place, name, storage, linkage, managed, element, vector, align, bytes, numbered, initial })
    }

    fn variable(&mut self, mut variable: Variable<'a>) -> Parsed<Variable<'a>> {
        variable.name = self.name()?;
        if self.accept_mark("<") {
            variable.numbered = Some(self.count()?);
            self.mark(">")?;
        }
        // The bytes of the whole, of a row, and so on down to one element; 0 where `[]` leaves the length open.
        let mut extents = vec![variable.bytes];
        while self.accept_mark("[") {
            let length = match self.peek() {
                Token::Mark("]") => Number::Integer(0),
                _ => self.constant()?,
            };
            let Number::Integer(length @ 0..) = length else { return self.error("an array's length is not valid") };
            self.mark("]")?;
            extents.iter_mut().for_each(|extent| *extent = extent.saturating_mul(length as usize));
            extents.push(variable.bytes);
            if extents.iter().any(|&extent| extent > MAX_VARIABLE_BYTES) {
                return self.error(format!("`{}` is too large", variable.name));
            }
        }
        if extents.len() > 1 {
            self.strides.insert(variable.name, variable.bytes as i64);
        }
        variable.bytes = extents[0];
        if self.accept_mark("=") {
            let size = variable.element.bytes();
            let lengths: Vec<usize> = extents.iter().map(|extent| extent / size).collect();
            self.initialiser(&mut variable.initial, &lengths, 0)?;
            match variable.initial.len() * size {
                given if variable.bytes == 0 => variable.bytes = given,
                given if given > variable.bytes => return self.error("more initial values than elements"),
                _ => {}
            }
        }
        Ok(variable)
    }

    /// Appends the values, flat. A short inner list is padded to its `lengths` entry, as in C.
    fn initialiser(&mut self, values: &mut Vec<Initial<'a>>, lengths: &[usize], depth: u32) -> Parsed<()> {
        if !self.accept_mark("{") {
            values.push(self.initial_value()?);
            return Ok(());
        }
        let row = if depth == 0 { 0 } else { lengths.get(depth as usize).copied().unwrap_or(0) };
        let end = values.len() + row;
        if depth > MAX_NESTING || (row > 0 && end > 1 << 24) {
            return self.error("a nested initialiser is too large");
        }
        self.list("}", |tokens| tokens.initialiser(values, lengths, depth + 1))?;
        values.resize(end.max(values.len()), Initial::Padding);
        Ok(())
    }

    /// A number, `name + 4`, `generic(name) + 4`, or one byte of either: `0xFF00(generic(name))`.
    fn initial_value(&mut self) -> Parsed<Initial<'a>> {
        let mask = match (self.peek(), self.peek_at(1)) {
            (Token::Number(Number::Integer(mask)), Token::Mark("(")) if mask != 0 => {
                self.skip_past("(")?;
                Some(mask as u64)
            }
            (Token::Name(_), _) => None,
            _ => return self.constant().map(Initial::Number),
        };
        let mut name = self.name()?;
        if name == "generic" && self.accept_mark("(") {
            name = self.name()?;
            self.mark(")")?;
        }
        let offset = self.offset()?;
        if mask.is_some() {
            self.mark(")")?;
        }
        Ok(Initial::Address { name, offset, mask: mask.unwrap_or(u64::MAX) })
    }
}
