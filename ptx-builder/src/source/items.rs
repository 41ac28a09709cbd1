//! Finds the items in a run of tokens, without parsing their insides.
//!
//! Unlike a parser, this also copes with the bodies of `macro_rules!` and with unstable syntax.

use std::ops::Range;

use crate::source::tokens::{Kind, Token, skip};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ItemKind {
    Module,
    Use,
    ExternCrate,
    ExternBlock,
    Function,
    /// A struct, an enum or a union.
    Type,
    Alias,
    Trait,
    Impl,
    /// A constant or a static.
    Constant,
    MacroRules,
    MacroCall,
}

#[derive(Clone, Debug)]
pub(crate) struct Item {
    pub(crate) kind: ItemKind,
    /// All of it, from its first attribute.
    pub(crate) range: Range<usize>,
    /// What follows its attributes: its visibility, if it has one.
    pub(crate) head: usize,
    /// `fn`, `struct` and so on; of a macro call, the macro's name.
    pub(crate) keyword: usize,
    /// The bracket that opens its body.
    pub(crate) body: Option<usize>,
}

impl Item {
    /// The name that it defines, or of a macro call, the macro's. Empty if it has none.
    pub(crate) fn name<'a>(&self, tokens: &'a [Token]) -> &'a str {
        use ItemKind::*;
        match self.kind {
            Use | Impl | ExternBlock => "",
            MacroCall => tokens[self.keyword].name(),
            MacroRules => tokens[self.keyword + 2].name(),
            ExternCrate => tokens[self.range.end - 2].name(),
            Constant if tokens[self.keyword + 1].is("mut") => tokens[self.keyword + 2].name(),
            _ => tokens[self.keyword + 1].name(),
        }
    }
}

/// The items that stand directly in a range of tokens. Statements between them are passed over.
pub(crate) struct Items<'a> {
    tokens: &'a [Token],
    rest: Range<usize>,
}

impl<'a> Items<'a> {
    pub(crate) fn among(tokens: &'a [Token], range: Range<usize>) -> Self {
        Items { tokens, rest: range }
    }

    fn text(&self, index: usize) -> &str {
        if index < self.rest.end { &self.tokens[index].text } else { "" }
    }

    /// Whether a name can start here. In a macro's definition it may be `$name`.
    fn is_name(&self, index: usize) -> bool {
        index < self.rest.end && (self.tokens[index].is_ident() || self.tokens[index].is("$"))
    }

    fn item_at(&self, start: usize) -> Option<Item> {
        let mut head = start;
        while self.text(head) == "#" && self.text(head + 1) == "[" {
            head = skip(self.tokens, head + 1);
        }
        let mut keyword = head;
        loop {
            keyword = match (self.text(keyword), self.text(keyword + 1)) {
                ("pub", "(") => skip(self.tokens, keyword + 1),
                ("$", "vis" | "v" | "visibility") => keyword + 2,
                ("pub" | "async" | "unsafe" | "safe" | "default" | "auto", _)
                    if self.is_name(keyword + 1) =>
                {
                    keyword + 1
                }
                ("const", "fn" | "unsafe" | "async" | "extern") | ("extern", "fn") => keyword + 1,
                ("extern", _) if self.text(keyword + 2) == "fn" => keyword + 2,
                _ => break,
            };
        }
        let named = self.is_name(keyword + 1);
        let kind = match (self.text(keyword), self.text(keyword + 1)) {
            ("mod", _) if named => ItemKind::Module,
            ("use", next) if next != "<" => ItemKind::Use,
            ("extern", "crate") => ItemKind::ExternCrate,
            ("extern", next) if next == "{" || self.text(keyword + 2) == "{" => {
                ItemKind::ExternBlock
            }
            ("fn", _) if named => ItemKind::Function,
            ("struct" | "enum" | "union", _) if named => ItemKind::Type,
            ("type", _) if named => ItemKind::Alias,
            ("trait", _) if named => ItemKind::Trait,
            ("impl", _) => ItemKind::Impl,
            ("const" | "static", _) if named => ItemKind::Constant,
            ("macro_rules", "!") => ItemKind::MacroRules,
            _ => {
                while self.text(keyword) == ":"
                    || (self.is_name(keyword) && self.text(keyword + 1) == ":")
                {
                    keyword += 1;
                }
                let is_keyword =
                    matches!(self.text(keyword), "if" | "while" | "match" | "return" | "break");
                let is_call = self.is_name(keyword)
                    && self.text(keyword + 1) == "!"
                    && matches!(self.text(keyword + 2), "(" | "[" | "{");
                (is_call && !is_keyword).then_some(ItemKind::MacroCall)?
            }
        };
        let (end, body) = self.end_of(kind, keyword)?;
        Some(Item { kind, range: start..end, head, keyword, body })
    }

    fn end_of(&self, kind: ItemKind, keyword: usize) -> Option<(usize, Option<usize>)> {
        use ItemKind::*;
        if matches!(kind, MacroRules | MacroCall) {
            let open = (keyword..self.rest.end)
                .find(|&index| matches!(self.tokens[index].kind, Kind::Open { .. }))?;
            let end = skip(self.tokens, open);
            return match self.text(end) {
                ";" => Some((end + 1, Some(open))),
                _ => (self.tokens[open].is("{") || kind == MacroRules).then_some((end, Some(open))),
            };
        }
        let ends_with_body = !matches!(kind, Use | ExternCrate | Alias | Constant);
        let mut header = Angles::default();
        let mut index = keyword;
        while index < self.rest.end {
            match self.text(index) {
                ";" => return Some((index + 1, None)),
                "{" if ends_with_body && header.is_outside() => {
                    return Some((skip(self.tokens, index), Some(index)));
                }
                _ => header.pass(self.tokens, index),
            }
            index = skip(self.tokens, index);
        }
        None
    }
}

impl Iterator for Items<'_> {
    type Item = Item;

    fn next(&mut self) -> Option<Item> {
        while !self.rest.is_empty() {
            if self.text(self.rest.start) == "#"
                && self.text(self.rest.start + 1) == "!"
                && self.text(self.rest.start + 2) == "["
            {
                self.rest.start = skip(self.tokens, self.rest.start + 2);
                continue;
            }
            if let Some(item) = self.item_at(self.rest.start) {
                self.rest.start = item.range.end;
                return Some(item);
            }
            // Pass over a statement. In a macro's definition, an item may also follow a `$(..)*`.
            while !self.rest.is_empty() {
                let index = self.rest.start;
                self.rest.start = skip(self.tokens, index);
                if index > 0 && self.tokens[index - 1].is("$") && self.tokens[index].is("(") {
                    self.rest.start = self.rest.end.min(self.rest.start + 1);
                    break;
                }
                if matches!(self.text(index), ";" | "{") {
                    break;
                }
            }
        }
        None
    }
}

/// Counts the angle brackets of a type or a header, which the lexer does not pair.
#[derive(Default)]
pub(crate) struct Angles(usize);

impl Angles {
    pub(crate) fn pass(&mut self, tokens: &[Token], index: usize) {
        match tokens[index].text.as_str() {
            "<" => self.0 += 1,
            ">" if !tokens[index - 1].is("-") => self.0 = self.0.saturating_sub(1),
            _ => {}
        }
    }

    pub(crate) fn is_outside(&self) -> bool {
        self.0 == 0
    }
}

/// The indices in `range` that are outside all brackets, angle brackets included.
pub(crate) fn top_level(tokens: &[Token], range: Range<usize>) -> impl Iterator<Item = usize> {
    let mut angles = Angles::default();
    let indices = std::iter::successors(Some(range.start), move |&index| {
        (index < range.end).then(|| skip(tokens, index))
    });
    indices.take_while(move |&index| index < range.end).filter(move |&index| {
        let was_outside = angles.is_outside();
        angles.pass(tokens, index);
        was_outside && angles.is_outside()
    })
}

/// Splits `range` at its top-level commas. Each piece ends with its comma, if it has one.
pub(crate) fn comma_separated(tokens: &[Token], range: Range<usize>) -> Vec<Range<usize>> {
    let ends = top_level(tokens, range.clone())
        .filter(|&index| tokens[index].is(","))
        .map(|comma| comma + 1);
    let mut start = range.start;
    let pieces = ends.chain([range.end]).map(|end| std::mem::replace(&mut start, end)..end);
    pieces.filter(|piece| !piece.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use super::ItemKind::*;
    use super::*;
    use crate::source::tokens::lex;

    fn kinds(source: &str) -> Vec<ItemKind> {
        let tokens = lex(source).unwrap();
        Items::among(&tokens, 0..tokens.len()).map(|item| item.kind).collect()
    }

    #[test]
    fn items_end_where_rust_ends_them() {
        let source = "#![a] #[b] pub(crate) const unsafe extern \"C\" fn f<const N: usize>() -> A<{ N }> where F: Fn() -> u8 {}
                      struct S(u8); const C: S = S { x: 1 }; impl<T> A<T> for B {} use a::{b, c}; a::m! { x } m!(y);";
        assert_eq!(kinds(source), [Function, Type, Constant, Impl, Use, MacroCall, MacroCall]);
    }

    #[test]
    fn statements_are_passed_over() {
        let source = "let f: fn(u8) = g; if !(a) { b } struct S; const { 1 }; unsafe { h() } fn k() {} vec![1].len()";
        assert_eq!(kinds(source), [Type, Function]);
        assert_eq!(kinds("$(#[$m])* $vis fn $name() {}"), [Function]);
    }
}
