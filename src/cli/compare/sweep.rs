//! `-L`: the values that parameters take in turn, and their places in a command.

use anyhow::{Result, ensure};

use crate::cli::Usage;
use crate::results::comparison::Parameters;
use crate::text::Printable;

/// A few long lists multiply to more runs than anyone would wait for, and all are held in memory.
const MOST_COMBINATIONS: usize = 10_000;

/// Every way to give each parameter one of its values. As in hyperfine, the first changes fastest.
///
/// `lists` has a name, then its values, and so on. Without any there is one, empty, combination.
pub fn combinations(lists: &[String]) -> Result<Vec<Parameters>> {
    let mut combinations = vec![Parameters::new()];
    for [name, list] in lists.as_chunks().0 {
        let shown = Printable(name);
        ensure!(
            !name.is_empty() && !name.contains(['{', '}']),
            Usage(format!(
                "`{shown}` cannot name a parameter; write it as in -L threads 1,2,4"
            ))
        );
        ensure!(
            !combinations[0].contains_key(name),
            Usage(format!(
                "-L {shown} is given twice; put all its values in one list"
            ))
        );
        let values = values(list);
        ensure!(
            combinations.len() * values.len() <= MOST_COMBINATIONS,
            Usage(format!(
                "the lists of -L make more than {MOST_COMBINATIONS} combinations; shorten them"
            ))
        );
        let mut longer = Vec::new();
        for value in values {
            for combination in &combinations {
                let mut combination = combination.clone();
                combination.insert(name.clone(), value.clone());
                longer.push(combination);
            }
        }
        combinations = longer;
    }
    Ok(combinations)
}

/// Splits a list at its commas. `\,` is a comma within a value, and `\\` a backslash.
fn values(list: &str) -> Vec<String> {
    let mut values = Vec::new();
    let mut value = String::new();
    let mut characters = list.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            ',' => values.push(std::mem::take(&mut value)),
            '\\' => {
                let escaped = characters.next_if(|next| matches!(next, ',' | '\\'));
                value.push(escaped.unwrap_or(character));
            }
            _ => value.push(character),
        }
    }
    values.push(value);
    values
}

/// Puts each parameter's value in place of its `{NAME}`. A value is not searched for more of them.
pub fn fill(template: &str, parameters: &Parameters) -> String {
    let mut filled = String::new();
    let mut rest = template;
    while let Some((before, after_brace)) = rest.split_once('{') {
        filled += before;
        if let Some((name, after_name)) = after_brace.split_once('}')
            && let Some(value) = parameters.get(name)
        {
            filled += value;
            rest = after_name;
        } else {
            filled.push('{');
            rest = after_brace;
        }
    }
    filled + rest
}

pub fn mentions(template: &str, parameter: &str) -> bool {
    template.contains(&format!("{{{parameter}}}"))
}

/// Fills in a command or its name, and adds the parameters that it does not show, as in
/// `./app (size = 4)`, so that the commands of a sweep can be told apart.
pub fn title(template: &str, parameters: &Parameters) -> String {
    let mut unseen = Vec::new();
    for (name, value) in parameters {
        if !mentions(template, name) {
            unseen.push(format!("{name} = {value}"));
        }
    }
    let filled = fill(template, parameters);
    if unseen.is_empty() {
        return filled;
    }
    format!("{filled} ({})", unseen.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comma_can_be_escaped_and_a_value_can_be_empty() {
        assert_eq!(values(r"a\,b,,c\\,\d"), ["a,b", "", r"c\", r"\d"]);
    }

    #[test]
    fn only_the_parameters_are_filled_in_and_only_once() {
        let lists = ["a", "{b}", "b", "2"].map(String::from);
        let parameters = &combinations(&lists).unwrap()[0];
        assert_eq!(fill("{a} {{b}} {} {c} {", parameters), "{b} {2} {} {c} {");
    }
}
