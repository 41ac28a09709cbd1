//! Reads one function, and gives each of its names a register, a place in the frame or a label.

use std::collections::HashMap;
use std::ops::Range;

use anyhow::{Context, Result, bail};

use super::instruction::{self, Argument};
use super::tokens::Tokens;
use super::{Symbols, Variable, declare, shared};
use crate::program::{Function, HELD, Instruction, Module, Operand, SINK, SPECIAL};

#[derive(Default)]
struct Body<'a> {
    function: Function,
    /// The innermost is the last.
    scopes: Vec<HashMap<String, Operand>>,
    /// In the order in which they are first named.
    labels: Vec<&'a str>,
    places: HashMap<&'a str, usize>,
    jump_tables: HashMap<&'a str, Vec<&'a str>>,
}

/// Reads what follows `.entry` or `.func`.
pub(super) fn function<'a>(
    tokens: &mut Tokens<'a>,
    module: &mut Module,
    symbols: &mut Symbols<'a>,
) -> Result<()> {
    let special = SPECIAL.iter().zip(0..).map(|(&name, at)| (name.into(), Operand::Special(at)));
    let built_in = special.chain([("_".into(), Operand::Register(SINK))]).collect();
    let mut body = Body { scopes: vec![built_in], ..Body::default() };
    body.function.registers = HELD + 1;

    body.function.result = body.parameters(tokens)?.pop().unwrap_or_default();
    let name = tokens.take()?;
    let index = declare(name, module, symbols);
    body.function.name = name.into();
    body.function.parameters = body.parameters(tokens)?;
    if body.attributes(tokens)? {
        body.block(tokens, module, symbols)?;
        body.resolve_labels()?;
    }
    module.functions[index] = body.function;
    Ok(())
}

impl<'a> Body<'a> {
    fn define(&mut self, name: String, meaning: Operand) {
        self.scopes.last_mut().expect("the outermost scope stays").insert(name, meaning);
    }

    fn parameters(&mut self, tokens: &mut Tokens<'a>) -> Result<Vec<Range<usize>>> {
        if !tokens.eat("(") {
            return Ok(Vec::new());
        }
        tokens.list(")", |tokens| tokens.expect(".param").and_then(|()| self.variable(tokens)))
    }

    fn variable(&mut self, tokens: &mut Tokens<'a>) -> Result<Range<usize>> {
        let Variable { name, align, bytes, .. } = Variable::read(tokens)?;
        let start = self.function.frame_bytes.next_multiple_of(align);
        self.function.frame_bytes = start + bytes.context("a local array has no length")?;
        self.define(name.into(), Operand::Frame(start));
        Ok(start..self.function.frame_bytes)
    }

    /// Returns whether a body follows.
    fn attributes(&mut self, tokens: &mut Tokens<'a>) -> Result<bool> {
        loop {
            let (attribute, mut sizes) = (tokens.take()?, [1; 3]);
            for size in &mut sizes {
                if tokens.is_at_number() || attribute.starts_with('.') && tokens.eat(",") {
                    *size = tokens.number()? as u32;
                }
            }
            match attribute {
                "{" => return Ok(true),
                ";" => return Ok(false),
                ".maxntid" => self.function.most_threads = Some(sizes.iter().product()),
                ".reqntid" => self.function.required_block = Some(sizes),
                ".maxnreg" | ".minnctapersm" | ".noreturn" => {}
                other => bail!("unknown attribute `{other}`"),
            }
        }
    }

    /// Reads up to the brace that closes the one just taken.
    fn block(
        &mut self,
        tokens: &mut Tokens<'a>,
        module: &mut Module,
        symbols: &mut Symbols<'a>,
    ) -> Result<()> {
        self.scopes.push(HashMap::new());
        loop {
            match tokens.take()? {
                "}" => break,
                "{" => self.block(tokens, module, symbols)?,
                ".reg" => self.registers(tokens)?,
                ".local" | ".param" => self.variable(tokens).and_then(|_| tokens.expect(";"))?,
                ".shared" => shared(tokens, module, symbols)?,
                ".pragma" | ".callprototype" => tokens.skip_past(";")?,
                label if tokens.eat(":") => match tokens.eat(".branchtargets") {
                    true => _ = self.jump_tables.insert(label, tokens.list(";", Tokens::take)?),
                    false => _ = self.places.insert(label, self.function.code.len()),
                },
                first => self.instruction(first, tokens, symbols)?,
            }
        }
        self.scopes.pop();
        Ok(())
    }

    fn registers(&mut self, tokens: &mut Tokens<'a>) -> Result<()> {
        let _type = tokens.take()?;
        let names = tokens.list(";", |tokens| {
            let name = tokens.take()?;
            Ok(match tokens.eat("<").then(|| tokens.list(">", Tokens::number)).transpose()? {
                Some(count) => (0..count[0]).map(|number| format!("{name}{number}")).collect(),
                None => vec![name.to_string()],
            })
        })?;
        for name in names.concat() {
            self.define(name, Operand::Register(self.function.registers));
            self.function.registers += 1;
        }
        Ok(())
    }

    fn instruction(
        &mut self,
        first: &'a str,
        tokens: &mut Tokens<'a>,
        symbols: &Symbols<'a>,
    ) -> Result<()> {
        let (mut name, mut guard, line) = (first, None, tokens.line());
        if first == "@" {
            let holds = !tokens.eat("!");
            guard = Some((instruction::register(self.operand(tokens, symbols)?)?, holds));
            name = tokens.take()?;
        }
        let arguments = tokens.list(";", |tokens| self.argument(tokens, symbols))?;
        let actions = instruction::decode(name, &arguments)?.into_iter();
        self.function.code.extend(actions.map(|action| Instruction { guard, action, line }));
        Ok(())
    }

    fn argument(&mut self, tokens: &mut Tokens<'a>, symbols: &Symbols<'a>) -> Result<Argument> {
        for (open, close) in [("{", "}"), ("(", ")")] {
            if tokens.eat(open) {
                let operands = tokens.list(close, |tokens| self.operand(tokens, symbols))?;
                return Ok(Argument::Several(operands));
            }
        }
        if tokens.eat("[") {
            let base = self.operand(tokens, symbols)?;
            let offset = if tokens.eat("+") { tokens.number()? } else { 0 };
            return tokens.expect("]").map(|()| Argument::Address(base, offset));
        }
        let is_label = |name: &&str| !tokens.is_at_number() && self.lookup(name, symbols).is_none();
        let Some(label) = tokens.peek().filter(is_label) else {
            return self.operand(tokens, symbols).map(Argument::One);
        };
        tokens.take()?;
        let known = self.labels.iter().position(|&known| known == label);
        Ok(Argument::Label(known.unwrap_or_else(|| {
            self.labels.push(label);
            self.labels.len() - 1
        })))
    }

    fn operand(&self, tokens: &mut Tokens<'a>, symbols: &Symbols<'a>) -> Result<Operand> {
        if tokens.is_at_number() {
            return tokens.number().map(Operand::Constant);
        }
        let name = tokens.take()?;
        self.lookup(name, symbols).with_context(|| format!("`{name}` is not declared"))
    }

    fn lookup(&self, name: &str, symbols: &Symbols<'a>) -> Option<Operand> {
        let local = self.scopes.iter().rev().find_map(|scope| scope.get(name).copied());
        local.or_else(|| symbols.get(name).copied().map(Operand::Constant))
    }

    fn resolve_labels(&mut self) -> Result<()> {
        let place = |label: &&str| {
            self.places.get(label).copied().with_context(|| format!("`{label}` is not defined"))
        };
        for label in &self.labels {
            let targets =
                self.jump_tables.get(label).map_or(std::slice::from_ref(label), |all| all);
            self.function.labels.push(targets.iter().map(place).collect::<Result<_>>()?);
        }
        Ok(())
    }
}
