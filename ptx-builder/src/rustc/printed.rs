//! Types as rustc prints them.

/// Splits a printed list at the commas that are outside all brackets.
pub(crate) fn split_list(text: &str) -> Vec<&str> {
    split_outside_brackets(text, ',')
}

/// Splits a printed path into its steps, of which generic arguments are one.
pub(super) fn split_path(text: &str) -> Vec<&str> {
    let mut steps = split_outside_brackets(text, ':');
    steps.retain(|step| !step.is_empty());
    steps
}

fn split_outside_brackets(text: &str, separator: char) -> Vec<&str> {
    let (mut parts, mut start, mut depth, mut previous) = (Vec::new(), 0, 0, ' ');
    for (index, c) in text.char_indices() {
        let is_character_literal =
            previous == '\'' && text[index + c.len_utf8()..].starts_with('\'');
        match c {
            _ if is_character_literal => {}
            '(' | '[' | '{' | '<' => depth += 1,
            '>' if previous == '-' => {}
            ')' | ']' | '}' | '>' => depth -= 1,
            _ if c == separator && depth == 0 => {
                parts.push(text[start..index].trim());
                start = index + 1;
            }
            _ => {}
        }
        previous = c;
    }
    parts.extend(Some(text[start..].trim()).filter(|last| !last.is_empty()));
    parts
}
