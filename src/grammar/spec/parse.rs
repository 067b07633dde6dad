//! A recursive-descent parser for event lists, with a method for each rule of the grammar.

use super::{BreakpointAccess, EventRef, EventSpec, ListEntry, Modifiers, Term};
use crate::grammar::{Problem, SyntaxError};
use crate::text::{Span, integer};

/// Parses a list of events, such as `cycles,{a,b}:u`.
pub fn parse(text: &str) -> Result<Vec<ListEntry<'_>>, SyntaxError> {
    let mut parser = Parser { text, at: 0 };
    let entries = parser.comma_separated(Parser::entry)?;
    parser.expect_end(Problem::NoCommaBetweenEvents)?;
    Ok(entries)
}

/// Parses the terms of a sysfs alias or a table's event, which come without slashes.
pub fn parse_terms(text: &str) -> Result<Vec<Term<'_>>, SyntaxError> {
    let mut parser = Parser { text, at: 0 };
    let terms = parser.comma_separated(Parser::term)?;
    parser.expect_end(Problem::NoCommaBetweenTerms)?;
    Ok(terms)
}

/// A position in an event list.
struct Parser<'a> {
    text: &'a str,
    /// The offset of the next byte to be read.
    at: usize,
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_-.*?".contains(c)
}

impl<'a> Parser<'a> {
    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        let length = rest.find(|c| !wanted(c)).unwrap_or(rest.len());
        self.at += length;
        &rest[..length]
    }

    fn skip_space(&mut self) {
        self.take_while(char::is_whitespace);
    }

    /// Moves past `token` if it comes next.
    fn eat(&mut self, token: &str) -> bool {
        let is_next = self.rest().starts_with(token);
        if is_next {
            self.at += token.len();
        }
        is_next
    }

    /// Moves past `:WORD` if it comes next and the word is `wanted`.
    fn eat_word_after_colon(&mut self, wanted: impl Fn(&str) -> bool) -> Option<&'a str> {
        let start = self.at;
        if self.eat(":") {
            let word = self.take_while(is_name_char);
            if wanted(word) {
                return Some(word);
            }
        }
        self.at = start;
        None
    }

    fn error(&self, span: Span, problem: Problem) -> SyntaxError {
        SyntaxError::new(self.text, span, problem)
    }

    fn error_at(&self, at: usize, problem: Problem) -> SyntaxError {
        SyntaxError::at(self.text, at, problem)
    }

    fn error_here(&self, problem: Problem) -> SyntaxError {
        self.error_at(self.at, problem)
    }

    fn expect_end(&self, otherwise: Problem) -> Result<(), SyntaxError> {
        match self.rest().chars().next() {
            None => Ok(()),
            Some('}') => Err(self.error_here(Problem::StrayBrace)),
            Some(_) => Err(self.error_here(otherwise)),
        }
    }

    fn comma_separated<T>(
        &mut self,
        parse_one: fn(&mut Self) -> Result<T, SyntaxError>,
    ) -> Result<Vec<T>, SyntaxError> {
        let mut all = Vec::new();
        loop {
            self.skip_space();
            all.push(parse_one(self)?);
            self.skip_space();
            if !self.eat(",") {
                return Ok(all);
            }
        }
    }

    fn entry(&mut self) -> Result<ListEntry<'a>, SyntaxError> {
        let start = self.at;
        // perf lets a group have a name, and never shows it when counting.
        self.take_while(is_name_char);
        if self.eat("{") {
            return self.group();
        }
        self.at = start;
        Ok(ListEntry {
            events: vec![self.event()?],
            braces: None,
        })
    }

    /// Reads what follows an opening brace.
    fn group(&mut self) -> Result<ListEntry<'a>, SyntaxError> {
        let brace = self.at - 1;
        let events = self.comma_separated(Self::event)?;
        if self.rest().is_empty() {
            return Err(self.error_at(brace, Problem::UnclosedBrace));
        }
        if !self.eat("}") {
            return Err(self.error_here(Problem::NoCommaInGroup));
        }
        let suffix = self.at;
        let modifiers = self.modifiers_after_colon()?;
        if events
            .iter()
            .any(|event| event.modifiers.join(modifiers).is_none())
        {
            return Err(self.error(suffix..self.at, Problem::TooPreciseWithMember));
        }
        Ok(ListEntry {
            events,
            braces: Some(modifiers),
        })
    }

    fn event(&mut self) -> Result<EventSpec<'a>, SyntaxError> {
        let start = self.at;
        let refers_to = if self.eat("mem:") {
            self.breakpoint()?
        } else {
            self.name_or_tracepoint()?
        };
        let mut terms = None;
        let modifiers;
        if self.eat("/") {
            terms = Some(self.terms()?);
            if self.rest().starts_with(':') {
                return Err(self.error_here(Problem::ColonAfterSlash));
            }
            modifiers = self.modifiers()?;
        } else {
            modifiers = self.modifiers_after_colon()?;
        }
        if self.rest().starts_with(':') {
            return Err(self.error_here(Problem::SecondModifiers));
        }
        Ok(EventSpec {
            span: start..self.at,
            refers_to,
            terms,
            modifiers,
        })
    }

    fn name_or_tracepoint(&mut self) -> Result<EventRef<'a>, SyntaxError> {
        if self.rest().starts_with('{') {
            return Err(self.error_here(Problem::NestedGroup));
        }
        let first = self.take_while(is_name_char);
        if first.is_empty() {
            return Err(self.error_here(Problem::NoEventName));
        }
        match self.eat_word_after_colon(|word| !Modifiers::could_be(word)) {
            Some(name) => Ok(EventRef::Tracepoint {
                system: first,
                name,
            }),
            None => Ok(EventRef::Name(first)),
        }
    }

    fn number(&mut self, otherwise: Problem) -> Result<u64, SyntaxError> {
        let start = self.at;
        match integer(self.take_while(is_name_char)) {
            Some(number) => Ok(number),
            None => Err(self.error(start..self.at, otherwise)),
        }
    }

    /// Reads what follows `mem:`.
    fn breakpoint(&mut self) -> Result<EventRef<'a>, SyntaxError> {
        let address = self.number(Problem::NoAddress)?;
        let mut length = None;
        // A slash may also open the terms, none of which starts with a digit.
        if let [b'/', b'0'..=b'9', ..] = self.rest().as_bytes() {
            self.eat("/");
            length = Some(self.number(Problem::NoLength)?);
        }
        let after_colon = self.at + 1;
        let access = match self.eat_word_after_colon(|word| word.starts_with(['r', 'w', 'x'])) {
            Some("r") => BreakpointAccess::Read,
            Some("w") => BreakpointAccess::Write,
            Some("rw" | "wr") | None => BreakpointAccess::ReadWrite,
            Some("x") => BreakpointAccess::Execute,
            Some(_) => return Err(self.error(after_colon..self.at, Problem::UnknownAccess)),
        };
        Ok(EventRef::Breakpoint {
            address,
            length,
            access,
        })
    }

    /// Reads what follows an opening slash, up to and including the closing one.
    fn terms(&mut self) -> Result<Vec<Term<'a>>, SyntaxError> {
        let slash = self.at - 1;
        if self.eat("/") {
            return Ok(Vec::new());
        }
        let terms = self.comma_separated(Self::term)?;
        if self.rest().is_empty() {
            return Err(self.error_at(slash, Problem::UnclosedTerms));
        }
        if !self.eat("/") {
            return Err(self.error_here(Problem::NoCommaBetweenSlashes));
        }
        Ok(terms)
    }

    fn term(&mut self) -> Result<Term<'a>, SyntaxError> {
        let start = self.at;
        let name = self.take_while(is_name_char);
        if name.is_empty() {
            return Err(self.error_here(Problem::NoTerm));
        }
        let name_end = self.at;
        self.skip_space();
        if !self.eat("=") {
            return Ok(Term {
                span: start..name_end,
                name,
                value: None,
            });
        }
        self.skip_space();
        let value = self.term_value()?;
        if value.is_empty() {
            let term = name.to_owned();
            return Err(self.error(start..self.at, Problem::NoTermValue { term }));
        }
        Ok(Term {
            span: start..self.at,
            name,
            value: Some(value),
        })
    }

    fn term_value(&mut self) -> Result<&'a str, SyntaxError> {
        let quote = self.at;
        if !self.eat("'") {
            return Ok(self.take_while(|c| !c.is_whitespace() && !",/{}'".contains(c)));
        }
        let quoted = self.take_while(|c| c != '\'');
        if !self.eat("'") {
            return Err(self.error_at(quote, Problem::UnclosedQuote));
        }
        Ok(quoted)
    }

    fn modifiers(&mut self) -> Result<Modifiers, SyntaxError> {
        let start = self.at;
        self.take_while(is_name_char);
        Modifiers::parse(self.text, start..self.at)
    }

    /// With no colon there are no modifiers, but after one there must be some.
    fn modifiers_after_colon(&mut self) -> Result<Modifiers, SyntaxError> {
        if !self.eat(":") {
            return Ok(Modifiers::default());
        }
        let modifiers = self.modifiers()?;
        if modifiers.is_empty() {
            return Err(self.error_here(Problem::NoModifier));
        }
        Ok(modifiers)
    }
}
