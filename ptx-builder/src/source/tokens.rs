//! Rust source as a flat list of tokens, and a printer that keeps them on their own lines.

use anyhow::{Result, anyhow};
use proc_macro2::{Delimiter, Spacing, TokenStream, TokenTree};

use crate::model::Position;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Ident,
    Literal,
    /// `joint` says that the next token follows with no space, as in `::` or `'a`.
    Punct {
        joint: bool,
    },
    /// `close` is the index of the matching bracket.
    Open {
        close: usize,
    },
    Close,
}

#[derive(Clone, Debug)]
pub(crate) struct Token {
    pub(crate) text: String,
    pub(crate) kind: Kind,
    pub(crate) at: Position,
}

impl Token {
    pub(crate) fn is(&self, text: &str) -> bool {
        self.text == text
    }

    pub(crate) fn is_ident(&self) -> bool {
        self.kind == Kind::Ident
    }

    /// An identifier without its `r#`.
    pub(crate) fn name(&self) -> &str {
        self.text.strip_prefix("r#").unwrap_or(&self.text)
    }

    pub(crate) fn string_value(&self) -> Option<String> {
        let literal =
            (self.kind == Kind::Literal).then(|| syn::parse_str::<syn::LitStr>(&self.text));
        Some(literal?.ok()?.value())
    }
}

/// While it lives, tokens that are parsed from text know their line and column. Inside a macro they
/// would otherwise all stand at the macro's call.
pub(crate) struct TextPositions(());

impl TextPositions {
    pub(crate) fn enable() -> Self {
        proc_macro2::fallback::force();
        TextPositions(())
    }
}

impl Drop for TextPositions {
    fn drop(&mut self) {
        proc_macro2::fallback::unforce();
    }
}

/// Splits source text into tokens, leaving out its comments.
pub(crate) fn lex(text: &str) -> Result<Vec<Token>> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    let has_shebang = text.starts_with("#!") && !text[2..].trim_start().starts_with('[');
    let text = if has_shebang { &text[text.find('\n').unwrap_or(text.len())..] } else { text };
    let stream: TokenStream = text.parse().map_err(|error| anyhow!("not valid Rust: {error}"))?;
    let mut tokens = Vec::new();
    flatten(stream, &mut tokens);
    Ok(tokens)
}

fn flatten(stream: TokenStream, tokens: &mut Vec<Token>) {
    for tree in stream {
        let at = Position::of(tree.span());
        let (text, kind) = match tree {
            TokenTree::Ident(ident) => (ident.to_string(), Kind::Ident),
            TokenTree::Literal(literal) => (literal.to_string(), Kind::Literal),
            TokenTree::Punct(punct) => {
                (punct.to_string(), Kind::Punct { joint: punct.spacing() == Spacing::Joint })
            }
            // A doc comment arrives as `#[doc = ".."]` with all its tokens at one position.
            TokenTree::Group(_) if tokens.last().is_some_and(|last| last.at == at) => {
                while tokens.pop_if(|last| last.at == at).is_some() {}
                continue;
            }
            TokenTree::Group(group) => {
                let (open, close) = brackets(group.delimiter());
                let index = tokens.len();
                tokens.push(Token { text: open.into(), kind: Kind::Close, at });
                flatten(group.stream(), tokens);
                tokens[index].kind = Kind::Open { close: tokens.len() };
                let at = Position::of(group.span_close());
                tokens.push(Token { text: close.into(), kind: Kind::Close, at });
                continue;
            }
        };
        tokens.push(Token { text, kind, at });
    }
}

pub(crate) fn brackets(delimiter: Delimiter) -> (&'static str, &'static str) {
    match delimiter {
        Delimiter::Parenthesis => ("(", ")"),
        Delimiter::Brace => ("{", "}"),
        Delimiter::Bracket => ("[", "]"),
        Delimiter::None => ("", ""),
    }
}

/// The index after the token at `index`, or after its whole group if it opens one.
pub(crate) fn skip(tokens: &[Token], index: usize) -> usize {
    match tokens[index].kind {
        Kind::Open { close } => close + 1,
        _ => index + 1,
    }
}

/// The names and numbers in a text.
pub(crate) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// The tokens as one line of text.
pub(crate) fn join(tokens: &[Token]) -> String {
    let mut printer = Printer::default();
    tokens.iter().for_each(|token| printer.write(&token.text, token.kind, None));
    printer.finish()
}

/// Writes tokens at the positions that they had, wherever those still lie ahead.
pub(crate) struct Printer {
    text: String,
    at: Position,
    after_joint: bool,
}

impl Default for Printer {
    fn default() -> Self {
        Printer::starting_at(Position { line: 1, column: 0 })
    }
}

impl Printer {
    /// A printer for text that will stand at `at`.
    pub(crate) fn starting_at(at: Position) -> Self {
        Printer { text: String::new(), at, after_joint: true }
    }

    pub(crate) fn write(&mut self, text: &str, kind: Kind, at: Option<Position>) {
        match at {
            Some(at) if at.line > self.at.line && !self.glued() => {
                self.push(&"\n".repeat(at.line - self.at.line));
                self.push(&" ".repeat(at.column));
            }
            Some(at) if at.line == self.at.line && at.column > self.at.column && !self.glued() => {
                self.push(&" ".repeat(at.column - self.at.column));
            }
            Some(at) if at == self.at && !self.would_merge(text) => {}
            _ if self.after_joint => {}
            _ => self.push(" "),
        }
        self.push(text);
        self.after_joint = kind == Kind::Punct { joint: true };
    }

    /// Writes generated text where the printer stands.
    pub(crate) fn insert(&mut self, text: &str) {
        self.write(text, Kind::Ident, None);
    }

    fn glued(&self) -> bool {
        self.after_joint && !self.text.is_empty()
    }

    fn would_merge(&self, next: &str) -> bool {
        let wordy = |c: char| c.is_alphanumeric() || c == '_';
        self.text.ends_with(wordy) && next.starts_with(wordy)
    }

    fn push(&mut self, text: &str) {
        self.text.push_str(text);
        match text.rsplit_once('\n') {
            Some((before, last)) => {
                self.at.line += before.matches('\n').count() + 1;
                self.at.column = last.chars().count();
            }
            None => self.at.column += text.chars().count(),
        }
    }

    /// The number of bytes written.
    pub(crate) fn len(&self) -> usize {
        self.text.len()
    }

    pub(crate) fn finish(self) -> String {
        self.text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn printing_keeps_lines_and_columns_and_drops_comments() {
        let source = "/// Doc.\nfn f<'a>(x: &'a u8) {\n    // Why.\n    x.0 <<= r\"a\nb\"; 1\n}";
        let mut printer = Printer::default();
        for token in lex(source).unwrap() {
            printer.write(&token.text, token.kind, Some(token.at));
        }
        assert_eq!(printer.finish(), "\nfn f<'a>(x: &'a u8) {\n\n    x.0 <<= r\"a\nb\"; 1\n}");
    }
}
