use super::{Expr, Function, MAX_DEPTH, Name, Operator};
use crate::text::{Pointed, Span};

const MAX_BYTES: usize = 1 << 20;

pub fn parse(text: &str) -> Result<Expr, Pointed> {
    let mut parser = Parser {
        text,
        at: 0,
        depth: 0,
    };
    if text.len() > MAX_BYTES {
        return Err(parser.error(0..0, "the formula is longer than the limit of 1 MiB"));
    }
    let expr = parser.conditional()?;
    match parser.peek() {
        None => Ok(expr),
        Some(')') => Err(parser.error_here("this parenthesis closes nothing")),
        Some(_) => Err(parser.error_here("expected an operator")),
    }
}

struct Parser<'a> {
    text: &'a str,
    at: usize,
    depth: usize,
}

/// The length of the identifier that `text` starts with.
fn identifier_len(text: &str) -> usize {
    let bytes = text.as_bytes();
    let (mut end, mut in_terms) = (0, false);
    loop {
        match bytes[end..] {
            [b'\\', b'-' | b',' | b'=', ..] => end += 2,
            [b'@', ..] => (end, in_terms) = (end + 1, !in_terms),
            // Intel's hybrid tables leave this one unescaped: `msr@tsc\,cpu=cpu_core@`.
            [b'=', ..] if in_terms => end += 1,
            [c, ..] if c.is_ascii_alphanumeric() || b"_.:?".contains(&c) => end += 1,
            _ => return end,
        }
    }
}

/// The length of the number that `text` starts with.
fn number_len(text: &str) -> usize {
    let digits = |from: usize| from + text[from..].bytes().take_while(u8::is_ascii_digit).count();
    let mut end = digits(0);
    if text[end..].starts_with('.') {
        end = digits(end + 1);
    }
    if !text[..end].contains(|c: char| c.is_ascii_digit()) {
        return 0;
    }
    if text[end..].starts_with(['e', 'E']) {
        let exponent = end + 1 + usize::from(text[end + 1..].starts_with(['-', '+']));
        if digits(exponent) > exponent {
            end = digits(exponent);
        }
    }
    end
}

impl<'a> Parser<'a> {
    fn peek(&mut self) -> Option<char> {
        self.at = self.text.len() - self.text[self.at..].trim_start().len();
        self.text[self.at..].chars().next()
    }

    fn eat(&mut self, wanted: char) -> bool {
        let found = self.peek() == Some(wanted);
        self.at += usize::from(found);
        found
    }

    fn word(&mut self) -> &'a str {
        let rest = &self.text[self.at..];
        let word = &rest[..identifier_len(rest)];
        self.at += word.len();
        word
    }

    fn keyword(&mut self, wanted: &str) -> bool {
        self.peek();
        let start = self.at;
        let found = self.word() == wanted;
        if !found {
            self.at = start;
        }
        found
    }

    fn error(&self, span: Span, message: &str) -> Pointed {
        Pointed::new(self.text, span, message)
    }

    fn error_here(&mut self, message: &str) -> Pointed {
        let width = self.peek().map_or(0, char::len_utf8);
        self.error(self.at..self.at + width, message)
    }

    fn expect(&mut self, wanted: char) -> Result<(), Pointed> {
        if self.eat(wanted) {
            Ok(())
        } else {
            Err(self.error_here(&format!("expected `{wanted}`")))
        }
    }

    fn nested(
        &mut self,
        inner: impl FnOnce(&mut Self) -> Result<Expr, Pointed>,
    ) -> Result<Expr, Pointed> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(self.error_here(&format!(
                "the formula nests more than {MAX_DEPTH} levels deep"
            )));
        }
        let expr = inner(self);
        self.depth -= 1;
        expr
    }

    fn conditional(&mut self) -> Result<Expr, Pointed> {
        let value = self.binary(0)?;
        if !self.keyword("if") {
            return Ok(value);
        }
        let condition = self.binary(0)?;
        if !self.keyword("else") {
            return Err(self.error_here("expected `else`"));
        }
        Ok(Expr::If(Box::new([
            value,
            condition,
            self.nested(Self::conditional)?,
        ])))
    }

    fn operator(&mut self) -> Option<(Operator, u8)> {
        let next = self.peek()?;
        Operator::ALL
            .iter()
            .find(|(_, sign, _)| *sign == next)
            .map(|&(operator, _, precedence)| (operator, precedence))
    }

    fn binary(&mut self, loosest: u8) -> Result<Expr, Pointed> {
        let mut left = self.unary()?;
        while let Some((_, precedence)) = self
            .operator()
            .filter(|&(_, precedence)| precedence >= loosest)
        {
            let mut rest = Vec::new();
            while let Some((operator, _)) = self.operator().filter(|&(_, next)| next == precedence)
            {
                self.at += 1;
                rest.push((operator, self.binary(precedence + 1)?));
            }
            left = Expr::Chain(Box::new(left), rest);
        }
        Ok(left)
    }

    fn unary(&mut self) -> Result<Expr, Pointed> {
        if self.eat('-') {
            return Ok(Expr::Negate(Box::new(self.nested(Self::unary)?)));
        }
        if self.eat('(') {
            let inner = self.nested(Self::conditional)?;
            return self.expect(')').map(|()| inner);
        }
        match self.atom()? {
            Expr::Name(name) if self.eat('(') => self.call(&name),
            atom => Ok(atom),
        }
    }

    fn atom(&mut self) -> Result<Expr, Pointed> {
        let (start, rest) = (self.at, &self.text[self.at..]);
        // The longest match wins: `1e6` is a number, `0x410fd493` and `4k_pages` are names.
        let digits = number_len(rest);
        if let Some(number) = rest[..digits]
            .parse()
            .ok()
            .filter(|_| digits >= identifier_len(rest))
        {
            self.at += digits;
            return Ok(Expr::Number(number));
        }
        let (is_literal, is_slot) = (self.eat('#'), self.eat('$'));
        let word = self.word();
        let name = Name {
            text: word.replace('\\', "").replace('@', "/"),
            span: start..self.at,
        };
        match word {
            "" => Err(self.error_here("expected a number, a name or `(`")),
            "if" | "else" => Err(self.error(name.span, "expected a value before this")),
            _ if is_slot => word
                .parse()
                .map(Expr::Slot)
                .map_err(|_| self.error(start..start + 1, "stray `$`")),
            _ if is_literal && word.contains(['@', '\\']) => {
                Err(self.error(name.span, "unknown literal"))
            }
            _ if is_literal => Ok(Expr::Literal(name)),
            "NaN" => Ok(Expr::Number(f64::NAN)),
            _ => Ok(Expr::Name(name)),
        }
    }

    fn call(&mut self, name: &Name) -> Result<Expr, Pointed> {
        let Some(&(function, _)) = Function::ALL
            .iter()
            .find(|(_, known)| known.eq_ignore_ascii_case(&name.text))
        else {
            let known = crate::text::listing(Function::ALL.map(|(_, known)| known));
            return Err(self
                .error(name.span.clone(), "unknown function")
                .advise(format!("The functions are {known}.")));
        };
        let start = self.at;
        let mut arguments = vec![self.nested(Self::conditional)?];
        if function.is_arithmetic() {
            self.expect(',')?;
            arguments.push(self.nested(Self::conditional)?);
        } else if !matches!(arguments[0], Expr::Name(_) | Expr::Slot(_)) {
            return Err(self.error(start..self.at, "this function takes one name"));
        }
        self.expect(')').map(|()| Expr::Call(function, arguments))
    }
}
