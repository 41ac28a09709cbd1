//! Turns a closure's tokens into text that means the same in the generated crate.

use proc_macro2::{Delimiter, Group, Ident, Spacing, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};

use super::Found;
use super::captures::bound_variables;
use super::condition::{Condition, parameter_attributes};
use super::scopes::Variable;
use crate::model::Position;
use crate::model::site::{Options, Written, WrittenCapture, macro_home};
use crate::source::tokens::{Kind, Printer, brackets};

impl Found {
    /// Statements for the probe's expansion, from which the builder reads this site back.
    pub fn record(&self, id: &str, options: &Options) -> TokenStream {
        let start = self.closure.or1_token.span;
        let at = Position::of(start);
        let mut variables = bound_variables(&self.closure);
        variables.extend(self.captures.iter().map(|capture| Variable::of(&capture.variable())));
        let last = self.closure.body.to_token_stream().into_iter().last();
        let last_line = last.map_or(at.line, |tree| tree.span().end().line);
        let mut text =
            Text { variables, file: start.file(), lines: at.line..=last_line, homes: Vec::new() };

        let mut choices = HostChoices::default();
        let mut pattern = "()".to_string();
        let mut prologue = String::new();
        for capture in self.captures.iter().rev() {
            let name = text.flat(capture.variable().into_token_stream());
            pattern = format!("({}, {pattern})", choices.choose(&capture.used, &name, "_"));
            let borrow = if capture.is_self_reference && self.launch.is_none() { "&" } else { "" };
            let open =
                if self.launch.is_some() { "::sikl_device::__private::Open::open" } else { "" };
            let mutable = if capture.is_mutable() { "mut " } else { "" };
            let mut statement = format!(" let {mutable}{name} = {borrow}{open}({name});");
            if capture.is_self_reference && self.launch.is_some() {
                // A glob, because the slice keeps only public names of Sikl that are imported alone.
                statement += &format!(
                    " let {name} = {{ use ::sikl_device::__private::*; {name}.__sikl_self() }};"
                );
            }
            prologue += &choices.choose(&capture.used, &statement, "");
        }
        let written = Written {
            id: id.into(),
            is_launch: self.launch.is_some(),
            file: start.file(),
            at,
            patterns: self.patterns(&mut text, &mut choices),
            prologue: format!("let {pattern} = __captures;{prologue}"),
            body: text.placed(self.closure.body.to_token_stream(), at.line),
            captures: (self.captures.iter())
                .map(|capture| WrittenCapture {
                    place: capture.place().to_string().replace(' ', ""),
                    at: Position::of(capture.span),
                })
                .collect(),
            options: options.clone(),
        };
        let json = serde_json::to_string(&written).expect("the record is plain data");
        let (homes, json) = (&text.homes, choices.fill(&json));
        quote!(const __SIKL_RECORD: &str = { #(use #homes::*;)* #json };)
    }

    fn patterns(&self, text: &mut Text, choices: &mut HostChoices) -> Vec<String> {
        let parameter = |input: &syn::Pat| {
            let attributes = parameter_attributes(input);
            let pattern = match input {
                // The type comes from the probe, and this one may name what the GPU lacks.
                syn::Pat::Type(typed) => typed.pat.to_token_stream(),
                // An attribute is two trees: `#` and its brackets.
                _ => input.to_token_stream().into_iter().skip(2 * attributes.len()).collect(),
            };
            (Condition::of(attributes), text.flat(pattern))
        };
        let parameters: Vec<_> = self.closure.inputs.iter().map(parameter).collect();
        if parameters.iter().all(|(condition, _)| condition.is_always()) {
            return parameters.into_iter().map(|(_, pattern)| pattern).collect();
        }
        // Their number is not known yet, so they go as one. A launch is left with one at most.
        let (separator, end) = match &self.launch {
            Some(launch) if launch.args.is_empty() => return Vec::new(),
            Some(_) => ("", ""),
            None => (", ", ".."),
        };
        let kept = parameters
            .into_iter()
            .map(|(condition, pattern)| choices.choose(&condition, &(pattern + separator), ""));
        vec![kept.collect::<String>() + end]
    }
}

/// Parts of the record that the host's `cfg`s decide as it is expanded. The GPU's build might
/// decide them otherwise, and then disagree with the host on what is passed.
#[derive(Default)]
struct HostChoices(Vec<TokenStream>);

impl HostChoices {
    /// Stands on both sides of a choice's number.
    const MARK: &str = "__sikl_choice__";

    /// Text that will become `then` if `condition` holds.
    fn choose(&mut self, condition: &Condition, then: &str, otherwise: &str) -> String {
        if condition.is_always() {
            return then.into();
        }
        let [then, otherwise] = [then, otherwise].map(|text| {
            let quoted = serde_json::Value::from(text).to_string();
            quoted[1..quoted.len() - 1].to_string()
        });
        self.0.push(quote!(::core::cfg_select!(#condition => { #then } _ => { #otherwise })));
        format!("{0}{1}{0}", Self::MARK, self.0.len() - 1)
    }

    /// An expression that expands to `json` as one literal, with the choices made.
    fn fill(&self, json: &str) -> TokenStream {
        if self.0.is_empty() {
            return quote!(#json);
        }
        let parts =
            json.split(Self::MARK).enumerate().map(|(index, part)| match part.parse::<usize>() {
                Ok(number) if index % 2 == 1 => self.0[number].clone(),
                _ => quote!(#part),
            });
        quote!(::core::concat!(#(#parts),*))
    }
}

struct Text {
    variables: Vec<Variable>,
    /// Tokens from other places, such as a macro's arguments, do not move the printer.
    file: String,
    lines: std::ops::RangeInclusive<usize>,
    /// Each `$crate` met so far.
    homes: Vec<Ident>,
}

impl Text {
    fn flat(&mut self, tokens: TokenStream) -> String {
        self.placed(tokens, usize::MAX / 2)
    }

    fn placed(&mut self, tokens: TokenStream, line: usize) -> String {
        let mut printer = Printer::starting_at(Position { line, column: 0 });
        self.print(tokens, &mut printer);
        printer.finish()
    }

    fn position(&self, span: Span) -> Option<Position> {
        Some(Position::of(span))
            .filter(|at| self.lines.contains(&at.line) && span.file() == self.file)
    }

    fn print(&mut self, tokens: TokenStream, printer: &mut Printer) {
        let trees: Vec<TokenTree> = tokens.into_iter().collect();
        let is_punct = |index: usize, c| matches!(trees.get(index), Some(TokenTree::Punct(p)) if p.as_char() == c);
        for (index, tree) in trees.iter().enumerate() {
            let at = self.position(tree.span());
            match tree {
                TokenTree::Ident(ident) => {
                    let is_member = is_punct(index.wrapping_sub(1), '.')
                        && !is_punct(index.wrapping_sub(2), '.');
                    printer.write(&self.name(ident, is_member), Kind::Ident, at);
                }
                TokenTree::Literal(literal) => {
                    printer.write(&literal.to_string(), Kind::Literal, at)
                }
                TokenTree::Punct(punct) => {
                    let followed = matches!(trees.get(index + 1), Some(TokenTree::Punct(_)));
                    let joint =
                        punct.spacing() == Spacing::Joint && (followed || punct.as_char() == '\'');
                    printer.write(&punct.to_string(), Kind::Punct { joint }, at);
                }
                TokenTree::Group(group) => {
                    let (open, close) = visible_brackets(
                        group,
                        is_punct(index + 1, ':') && is_punct(index + 2, ':'),
                    );
                    printer.write(open, Kind::Close, at);
                    self.print(group.stream(), printer);
                    // A group that was parsed and printed again has only one span, for all of it.
                    let end = group.span().end();
                    let last = Position { line: end.line, column: end.column.saturating_sub(1) };
                    printer.write(
                        close,
                        Kind::Close,
                        at.map(|_| last).filter(|last| self.lines.contains(&last.line)),
                    );
                }
            }
        }
    }

    /// Text has no hygiene, so variables that only hygiene keeps apart get different names.
    fn name(&mut self, ident: &Ident, is_member: bool) -> String {
        let variable = Variable::of(ident);
        if variable.name == "$crate" {
            self.homes.push(ident.clone());
            return macro_home(self.homes.len() - 1);
        }
        let mut contexts: Vec<&str> = Vec::new();
        for known in self.variables.iter().filter(|known| known.name == variable.name) {
            if !contexts.contains(&known.context.as_str()) {
                contexts.push(&known.context);
            }
        }
        match contexts.iter().position(|context| *context == variable.context) {
            Some(rank @ 1..) if !is_member => format!("{}__{rank}", variable.name),
            _ => variable.name,
        }
    }
}

/// A type that a macro got as a `$fragment` can start a path as it is, but in text it needs `<>`.
fn visible_brackets(group: &Group, before_path: bool) -> (&'static str, &'static str) {
    let is_long_type = || {
        group.stream().into_iter().count() > 1 && syn::parse2::<syn::Type>(group.stream()).is_ok()
    };
    match group.delimiter() {
        Delimiter::None if before_path && is_long_type() => ("<", ">"),
        delimiter => brackets(delimiter),
    }
}
