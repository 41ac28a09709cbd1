//! Reads a module's variables and functions.

mod body;
mod instruction;
mod tokens;

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};

use crate::memory::{CODE, Memory, SHARED, SHARED_SPACING};
use crate::program::{Function, Module};
use crate::scalar::Type;
use tokens::Tokens;

/// The addresses of a module's variables and functions.
type Symbols<'a> = HashMap<&'a str, u64>;

/// The module's global variables are put in `memory`.
pub(crate) fn module(text: &str, memory: &mut Memory) -> Result<Module> {
    let mut tokens = Tokens::of(text);
    items(&mut tokens, memory).with_context(|| {
        let line = text.lines().nth(tokens.line().saturating_sub(1)).unwrap_or_default();
        format!("line {}, `{}`", tokens.line(), line.trim())
    })
}

fn items(tokens: &mut Tokens<'_>, memory: &mut Memory) -> Result<Module> {
    let (mut module, mut symbols) = (Module::default(), Symbols::new());
    while tokens.peek().is_some() {
        match tokens.take()? {
            ".visible" | ".extern" | ".weak" => {}
            ".section" => tokens.skip_past("}")?,
            ".entry" | ".func" => body::function(tokens, &mut module, &mut symbols)?,
            ".shared" => shared(tokens, &mut module, &mut symbols)?,
            ".global" | ".const" => global(tokens, memory, &mut symbols)?,
            other => bail!("unknown directive `{other}`"),
        }
    }
    Ok(module)
}

/// The place of the function `name` in the module. It may have been declared before.
fn declare<'a>(name: &'a str, module: &mut Module, symbols: &mut Symbols<'a>) -> usize {
    let address = symbols.entry(name).or_insert_with(|| {
        module.functions.push(Function::default());
        CODE + module.functions.len() as u64 - 1
    });
    (*address - CODE) as usize
}

struct Variable<'a> {
    name: &'a str,
    ty: Type,
    align: usize,
    /// `None` for an array with no length.
    bytes: Option<usize>,
}

impl<'a> Variable<'a> {
    /// Reads what follows the state space.
    fn read(tokens: &mut Tokens<'a>) -> Result<Self> {
        let (mut ty, mut align) = (None, 8);
        let name = loop {
            let word = tokens.take()?;
            match word.strip_prefix('.') {
                Some("align") => align = tokens.number()? as usize,
                Some("ptr" | "global") => {}
                Some(name) => ty = Some(Type::named(name).context("unknown type")?),
                None => break word,
            }
        };
        let ty = ty.context("a variable has no type")?;
        let count = if tokens.eat("[") { tokens.list("]", Tokens::number)?.pop() } else { Some(1) };
        Ok(Variable { name, ty, align, bytes: count.map(|count| count as usize * ty.bytes()) })
    }
}

fn shared<'a>(
    tokens: &mut Tokens<'a>,
    module: &mut Module,
    symbols: &mut Symbols<'a>,
) -> Result<()> {
    let Variable { name, bytes, .. } = Variable::read(tokens)?;
    symbols.insert(name, SHARED + module.shared.len() as u64 * SHARED_SPACING);
    module.shared.push(bytes);
    tokens.expect(";")
}

fn global<'a>(
    tokens: &mut Tokens<'a>,
    memory: &mut Memory,
    symbols: &mut Symbols<'a>,
) -> Result<()> {
    let Variable { name, ty, bytes, .. } = Variable::read(tokens)?;
    let len = bytes.context("a global array has no length")?;
    let address = memory.allocate(len)?;
    symbols.insert(name, address);
    let values = match tokens.eat("=") {
        false => Vec::new(),
        true if tokens.eat("{") => tokens.list("}", |tokens| initial_value(tokens, symbols))?,
        true => vec![initial_value(tokens, symbols)?],
    };
    let mut initial: Vec<u8> =
        values.iter().flat_map(|value| value.to_le_bytes().into_iter().take(ty.bytes())).collect();
    ensure!(initial.len() <= len, "`{name}` has too many values");
    initial.resize(len, 0);
    memory.bytes(address, len)?.copy_from_slice(&initial);
    tokens.expect(";")
}

/// A number, an address, or as in `0xFF00(generic(name)+4)` one byte of an address.
fn initial_value(tokens: &mut Tokens<'_>, symbols: &Symbols<'_>) -> Result<u64> {
    let enclosed = |tokens: &mut Tokens<'_>| {
        initial_value(tokens, symbols).and_then(|value| tokens.expect(")").map(|()| value))
    };
    if tokens.is_at_number() {
        let number = tokens.number()?;
        return Ok(match tokens.eat("(") {
            true => (enclosed(tokens)? & number) >> number.trailing_zeros(),
            false => number,
        });
    }
    let address = match tokens.take()? {
        "generic" if tokens.eat("(") => enclosed(tokens)?,
        name => *symbols.get(name).with_context(|| format!("`{name}` is not declared"))?,
    };
    Ok(address.wrapping_add(if tokens.eat("+") { tokens.number()? } else { 0 }))
}
