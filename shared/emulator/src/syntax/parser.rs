//! The outline of a PTX text: directives, functions and statements.

use super::debug_info::Sections;
use super::expression::MAX_NESTING;
use super::lexer::{Parsed, Token, Tokens};
use super::{Function, Instruction, LaunchBounds, Linkage, Number, Position, Statement, Storage, Unit, Variable};
use crate::Card;
use crate::rules::Level;

/// The modifiers that ptxas lets an instruction have twice.
const REPEATABLE: [&str; 9] = ["uni", "sat", "cc", "sync", "shiftamt", "relu", "approx", "NaN", "satfinite"];

pub(crate) fn parse<'a>(text: &'a str, card: &Card) -> Parsed<Unit<'a>> {
    let mut tokens = Tokens::new(text)?;
    let mut unit = Unit { version_line: tokens.line(), level: tokens.header(card)?, ..Unit::default() };
    let mut sections = Sections::default();
    while tokens.peek() != Token::End {
        tokens.item(&mut unit, &mut sections)?;
    }
    unit.source_variables = sections.variables();
    Ok(unit)
}

impl<'a> Tokens<'a> {
    /// Reads `.version` and `.target`.
    fn header(&mut self, card: &Card) -> Parsed<Level> {
        let (Token::Dotted("version"), Token::Number(Number::Double(version))) = (self.take(), self.take()) else {
            return self.error("PTX must start with a `.version` line");
        };
        if !self.accept(Token::Dotted("target")) {
            return self.expected("`.target`");
        }
        let name = self.name()?;
        let digits = name.trim_start_matches("sm_").trim_start_matches("compute_").trim_end_matches(['a', 'f']);
        let Ok(target) = digits.parse() else { return self.error(format!("`{name}` is not a target")) };
        if target > card.capability {
            return self.error(format!("this is for {name}, but {}", card.too_old_for(target)));
        }
        let is_specific = name.ends_with("90a");
        if name.ends_with(['a', 'f']) && !is_specific {
            return self.error(format!("`{name}` is not a target"));
        }
        while self.accept_mark(",") {
            let option = self.name()?;
            if !["debug", "texmode_unified", "texmode_independent", "map_f64_to_f32"].contains(&option) {
                return self.error(format!("`{option}` is not an option of `.target`"));
            }
        }
        Ok(Level { version: (version * 10.0).round() as u32, target, is_specific })
    }

    fn item(&mut self, unit: &mut Unit<'a>, sections: &mut Sections<'a>) -> Parsed<()> {
        let linkage = match self.peek() {
            Token::Dotted("visible" | "weak" | "common") => Linkage::Visible,
            Token::Dotted("extern") => Linkage::External,
            _ => Linkage::Private,
        };
        if linkage != Linkage::Private {
            self.take();
        }
        match self.peek() {
            Token::Dotted("entry" | "func") => unit.functions.push(self.function(linkage)?),
            Token::Dotted("global" | "const" | "shared") => unit.variables.extend(self.declaration(linkage)?),
            Token::Dotted("address_size") => {
                self.take();
                if self.count()? != 64 {
                    return self.error("only 64-bit addresses are supported");
                }
            }
            Token::Dotted("alias") => {
                let line = self.line();
                self.take();
                let [alias, function] = self.list(";", Self::name)?[..] else {
                    return self.error("`.alias` takes two names");
                };
                unit.aliases.push((line, alias, function));
            }
            Token::Dotted("file") => unit.files.push(self.file()?),
            Token::Dotted("section") => self.section(sections)?,
            Token::Dotted("pragma") => self.skip_past(";")?,
            _ => return self.expected("a function, a variable or a directive"),
        }
        Ok(())
    }

    fn file(&mut self) -> Parsed<(u32, String)> {
        self.take();
        let number = self.count()?;
        let Token::Text(name) = self.peek() else { return self.expected("a file name") };
        self.take();
        while self.accept_mark(",") {
            self.take();
        }
        Ok((number, unescape(name)))
    }

    fn function(&mut self, linkage: Linkage) -> Parsed<Function<'a>> {
        let (line, place) = (self.line(), self.next);
        let is_kernel = self.take() == Token::Dotted("entry");
        let results = self.parameters()?;
        let name = self.name()?;
        let parameters = self.parameters()?;
        let bounds = self.launch_bounds()?;
        let body = if self.accept_mark(";") { None } else { Some(self.body()?) };
        Ok(Function { line, place, name, linkage, is_kernel, results, parameters, bounds, body })
    }

    fn parameters(&mut self) -> Parsed<Vec<Variable<'a>>> {
        if self.accept_mark("(") { self.list(")", Self::parameter) } else { Ok(Vec::new()) }
    }

    fn launch_bounds(&mut self) -> Parsed<LaunchBounds> {
        let mut bounds = LaunchBounds::default();
        while let Some(directive) = self.accept_dotted() {
            match directive {
                "maxntid" => bounds.max_threads = self.dimensions()?.into_iter().reduce(u32::saturating_mul),
                "reqntid" => bounds.required_block = Some(self.dimensions()?),
                "minnctapersm" | "maxnctapersm" => bounds.min_blocks = Some(self.count()?),
                "maxnreg" => bounds.max_registers = Some(self.count()?),
                "reqnctapercluster" => bounds.required_cluster = Some(self.dimensions()?),
                "explicitcluster" => bounds.needs_cluster = true,
                "maxclusterrank" => bounds.max_cluster_blocks = Some(self.count()?),
                "pragma" => self.skip_past(";")?,
                "noreturn" => {}
                _ => return self.error(format!("`.{directive}` is not supported on a function")),
            }
        }
        Ok(bounds)
    }

    fn dimensions(&mut self) -> Parsed<[u32; 3]> {
        let mut dimensions = [self.count()?, 1, 1];
        for dimension in &mut dimensions[1..] {
            if self.accept_mark(",") {
                *dimension = self.count()?;
            }
        }
        Ok(dimensions)
    }

    fn body(&mut self) -> Parsed<Vec<Statement<'a>>> {
        self.mark("{")?;
        let mut body = Vec::new();
        let mut depth = 0;
        loop {
            if self.accept_mark("{") {
                depth += 1;
                if depth > MAX_NESTING {
                    return self.error("braces are nested too deeply");
                }
                body.push(Statement::OpenScope);
            } else if self.accept_mark("}") {
                if depth == 0 {
                    return Ok(body);
                }
                depth -= 1;
                body.push(Statement::CloseScope);
            } else if !self.accept_mark(";") {
                self.statement(&mut body)?;
            }
        }
    }

    fn statement(&mut self, body: &mut Vec<Statement<'a>>) -> Parsed<()> {
        match (self.peek(), self.peek_at(1)) {
            (Token::Dotted("loc"), _) => body.push(self.position_directive()?),
            (Token::Dotted("pragma"), _) => self.skip_past(";")?,
            (Token::Dotted(word), _) if Storage::named(word).is_some() => {
                body.extend(self.declaration(Linkage::Private)?.into_iter().map(Statement::Declare));
            }
            (Token::Name(name), Token::Mark(":")) => {
                let line = self.line();
                self.skip_past(":")?;
                if self.accept(Token::Dotted("branchtargets")) {
                    body.push(Statement::BranchTargets { name, labels: self.list(";", Self::name)? });
                } else if matches!(self.peek(), Token::Dotted("callprototype" | "calltargets")) {
                    // An indirect call is checked against the function that it really reaches.
                    self.skip_past(";")?;
                } else {
                    body.push(Statement::Label { name, line });
                }
            }
            (Token::Name(_) | Token::Mark("@"), _) => body.push(Statement::Instruction(self.instruction()?)),
            _ => return self.expected("an instruction"),
        }
        Ok(())
    }

    /// `.loc 2 40 5, function_name $L__info_string0, inlined_at 1 12 9`
    fn position_directive(&mut self) -> Parsed<Statement<'a>> {
        self.take();
        let at = self.position()?;
        let mut inlined_at = None;
        while self.accept_mark(",") {
            if self.name()? == "inlined_at" {
                inlined_at = Some(self.position()?);
            } else {
                self.take();
                self.offset()?;
            }
        }
        Ok(Statement::Position { at, inlined_at })
    }

    fn position(&mut self) -> Parsed<Position> {
        Ok([self.count()?, self.count()?, self.count()?])
    }

    fn instruction(&mut self) -> Parsed<Instruction<'a>> {
        let line = self.line();
        let guard = if self.accept_mark("@") { Some(self.named()?) } else { None };
        let opcode = self.name()?;
        if ["tex", "tld4", "txq", "suld", "sust", "sured", "suq"].contains(&opcode) {
            return self.error(format!("`{opcode}`: the emulator has no textures or surfaces"));
        }
        let mut modifiers = Vec::new();
        while let Some(word) = self.accept_dotted() {
            if !(modifiers.contains(&word) && REPEATABLE.contains(&word)) {
                modifiers.push(word);
            }
        }
        // The coordinates of `[map, {x, y}]` become an operand of their own.
        let is_tensor = modifiers.contains(&"tensor");
        let operands = self.list(";", |tokens| tokens.operand(opcode, is_tensor))?;
        Ok(Instruction { line, guard, opcode, modifiers, operands })
    }
}

/// Undoes the compiler's escapes in a file name: `\\`, `\"`, and three octal digits for a byte outside ASCII.
fn unescape(text: &str) -> String {
    let mut bytes = Vec::new();
    let mut rest = text.as_bytes();
    loop {
        let (byte, length) = match *rest {
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => ((a & 3) << 6 | (b & 7) << 3 | c & 7, 4),
            [b'\\', escaped, ..] => (escaped, 2),
            [byte, ..] => (byte, 1),
            [] => return String::from_utf8_lossy(&bytes).into_owned(),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}
