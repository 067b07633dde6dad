use super::{Access, EventSpec, Item, Modifiers, Target, Term};
use crate::text::{Pointed, Span, integer};

pub fn parse(text: &str) -> Result<Vec<Item<'_>>, Pointed> {
    let mut parser = Parser { text, at: 0 };
    let items = parser.separated(Parser::item)?;
    parser.end("expected a comma before this")?;
    Ok(items)
}

/// Parses the terms of a sysfs alias or a table's event, which come without slashes.
pub fn parse_terms(text: &str) -> Result<Vec<Term<'_>>, Pointed> {
    let mut parser = Parser { text, at: 0 };
    let terms = parser.separated(Parser::term)?;
    parser.end("expected a comma between terms")?;
    Ok(terms)
}

struct Parser<'a> {
    text: &'a str,
    at: usize,
}

fn is_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_-.*?".contains(c)
}

impl<'a> Parser<'a> {
    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        let taken = &rest[..rest.find(|c| !wanted(c)).unwrap_or(rest.len())];
        self.at += taken.len();
        taken
    }

    fn skip_space(&mut self) {
        self.take_while(char::is_whitespace);
    }

    fn eat(&mut self, token: &str) -> bool {
        let found = self.rest().starts_with(token);
        self.at += if found { token.len() } else { 0 };
        found
    }

    fn error(&self, span: Span, message: impl Into<String>) -> Pointed {
        Pointed::new(self.text, span, message)
    }

    fn error_here(&self, message: &str) -> Pointed {
        self.error(
            self.at..self.at + self.rest().chars().next().map_or(0, char::len_utf8),
            message,
        )
    }

    fn end(&self, message: &str) -> Result<(), Pointed> {
        match self.rest().chars().next() {
            None => Ok(()),
            Some('}') => Err(self.error_here("this brace closes no group")),
            Some(_) => Err(self.error_here(message)),
        }
    }

    fn separated<T>(
        &mut self,
        one: impl Fn(&mut Self) -> Result<T, Pointed>,
    ) -> Result<Vec<T>, Pointed> {
        let mut all = Vec::new();
        loop {
            self.skip_space();
            all.push(one(self)?);
            self.skip_space();
            if !self.eat(",") {
                return Ok(all);
            }
        }
    }

    fn item(&mut self) -> Result<Item<'a>, Pointed> {
        let start = self.at;
        // perf lets a group have a name, and never shows it when counting.
        self.take_while(is_name);
        let brace = self.at;
        if !self.eat("{") {
            self.at = start;
            return Ok(Item {
                events: vec![self.event()?],
                braces: None,
            });
        }
        let events = self.separated(Self::event)?;
        if self.rest().is_empty() {
            return Err(self
                .error(brace..brace + 1, "this brace is never closed")
                .advise("End the group with `}`."));
        }
        if !self.eat("}") {
            return Err(self.error_here("expected a comma or `}`"));
        }
        let suffix = self.at;
        let modifiers = if self.eat(":") {
            self.required_modifiers()?
        } else {
            Modifiers::default()
        };
        if events
            .iter()
            .any(|event| event.modifiers.join(modifiers).is_none())
        {
            return Err(self.error(
                suffix..self.at,
                "with a member's own, this gives `p` more than three times",
            ));
        }
        Ok(Item {
            events,
            braces: Some(modifiers),
        })
    }

    fn event(&mut self) -> Result<EventSpec<'a>, Pointed> {
        let start = self.at;
        let target = if self.eat("mem:") {
            self.breakpoint()?
        } else {
            self.named()?
        };
        let mut terms = None;
        let mut modifiers = Modifiers::default();
        if self.eat("/") {
            terms = Some(self.terms()?);
            if self.rest().starts_with(':') {
                return Err(self
                    .error_here("no colon goes here")
                    .advise("Modifiers follow the last slash directly: cpu/event=0xc0/u"));
            }
            modifiers = self.modifiers()?;
        } else if self.eat(":") {
            modifiers = self.required_modifiers()?;
        }
        if self.rest().starts_with(':') {
            return Err(self
                .error_here("a second list of modifiers")
                .advise("Write them together, as in `:uk`."));
        }
        Ok(EventSpec {
            span: start..self.at,
            target,
            terms,
            modifiers,
        })
    }

    fn named(&mut self) -> Result<Target<'a>, Pointed> {
        let name = self.take_while(is_name);
        if name.is_empty() {
            let nested = self.rest().starts_with('{');
            return Err(self.error_here(if nested {
                "groups cannot be nested"
            } else {
                "expected an event's name"
            }));
        }
        Ok(match self.after_colon(|word| !Modifiers::could_be(word)) {
            Some(second) => Target::Tracepoint {
                system: name,
                name: second,
            },
            None => Target::Name(name),
        })
    }

    /// Takes `:WORD` if the word is `wanted`.
    fn after_colon(&mut self, wanted: impl Fn(&str) -> bool) -> Option<&'a str> {
        let start = self.at;
        let word = self
            .eat(":")
            .then(|| self.take_while(is_name))
            .filter(|word| wanted(word));
        if word.is_none() {
            self.at = start;
        }
        word
    }

    fn number(&mut self, what: &str) -> Result<u64, Pointed> {
        let start = self.at;
        integer(self.take_while(is_name)).ok_or_else(|| {
            self.error(start..self.at, format!("expected {what}"))
                .advise("A breakpoint is mem:ADDRESS[/LENGTH][:r|w|rw|x], as in mem:0x1000/8:w")
        })
    }

    fn breakpoint(&mut self) -> Result<Target<'a>, Pointed> {
        let address = self.number("an address")?;
        let has_length = self
            .rest()
            .strip_prefix('/')
            .is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
        let length = if has_length && self.eat("/") {
            Some(self.number("a length")?)
        } else {
            None
        };
        let start = self.at + 1;
        let access = match self.after_colon(|word| word.starts_with(['r', 'w', 'x'])) {
            Some("r") => Access::Read,
            Some("w") => Access::Write,
            Some("rw" | "wr") | None => Access::ReadWrite,
            Some("x") => Access::Execute,
            Some(_) => return Err(self.error(start..self.at, "the access must be r, w, rw or x")),
        };
        Ok(Target::Breakpoint {
            address,
            length,
            access,
        })
    }

    fn terms(&mut self) -> Result<Vec<Term<'a>>, Pointed> {
        let slash = self.at - 1;
        if self.eat("/") {
            return Ok(Vec::new());
        }
        let terms = self.separated(Self::term)?;
        if self.rest().is_empty() {
            return Err(self
                .error(slash..slash + 1, "these terms are never closed")
                .advise("End them with a second slash."));
        }
        if self.eat("/") {
            Ok(terms)
        } else {
            Err(self.error_here("expected a comma or `/`"))
        }
    }

    fn term(&mut self) -> Result<Term<'a>, Pointed> {
        let start = self.at;
        let name = self.take_while(is_name);
        if name.is_empty() {
            return Err(self.error_here("expected a term, such as event=0xc0"));
        }
        let end = self.at;
        self.skip_space();
        if !self.eat("=") {
            return Ok(Term {
                span: start..end,
                name,
                value: None,
            });
        }
        self.skip_space();
        let quote = self.at;
        let value = if self.eat("'") {
            let quoted = self.take_while(|c| c != '\'');
            if !self.eat("'") {
                return Err(self.error(quote..quote + 1, "this quote is never closed"));
            }
            quoted
        } else {
            self.take_while(|c| !c.is_whitespace() && !",/{}'".contains(c))
        };
        if value.is_empty() {
            return Err(self.error(start..self.at, format!("`{name}` needs a value after `=`")));
        }
        Ok(Term {
            span: start..self.at,
            name,
            value: Some(value),
        })
    }

    fn modifiers(&mut self) -> Result<Modifiers, Pointed> {
        let start = self.at;
        Modifiers::parse(self.take_while(is_name)).map_err(|(offset, cause)| {
            self.error(start + offset..start + offset + 1, cause)
                .advise(Modifiers::ADVICE)
        })
    }

    fn required_modifiers(&mut self) -> Result<Modifiers, Pointed> {
        match self.modifiers()? {
            none if none.is_empty() => Err(self
                .error_here("expected a modifier after the colon")
                .advise(Modifiers::ADVICE)),
            modifiers => Ok(modifiers),
        }
    }
}
