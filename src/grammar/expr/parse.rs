//! A recursive-descent parser for formulas, which climbs through the operators' precedences.

use super::{Expr, Function, MAX_BYTES, MAX_DEPTH, Name, Operator};
use crate::grammar::{Problem, SyntaxError};
use crate::text::Span;

/// Parses a whole formula.
pub fn parse(text: &str) -> Result<Expr, SyntaxError> {
    let mut parser = Parser {
        text,
        at: 0,
        depth: 0,
    };
    if text.len() > MAX_BYTES {
        return Err(parser.error(0..0, Problem::TooLong));
    }
    let expr = parser.conditional()?;
    match parser.peek() {
        None => Ok(expr),
        Some(')') => Err(parser.error_here(Problem::StrayParenthesis)),
        Some(_) => Err(parser.error_here(Problem::NoOperator)),
    }
}

/// A position in a formula.
struct Parser<'a> {
    text: &'a str,
    /// The offset of the next byte to be read.
    at: usize,
    /// How many parentheses, calls and the like are open there.
    depth: usize,
}

/// The length of the identifier that `text` starts with.
fn identifier_len(text: &str) -> usize {
    let bytes = text.as_bytes();
    let mut end = 0;
    let mut is_in_terms = false;
    loop {
        match bytes[end..] {
            [b'\\', b'-' | b',' | b'=', ..] => end += 2,
            [b'@', ..] => {
                is_in_terms = !is_in_terms;
                end += 1;
            }
            // Intel's hybrid tables leave this one unescaped: `msr@tsc\,cpu=cpu_core@`.
            [b'=', ..] if is_in_terms => end += 1,
            [c, ..] if c.is_ascii_alphanumeric() || b"_.:?".contains(&c) => end += 1,
            _ => return end,
        }
    }
}

/// The offset of the first byte from `start` on that is not a digit.
fn end_of_digits(text: &str, start: usize) -> usize {
    start + text[start..].bytes().take_while(u8::is_ascii_digit).count()
}

/// The length of the number that `text` starts with.
fn number_len(text: &str) -> usize {
    let mut end = end_of_digits(text, 0);
    if text[end..].starts_with('.') {
        end = end_of_digits(text, end + 1);
    }
    if !text[..end].contains(|c: char| c.is_ascii_digit()) {
        return 0;
    }
    match text.as_bytes()[end..] {
        [b'e' | b'E', b'0'..=b'9', ..] => end_of_digits(text, end + 1),
        [b'e' | b'E', b'-' | b'+', b'0'..=b'9', ..] => end_of_digits(text, end + 2),
        _ => end,
    }
}

impl<'a> Parser<'a> {
    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn skip_space(&mut self) {
        self.at = self.text.len() - self.rest().trim_start().len();
    }

    /// The next character that is not a space.
    fn peek(&mut self) -> Option<char> {
        self.skip_space();
        self.rest().chars().next()
    }

    /// Moves past `wanted` if it comes next.
    fn eat(&mut self, wanted: char) -> bool {
        let is_next = self.peek() == Some(wanted);
        if is_next {
            self.at += wanted.len_utf8();
        }
        is_next
    }

    /// Moves past the word `wanted` if it comes next.
    fn eat_keyword(&mut self, wanted: &str) -> bool {
        self.skip_space();
        let start = self.at;
        if self.identifier() == wanted {
            return true;
        }
        self.at = start;
        false
    }

    fn identifier(&mut self) -> &'a str {
        let rest = self.rest();
        let length = identifier_len(rest);
        self.at += length;
        &rest[..length]
    }

    fn error(&self, span: Span, problem: Problem) -> SyntaxError {
        SyntaxError::new(self.text, span, problem)
    }

    fn error_here(&mut self, problem: Problem) -> SyntaxError {
        self.skip_space();
        SyntaxError::at(self.text, self.at, problem)
    }

    fn expect(&mut self, wanted: char) -> Result<(), SyntaxError> {
        if !self.eat(wanted) {
            return Err(self.error_here(Problem::Missing(wanted)));
        }
        Ok(())
    }

    /// Every recursion passes through here, so that no formula can overflow the stack.
    fn nested(
        &mut self,
        parse_inner: fn(&mut Self) -> Result<Expr, SyntaxError>,
    ) -> Result<Expr, SyntaxError> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(self.error_here(Problem::TooDeep));
        }
        let expr = parse_inner(self);
        self.depth -= 1;
        expr
    }

    /// Reads `A` or `A if CONDITION else B`.
    fn conditional(&mut self) -> Result<Expr, SyntaxError> {
        let if_true = self.binary(0)?;
        if !self.eat_keyword("if") {
            return Ok(if_true);
        }
        let condition = self.binary(0)?;
        if !self.eat_keyword("else") {
            return Err(self.error_here(Problem::NoElse));
        }
        let if_false = self.nested(Self::conditional)?;
        Ok(Expr::If(Box::new([if_true, condition, if_false])))
    }

    fn peek_operator(&mut self) -> Option<Operator> {
        let next = self.peek()?;
        Operator::ALL
            .into_iter()
            .find(|operator| operator.sign() == next)
    }

    /// Reads operands joined by operators of the precedence `loosest` or tighter.
    fn binary(&mut self, loosest: u8) -> Result<Expr, SyntaxError> {
        let mut left = self.unary()?;
        while let Some(operator) = self.peek_operator()
            && operator.precedence() >= loosest
        {
            left = self.chain(left, operator.precedence())?;
        }
        Ok(left)
    }

    /// Reads the operators of one precedence that follow `first`, with their operands.
    fn chain(&mut self, first: Expr, precedence: u8) -> Result<Expr, SyntaxError> {
        let mut rest = Vec::new();
        while let Some(operator) = self.peek_operator()
            && operator.precedence() == precedence
        {
            self.eat(operator.sign());
            rest.push((operator, self.binary(precedence + 1)?));
        }
        Ok(Expr::Chain(Box::new(first), rest))
    }

    fn unary(&mut self) -> Result<Expr, SyntaxError> {
        if self.eat('-') {
            return Ok(Expr::Negate(Box::new(self.nested(Self::unary)?)));
        }
        if self.eat('(') {
            let inner = self.nested(Self::conditional)?;
            self.expect(')')?;
            return Ok(inner);
        }
        let atom = self.atom()?;
        if let Expr::Name(name) = &atom
            && self.eat('(')
        {
            return self.call(name);
        }
        Ok(atom)
    }

    /// The longest match wins: `1e6` is a number, but `0x410fd493` and `4k_pages` are names.
    fn eat_number(&mut self) -> Option<f64> {
        let rest = self.rest();
        let length = number_len(rest);
        if length < identifier_len(rest) {
            return None;
        }
        let number = rest[..length].parse().ok()?;
        self.at += length;
        Some(number)
    }

    fn atom(&mut self) -> Result<Expr, SyntaxError> {
        if let Some(number) = self.eat_number() {
            return Ok(Expr::Number(number));
        }
        let start = self.at;
        let is_literal = self.eat('#');
        let is_slot = self.eat('$');
        let word = self.identifier();
        let span = start..self.at;
        if word.is_empty() {
            return Err(self.error_here(Problem::NoOperand));
        }
        if word == "if" || word == "else" {
            return Err(self.error(span, Problem::NoValueBeforeKeyword));
        }
        if is_slot {
            return match word.parse() {
                Ok(slot) => Ok(Expr::Slot(slot)),
                Err(_) => Err(SyntaxError::at(self.text, start, Problem::StraySlot)),
            };
        }
        if is_literal {
            if word.contains(['@', '\\']) {
                return Err(self.error(span, Problem::MalformedLiteral));
            }
            return Ok(Expr::Literal(Name {
                text: word.to_owned(),
                span,
            }));
        }
        if word == "NaN" {
            return Ok(Expr::Number(f64::NAN));
        }
        let text = word.replace('\\', "").replace('@', "/");
        Ok(Expr::Name(Name { text, span }))
    }

    /// Reads what follows a function's name and its opening parenthesis.
    fn call(&mut self, name: &Name) -> Result<Expr, SyntaxError> {
        let Some(function) = Function::named(&name.text) else {
            return Err(self.error(name.span.clone(), Problem::UnknownFunction));
        };
        let start = self.at;
        let mut arguments = vec![self.nested(Self::conditional)?];
        if function.is_arithmetic() {
            self.expect(',')?;
            arguments.push(self.nested(Self::conditional)?);
        } else if !matches!(arguments[0], Expr::Name(_) | Expr::Slot(_)) {
            return Err(self.error(start..self.at, Problem::NotOneName));
        }
        self.expect(')')?;
        Ok(Expr::Call(function, arguments))
    }
}
