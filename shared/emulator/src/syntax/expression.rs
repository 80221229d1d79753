//! Operands, and the constant expressions inside them.

use super::lexer::{Parsed, Token, Tokens};
use super::{Name, Number, Operand};

/// Deeper nesting than any real text has; it bounds the parser's own recursion.
pub(super) const MAX_NESTING: u32 = 64;

impl<'a> Tokens<'a> {
    /// One operand. In a `call`, parentheses hold a list rather than an expression.
    pub(super) fn operand(&mut self, in_call: bool) -> Parsed<Operand<'a>> {
        if self.accept_mark("{") {
            return self.list("}", Self::plain_operand).map(Operand::List);
        }
        if in_call && self.accept_mark("(") {
            return self.list(")", Self::plain_operand).map(Operand::List);
        }
        if self.accept_mark("[") {
            let address = match self.plain_operand()? {
                Operand::Name(name) => Operand::Address { base: Some(name.text), offset: name.offset },
                Operand::Number(Number::Integer(offset)) => Operand::Address { base: None, offset },
                _ => return self.expected("an address"),
            };
            self.mark("]")?;
            return Ok(address);
        }
        match self.plain_operand()? {
            Operand::Name(first) if self.accept_mark("|") => Ok(Operand::Pair(first, self.named()?)),
            operand => Ok(operand),
        }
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
                "|" => 1,
                "^" => 2,
                "&" => 3,
                "<<" | ">>" => 4,
                "+" | "-" => 5,
                "*" | "/" | "%" => 6,
                _ => break,
            };
            if precedence <= min_precedence {
                break;
            }
            self.take();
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
    match (left, right) {
        (Number::Integer(a), Number::Integer(b)) => Some(Number::Integer(match operator {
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
