//! Splits a command into words, and refuses one that only a shell could run as it was meant.

use std::iter::Peekable;
use std::str::Chars;

use anyhow::{Result, bail};

use crate::cli::Usage;
use crate::text::Printable;

/// Shell syntax is a piece of a command that a shell would act on. Passed on as an argument, it
/// would have something else measured than was meant.
#[derive(Debug, PartialEq)]
enum ShellSyntax {
    Posix(String),
    /// A word such as `{1..9}`, which /bin/sh need not expand either.
    Braces(String),
}

pub fn words(command: &str) -> Result<Vec<String>> {
    let shown = Printable(command);
    let words = shlex::split(&join_lines(command)).unwrap_or_default();
    if words.is_empty() {
        bail!(Usage(format!(
            "`{shown}` is empty, or has a quote that is never closed"
        )));
    }
    match shell_syntax(command) {
        None => Ok(words),
        Some(ShellSyntax::Posix(piece)) => bail!(Usage(format!(
            "`{}` in `{shown}` needs a shell; add --shell, or quote it to pass it on as it is",
            Printable(&piece)
        ))),
        Some(ShellSyntax::Braces(word)) => bail!(Usage(format!(
            "`{}` in `{shown}` needs bash, and --shell runs /bin/sh; use `bash -c`, \
             or quote it to pass it on as it is",
            Printable(&word)
        ))),
    }
}

/// Removes each backslash that ends a line, with its newline, as a shell does. shlex would make an
/// empty word of one that stands between spaces.
fn join_lines(command: &str) -> String {
    let mut joined = String::new();
    let mut open_quote = None;
    let mut characters = command.chars();
    while let Some(character) = characters.next() {
        if character == '\\' && open_quote != Some('\'') {
            match characters.next() {
                Some('\n') => {}
                Some(escaped) => joined.extend([character, escaped]),
                None => joined.push(character),
            }
            continue;
        }
        if open_quote == Some(character) {
            open_quote = None;
        } else if open_quote.is_none() && matches!(character, '\'' | '"') {
            open_quote = Some(character);
        }
        joined.push(character);
    }
    joined
}

/// Whether a shell would take `text` for one word, just as it stands.
pub fn is_plain_word(text: &str) -> bool {
    !text.contains(char::is_whitespace) && shell_syntax(text).is_none()
}

/// What stands for a quoted or escaped character in [`Word::unquoted`].
const QUOTED: char = '"';

/// The first piece of shell syntax in a command.
fn shell_syntax(command: &str) -> Option<ShellSyntax> {
    let posix = |piece: char| Some(ShellSyntax::Posix(piece.into()));
    let mut characters = command.trim().chars().peekable();
    let mut word = Word::default();
    while let Some(character) = characters.next() {
        match character {
            '|' | '&' | ';' | '<' | '>' | '(' | ')' | '`' | '*' | '?' | '\n' => {
                return posix(character);
            }
            '~' if word.unquoted.is_empty() => return posix(character),
            '$' if starts_expansion(characters.peek(), "'\"") => return posix(character),
            // A comment is dropped in splitting, as a shell drops it.
            '#' if word.unquoted.is_empty() => {
                while characters.next_if(|&next| next != '\n').is_some() {}
            }
            '\\' => {
                if characters.next() != Some('\n') {
                    word.unquoted.push(QUOTED);
                }
            }
            '\'' => {
                characters.find(|&next| next == '\'');
                word.unquoted.push(QUOTED);
            }
            '"' => {
                if let Some(expansion) = expansion_in_double_quotes(&mut characters) {
                    return posix(expansion);
                }
                word.unquoted.push(QUOTED);
            }
            ' ' | '\t' => {
                if let Some(syntax) = word.syntax() {
                    return Some(syntax);
                }
                word = Word {
                    unquoted: String::new(),
                    is_argument: true,
                };
            }
            _ => word.unquoted.push(character),
        }
    }
    word.syntax()
}

/// Whether `next` makes an expansion of the `$` before it. In some places `more` do so too.
fn starts_expansion(next: Option<&char>, more: &str) -> bool {
    let Some(&next) = next else {
        return false;
    };
    next.is_ascii_alphanumeric() || "_{(@*#?-$!".contains(next) || more.contains(next)
}

/// Reads up to the closing quote, unless it meets the start of an expansion.
fn expansion_in_double_quotes(characters: &mut Peekable<Chars>) -> Option<char> {
    while let Some(character) = characters.next() {
        match character {
            '"' => break,
            '\\' => {
                characters.next();
            }
            '`' => return Some(character),
            '$' if starts_expansion(characters.peek(), "") => return Some(character),
            _ => {}
        }
    }
    None
}

/// A word is what stands between two spaces. Some syntax shows only in the whole of one.
#[derive(Default)]
struct Word {
    /// Its text, with [`QUOTED`] in place of whatever a shell would leave alone.
    unquoted: String,
    /// Whether it comes after the program's name.
    is_argument: bool,
}

impl Word {
    fn syntax(&self) -> Option<ShellSyntax> {
        if !self.is_argument
            && let Some((variable, _)) = self.unquoted.split_once('=')
            && is_variable(variable)
        {
            return Some(ShellSyntax::Posix(format!("{variable}=")));
        }
        if let Some(set) = self.between('[', ']')
            && !set.is_empty()
        {
            return Some(ShellSyntax::Posix(format!("[{set}]")));
        }
        Some(ShellSyntax::Braces(self.expanding_braces()?.into()))
    }

    /// A pair of braces that holds a list or a range. Those in `HEAD@{1}..HEAD@{2}` hold neither.
    fn expanding_braces(&self) -> Option<&str> {
        let mut openings = Vec::new();
        for (index, character) in self.unquoted.char_indices() {
            if character == '{' {
                openings.push(index);
            } else if character == '}'
                && let Some(start) = openings.pop()
            {
                let braces = &self.unquoted[start..=index];
                if braces.contains(',') || braces.contains("..") {
                    return Some(braces);
                }
            }
        }
        None
    }

    fn between(&self, open: char, close: char) -> Option<&str> {
        let (_, rest) = self.unquoted.split_once(open)?;
        Some(rest.rsplit_once(close)?.0)
    }
}

fn is_variable(name: &str) -> bool {
    let is_allowed = |character: char| character.is_ascii_alphanumeric() || character == '_';
    name.starts_with(|first: char| !first.is_ascii_digit()) && name.chars().all(is_allowed)
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn what_a_shell_would_act_on_is_found_with_or_without_spaces() {
        let cases = [
            ("echo a>b", ">"),
            ("echo a 3>b", ">"),
            ("cat<a", "<"),
            ("echo a|cat", "|"),
            ("echo a&&echo b", "&"),
            ("echo a;echo b", ";"),
            ("(echo a)", "("),
            ("echo a\necho b", "\n"),
            ("echo a # b\necho c", "\n"),
            ("echo $HOME", "$"),
            ("echo a${HOME}", "$"),
            ("echo \"$(nproc)\"", "$"),
            ("echo $'a'", "$"),
            ("echo \"`nproc`\"", "`"),
            ("echo 'a'*", "*"),
            ("echo a?", "?"),
            ("echo a[12].c b", "[12]"),
            ("echo ~/a", "~"),
            ("LANG=C sort", "LANG="),
        ];
        for (command, piece) in cases {
            let expected = ShellSyntax::Posix(piece.into());
            assert_eq!(shell_syntax(command), Some(expected), "{command}");
        }
        let braces = ShellSyntax::Braces("{1..9}".into());
        assert_eq!(shell_syntax("echo a{1..9}"), Some(braces));
        let braces = ShellSyntax::Braces("{a,{b}}".into());
        assert_eq!(shell_syntax("echo {}{a,{b}}"), Some(braces));
    }

    #[test]
    fn what_is_let_through_gets_the_words_that_a_shell_gives() {
        for arguments in [
            r#"'a|b' "c>d;*" e\&f \$HOME "\$x" '$(y)'"#,
            r#"a~ a#b x=1 --n=2 {} [ ] $ "^a$" 5% a,b"#,
            "a \\\n b # c | d",
            "a\n",
            "HEAD@{1}..HEAD@{2} {a},{b}",
            "'a\\\nb' \"it's\\\nc\" d\\\ne",
        ] {
            let command = format!("printf '<%s>' {arguments}");
            let by_shell = Command::new("sh").args(["-c", &command]).output().unwrap();
            let ours = format!("<{}>", words(&command).unwrap()[2..].join("><"));
            assert_eq!(ours.as_bytes(), by_shell.stdout, "{command}");
        }
    }
}
