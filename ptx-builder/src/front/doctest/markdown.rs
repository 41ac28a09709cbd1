//! The fenced examples in a piece of documentation.

/// The words after a fence that leave its code Rust.
const TEST_WORDS: [&str; 7] = [
    "compile_fail",
    "edition",
    "ignore",
    "no_run",
    "should_panic",
    "standalone_crate",
    "test_harness",
];

/// Each Rust example with its hidden lines shown, after the index of its opening fence.
pub(super) fn examples(text: &str) -> Vec<(usize, Vec<String>)> {
    let mut found = Vec::new();
    let mut lines = text.lines().enumerate();
    while let Some((index, line)) = lines.next() {
        let Some(fence) = Fence::opened_by(line) else { continue };
        let inside = lines.by_ref().map(|(_, line)| fence.without_margin(line));
        let code = inside.take_while(|line| !fence.is_closed_by(line)).map(reveal).collect();
        if fence.is_rust() {
            found.push((index, code));
        }
    }
    found
}

struct Fence<'a> {
    /// Indentation, and the marks of quotations and lists.
    margin: &'a str,
    marks: &'a str,
    words: &'a str,
}

impl<'a> Fence<'a> {
    fn opened_by(line: &'a str) -> Option<Self> {
        let rest = line.trim_start_matches(|c: char| " \t>-*+.)".contains(c) || c.is_ascii_digit());
        let margin = &line[..line.len() - rest.len()];
        let mark = rest.chars().next().filter(|mark| matches!(mark, '`' | '~'))?;
        let words = rest.trim_start_matches(mark);
        let marks = &rest[..rest.len() - words.len()];
        (marks.len() >= 3 && !words.contains('`')).then_some(Fence { margin, marks, words })
    }

    fn without_margin<'line>(&self, line: &'line str) -> &'line str {
        let is_margin = |c: u8| c == b' ' || c == b'\t' || (c == b'>' && self.margin.contains('>'));
        &line[line.bytes().take(self.margin.len()).take_while(|&c| is_margin(c)).count()..]
    }

    fn is_closed_by(&self, line: &str) -> bool {
        let line = line.trim();
        line.starts_with(self.marks) && line.chars().all(|c| self.marks.starts_with(c))
    }

    fn is_rust(&self) -> bool {
        let (words, _attributes) = self.words.split_once('{').unwrap_or((self.words, ""));
        let words: Vec<_> = words.split([',', ' ', '\t']).filter(|word| !word.is_empty()).collect();
        let is_for_tests = |word: &&str| TEST_WORDS.iter().any(|known| word.starts_with(known));
        words.contains(&"rust") || words.first().is_none_or(is_for_tests)
    }
}

fn reveal(line: &str) -> String {
    match line.trim_start().strip_prefix('#') {
        Some(rest) if rest.starts_with('#') => line.replacen("##", "#", 1),
        Some(rest) if rest.is_empty() || rest.starts_with(' ') => {
            rest.get(1..).unwrap_or("").into()
        }
        _ => line.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_rust_counts_and_it_loses_its_margin() {
        let text =
            "````text\n```\n````\n> ```no_run\n> # a\n>   b\n> ```\n1. ~~~\r\n   ##[c]\r\n   ~~~";
        assert_eq!(examples(text), [(3, vec!["a".into(), "  b".into()]), (7, vec!["#[c]".into()])]);
    }
}
