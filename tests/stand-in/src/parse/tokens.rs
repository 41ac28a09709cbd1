//! PTX's words and marks.

use anyhow::{Context, Result, ensure};

/// These end with their line and not with a semicolon, and change nothing that a thread does.
const LINE_DIRECTIVES: [&str; 5] = [".loc", ".file", ".version", ".target", ".address_size"];

pub(super) struct Tokens<'a> {
    /// Each with its line.
    list: Vec<(&'a str, usize)>,
    position: usize,
}

impl<'a> Tokens<'a> {
    pub(super) fn of(text: &'a str) -> Self {
        let mut list = Vec::new();
        for (line, number) in text.lines().zip(1..) {
            if line.split_whitespace().next().is_some_and(|word| LINE_DIRECTIVES.contains(&word)) {
                continue;
            }
            let mut rest = line.split("//").next().unwrap_or_default().trim();
            while !rest.is_empty() {
                let (token, after) = rest.split_at(token_len(rest));
                list.push((token, number));
                rest = after.trim_start();
            }
        }
        Tokens { list, position: 0 }
    }

    /// The line of the last token that was taken.
    pub(super) fn line(&self) -> usize {
        self.list.get(self.position.saturating_sub(1)).map_or(0, |&(_, line)| line)
    }

    pub(super) fn peek(&self) -> Option<&'a str> {
        self.list.get(self.position).map(|&(token, _)| token)
    }

    pub(super) fn take(&mut self) -> Result<&'a str> {
        self.peek().inspect(|_| self.position += 1).context("the text ends too soon")
    }

    /// Takes the next token only if it is `token`.
    pub(super) fn eat(&mut self, token: &str) -> bool {
        let is_next = self.peek() == Some(token);
        self.position += usize::from(is_next);
        is_next
    }

    pub(super) fn expect(&mut self, token: &str) -> Result<()> {
        ensure!(self.eat(token), "expected `{token}`, found {:?}", self.peek());
        Ok(())
    }

    pub(super) fn skip_past(&mut self, token: &str) -> Result<()> {
        while self.take()? != token {}
        Ok(())
    }

    pub(super) fn is_at_number(&self) -> bool {
        self.peek().is_some_and(|next| next.starts_with(|c: char| c.is_ascii_digit() || c == '-'))
    }

    /// An integer, or the bits of a float.
    pub(super) fn number(&mut self) -> Result<u64> {
        let (is_negative, token) = (self.eat("-"), self.take()?.trim_end_matches('U'));
        let value = match token.split_at_checked(2) {
            Some(("0x" | "0X" | "0f" | "0F" | "0d" | "0D", hex)) => u64::from_str_radix(hex, 16),
            _ => token.parse(),
        };
        let value = value.with_context(|| format!("`{token}` is not a number"))?;
        Ok(if is_negative { value.wrapping_neg() } else { value })
    }

    /// Items with commas between them, and then `end`.
    pub(super) fn list<T>(
        &mut self,
        end: &str,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(end) {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }
}

fn token_len(text: &str) -> usize {
    let is_in_word = |c: char| c.is_alphanumeric() || "_$%.".contains(c);
    match text.find(|c| !is_in_word(c)) {
        Some(0) => text.chars().next().map_or(0, char::len_utf8),
        Some(len) if text[len..].starts_with("::") => len + 2 + token_len(&text[len + 2..]),
        len => len.unwrap_or(text.len()),
    }
}
