//! Cuts PTX text into tokens, and hands them to the parser one at a time.

use std::collections::HashMap;
use std::fmt;

use super::{Number, SyntaxError};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Token<'a> {
    Name(&'a str),
    /// A directive or a modifier, without its dot.
    Dotted(&'a str),
    Number(Number),
    Text(&'a str),
    Mark(&'a str),
    End,
}

impl fmt::Display for Token<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(text) | Self::Mark(text) => write!(f, "`{text}`"),
            Self::Dotted(text) => write!(f, "`.{text}`"),
            Self::Number(_) => f.write_str("a number"),
            Self::Text(_) => f.write_str("a string"),
            Self::End => f.write_str("the end of the text"),
        }
    }
}

pub(super) type Parsed<T> = Result<T, SyntaxError>;

/// The tokens of a text, and how far the parser has read.
pub(super) struct Tokens<'a> {
    tokens: Vec<(Token<'a>, u32)>,
    pub next: usize,
    /// The size of each array's elements, as last declared, for `array[index]`.
    pub strides: HashMap<&'a str, i64>,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Parsed<Self> {
        let mut tokens = Vec::new();
        let mut line = 1;
        let mut rest = text.trim_start_matches('\u{feff}');
        let mut is_inline_asm = false;
        while !rest.is_empty() {
            // LLVM numbers the lines of one `asm` statement as if they were the next lines of the source.
            is_inline_asm =
                rest.starts_with("// begin inline asm") || is_inline_asm && !rest.starts_with("// end inline asm");
            let (token, length) = match is_inline_asm && rest.starts_with(".loc\t") {
                true => (None, rest.find('\n').unwrap_or(rest.len())),
                false => first_token(rest).map_err(|message| SyntaxError { line, message })?,
            };
            tokens.extend(token.map(|token| (token, line)));
            line += rest[..length].bytes().filter(|&byte| byte == b'\n').count() as u32;
            rest = &rest[length..];
        }
        Ok(Self { tokens, next: 0, strides: HashMap::new() })
    }

    pub fn peek(&self) -> Token<'a> {
        self.peek_at(0)
    }

    pub fn peek_at(&self, ahead: usize) -> Token<'a> {
        self.tokens.get(self.next + ahead).map_or(Token::End, |&(token, _)| token)
    }

    pub fn take(&mut self) -> Token<'a> {
        let token = self.peek();
        self.next += 1;
        token
    }

    pub fn line(&self) -> u32 {
        self.tokens.get(self.next).or(self.tokens.last()).map_or(1, |&(_, line)| line)
    }

    pub fn error<T>(&self, message: impl Into<String>) -> Parsed<T> {
        Err(SyntaxError { line: self.line(), message: message.into() })
    }

    pub fn expected<T>(&self, what: &str) -> Parsed<T> {
        self.error(format!("expected {what}, found {}", self.peek()))
    }

    /// Takes the next token if it is `token`.
    pub fn accept(&mut self, token: Token<'_>) -> bool {
        let found = self.peek() == token;
        self.next += usize::from(found);
        found
    }

    pub fn accept_mark(&mut self, mark: &str) -> bool {
        self.accept(Token::Mark(mark))
    }

    pub fn mark(&mut self, mark: &str) -> Parsed<()> {
        if self.accept_mark(mark) { Ok(()) } else { self.expected(&format!("`{mark}`")) }
    }

    pub fn accept_dotted(&mut self) -> Option<&'a str> {
        let Token::Dotted(word) = self.peek() else { return None };
        self.next += 1;
        Some(word)
    }

    pub fn name(&mut self) -> Parsed<&'a str> {
        let Token::Name(name) = self.peek() else { return self.expected("a name") };
        self.next += 1;
        Ok(name)
    }

    pub fn count(&mut self) -> Parsed<u32> {
        let Token::Number(Number::Integer(value @ 0..=0xffff_ffff)) = self.peek() else {
            return self.expected("a whole number below 2^32");
        };
        self.next += 1;
        Ok(value as u32)
    }

    /// Reads items with commas between them, up to and including `close`.
    pub fn list<T>(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.accept_mark(close) {
            if !items.is_empty() && !self.accept_mark(",") {
                return self.expected(&format!("`,` or `{close}`"));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub fn skip_past(&mut self, mark: &str) -> Parsed<()> {
        while !self.accept_mark(mark) {
            if self.take() == Token::End {
                return self.expected(&format!("`{mark}`"));
            }
        }
        Ok(())
    }
}

/// The token that `text` starts with (`None` for space or a comment), and its length.
fn first_token(text: &str) -> Result<(Option<Token<'_>>, usize), String> {
    let bytes = text.as_bytes();
    let word_end = |from: usize| {
        from + bytes[from..].iter().take_while(|&&b| b.is_ascii_alphanumeric() || b == b'_' || b == b'$').count()
    };
    // `.5` is a number, and `.2d` a modifier.
    let is_fraction = matches!(bytes, [b'.', b'0'..=b'9', ..]) && text[..word_end(1)].parse::<f64>().is_ok();
    let (token, length) = match bytes {
        [space, ..] if space.is_ascii_whitespace() => return Ok((None, 1)),
        [b'/', b'/', ..] => return Ok((None, text.find('\n').unwrap_or(text.len()))),
        [b'/', b'*', ..] => return Ok((None, text[2..].find("*/").ok_or("a comment is never closed")? + 4)),
        [b'"', ..] => {
            let mut end = 1;
            while *bytes.get(end).ok_or("a string is never closed")? != b'"' {
                end += if bytes[end] == b'\\' { 2 } else { 1 };
            }
            (Token::Text(&text[1..end]), end + 1)
        }
        [b'.', ..] if !is_fraction => {
            let mut end = word_end(1);
            while bytes[end..].starts_with(b"::") {
                end = word_end(end + 2);
            }
            (Token::Dotted(&text[1..end]), end)
        }
        [b'0'..=b'9' | b'.', ..] => {
            let mut end = word_end(0);
            if bytes.get(end) == Some(&b'.') {
                end = word_end(end + 1);
            }
            let is_decimal = !bytes.get(1).is_some_and(|b| b"xXfFdD".contains(b));
            if is_decimal && b"eE".contains(&bytes[end - 1]) && matches!(bytes.get(end), Some(b'+' | b'-')) {
                end = word_end(end + 1);
            }
            let value = number(&text[..end]).ok_or_else(|| format!("`{}` is not a number", &text[..end]))?;
            (Token::Number(value), end)
        }
        [b'%', ..] if word_end(1) == 1 => (Token::Mark("%"), 1),
        [b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'$' | b'%', ..] => (Token::Name(&text[..word_end(1)]), word_end(1)),
        [b'<', b'<', ..]
        | [b'>', b'>', ..]
        | [b'&', b'&', ..]
        | [b'|', b'|', ..]
        | [b'<' | b'>' | b'=' | b'!', b'=', ..] => (Token::Mark(&text[..2]), 2),
        [mark, ..] if b"{}[]()<>,;:@!|&^~+-*/=?".contains(mark) => (Token::Mark(&text[..1]), 1),
        _ => return Err(format!("unexpected character {:?}", text.chars().next().unwrap_or_default())),
    };
    Ok((Some(token), length))
}

fn number(text: &str) -> Option<Number> {
    let integer = |digits: &str, radix| {
        u64::from_str_radix(digits.trim_end_matches('U'), radix).ok().map(|value| Number::Integer(value as i64))
    };
    match text.as_bytes() {
        [b'0', b'f' | b'F', ..] if text.len() == 10 => u32::from_str_radix(&text[2..], 16).ok().map(Number::Single),
        [b'0', b'd' | b'D', ..] if text.len() == 18 => {
            u64::from_str_radix(&text[2..], 16).ok().map(f64::from_bits).map(Number::Double)
        }
        [b'0', b'x' | b'X', ..] => integer(&text[2..], 16),
        [b'0', b'b' | b'B', ..] => integer(&text[2..], 2),
        _ if text.contains(['.', 'e', 'E']) => text.parse().ok().map(Number::Double),
        [b'0', ..] => integer(text, 8),
        _ => integer(text, 10),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn positions_within_inline_asm_are_dropped() {
        let text = ".loc\t1 7 0\n// begin inline asm\n.loc\t1 8 0\nret;\n// end inline asm\n.loc\t1 9 0";
        let tokens = Tokens::new(text).unwrap_or_else(|_| panic!("it is PTX")).tokens;
        assert_eq!(
            Vec::from_iter(tokens.iter().filter(|each| each.0 == Token::Dotted("loc")).map(|each| each.1)),
            [1, 6]
        );
    }
}
