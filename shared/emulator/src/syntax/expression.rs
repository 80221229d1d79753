//! Operands, and the constant expressions inside them.

use super::lexer::{Parsed, Token, Tokens};
use super::{Name, Number, Operand};

/// Deeper nesting than any real text has; it bounds the parser's own recursion.
pub(super) const MAX_NESTING: u32 = 64;

impl<'a> Tokens<'a> {
    pub(super) fn operand(&mut self, opcode: &str, is_tensor: bool) -> Parsed<Operand<'a>> {
        if self.accept_mark("{") {
            let list = self.list("}", Self::plain_operand)?;
            if is_tensor {
                self.accept_mark("]");
            }
            return Ok(Operand::List(list));
        }
        // In a `call`, parentheses hold a list rather than an expression.
        if opcode == "call" && self.accept_mark("(") {
            return self.list(")", Self::plain_operand).map(Operand::List);
        }
        if self.accept_mark("[") {
            if let (Token::Name(base), Token::Mark("-")) = (self.peek(), self.peek_at(1)) {
                return self.error(format!("a negative offset is written `[{base}+-N]`"));
            }
            let address = match self.plain_operand()? {
                Operand::Name(name) => Operand::Address { base: Some(name.text), offset: name.offset },
                Operand::Number(Number::Integer(offset)) => Operand::Address { base: None, offset },
                _ => return self.expected("an address"),
            };
            if !is_tensor || self.peek() != Token::Mark(",") {
                self.mark("]")?;
            }
            return Ok(address);
        }
        match self.plain_operand()? {
            Operand::Name(first) if self.accept_mark("|") => Ok(Operand::Pair(first, self.named()?)),
            Operand::Name(array) if self.accept_mark("[") => self.element(array.text, matches!(opcode, "mov" | "cvta")),
            operand => Ok(operand),
        }
    }

    /// The rest of `array[index]`, which stands for the element's address.
    fn element(&mut self, array: &'a str, as_value: bool) -> Parsed<Operand<'a>> {
        let Some(&stride) = self.strides.get(array) else { return self.error(format!("`{array}` is not an array")) };
        let operand = match self.plain_operand()? {
            Operand::Name(index) => {
                Operand::Element { array, index: index.text, stride, offset: index.offset.wrapping_mul(stride) }
            }
            Operand::Number(Number::Integer(index)) => match index.wrapping_mul(stride) {
                offset if as_value => Operand::Name(Name { offset, ..Name::plain(array) }),
                offset => Operand::Address { base: Some(array), offset },
            },
            _ => return self.error("an index must be a whole number"),
        };
        self.mark("]")?;
        Ok(operand)
    }

    fn plain_operand(&mut self) -> Parsed<Operand<'a>> {
        match (self.peek(), self.peek_at(1)) {
            (Token::Name("WARP_SZ"), _) => self.constant().map(Operand::Number),
            (Token::Name(_), _) | (Token::Mark("!" | "-"), Token::Name(_)) => self.named().map(Operand::Name),
            _ => self.constant().map(Operand::Number),
        }
    }

    pub(super) fn named(&mut self) -> Parsed<Name<'a>> {
        let negated = self.accept_mark("!") || self.accept_mark("-");
        Ok(Name { text: self.name()?, suffix: self.accept_dotted(), negated, offset: self.offset()? })
    }

    /// The `+ 8` or `- 8` after a name, or 0.
    pub(super) fn offset(&mut self) -> Parsed<i64> {
        if !matches!(self.peek(), Token::Mark("+" | "-")) {
            return Ok(0);
        }
        match self.constant()? {
            Number::Integer(offset) => Ok(offset),
            _ => self.error("an offset must be a whole number"),
        }
    }

    pub(super) fn constant(&mut self) -> Parsed<Number> {
        self.expression(0, 0)
    }

    fn expression(&mut self, min_precedence: u8, depth: u32) -> Parsed<Number> {
        let mut left = self.term(depth)?;
        while let Token::Mark(operator) = self.peek() {
            let precedence = match operator {
                "?" => 1,
                "||" => 2,
                "&&" => 3,
                "|" => 4,
                "^" => 5,
                "&" => 6,
                "==" | "!=" => 7,
                "<" | ">" | "<=" | ">=" => 8,
                "<<" | ">>" => 9,
                "+" | "-" => 10,
                "*" | "/" | "%" => 11,
                _ => break,
            };
            if precedence <= min_precedence {
                break;
            }
            self.take();
            if operator == "?" {
                let if_true = self.expression(0, depth + 1)?;
                self.mark(":")?;
                let if_false = self.expression(0, depth + 1)?;
                return Ok(if left == Number::Integer(0) { if_false } else { if_true });
            }
            let right = self.expression(precedence, depth + 1)?;
            let Some(value) = apply(operator, left, right) else {
                return self.error(format!("`{operator}` cannot be applied to these constants"));
            };
            left = value;
        }
        Ok(left)
    }

    fn term(&mut self, depth: u32) -> Parsed<Number> {
        if depth > MAX_NESTING {
            return self.error("a constant is nested too deeply");
        }
        if !matches!(self.peek(), Token::Number(_) | Token::Name("WARP_SZ") | Token::Mark("(" | "+" | "-" | "~" | "!"))
        {
            return self.expected("an operand");
        }
        Ok(match self.take() {
            Token::Number(number) => number,
            Token::Mark("(") => {
                let inner = self.expression(0, depth + 1)?;
                self.mark(")")?;
                inner
            }
            Token::Mark(sign) => match (sign, self.term(depth + 1)?) {
                ("+", number) => number,
                ("-", Number::Integer(value)) => Number::Integer(value.wrapping_neg()),
                ("-", Number::Single(bits)) => Number::Single(bits ^ (1 << 31)),
                ("-", Number::Double(value)) => Number::Double(-value),
                ("~", Number::Integer(value)) => Number::Integer(!value),
                ("!", Number::Integer(value)) => Number::Integer(i64::from(value == 0)),
                _ => return self.error(format!("`{sign}` needs a whole number")),
            },
            _ => Number::Integer(32),
        })
    }
}

fn apply(operator: &str, left: Number, right: Number) -> Option<Number> {
    let order = match (left, right) {
        (Number::Integer(a), Number::Integer(b)) => a.partial_cmp(&b),
        (Number::Double(a), Number::Double(b)) => a.partial_cmp(&b),
        _ => return None,
    };
    if ["==", "!=", "<", ">", "<=", ">="].contains(&operator) {
        let found = order.map_or('?', |order| ['<', '=', '>'][(order as i8 + 1) as usize]);
        return Some(Number::Integer(if operator == "!=" { found != '=' } else { operator.contains(found) }.into()));
    }
    match (left, right) {
        (Number::Integer(a), Number::Integer(b)) => Some(Number::Integer(match operator {
            "||" => (a != 0 || b != 0).into(),
            "&&" => (a != 0 && b != 0).into(),
            "|" => a | b,
            "^" => a ^ b,
            "&" => a & b,
            "<<" => a.wrapping_shl(b as u32),
            ">>" => a.wrapping_shr(b as u32),
            "+" => a.wrapping_add(b),
            "-" => a.wrapping_sub(b),
            "*" => a.wrapping_mul(b),
            "/" => a.checked_div(b)?,
            _ => a.checked_rem(b)?,
        })),
        (Number::Double(a), Number::Double(b)) => Some(Number::Double(match operator {
            "+" => a + b,
            "-" => a - b,
            "*" => a * b,
            "/" => a / b,
            _ => return None,
        })),
        _ => None,
    }
}
