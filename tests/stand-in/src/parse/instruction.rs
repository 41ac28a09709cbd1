//! Turns one instruction into what a thread does for it.

use anyhow::{Context, Result, bail, ensure};

use crate::memory::Space;
use crate::operation::{self, Operation};
use crate::program::{Access, Action, CARRY, HELD, Meeting, Operand, PartMeeting, Register, SINK};
use crate::scalar::Type;

pub(super) enum Argument {
    One(Operand),
    /// In braces, or a call's in brackets.
    Several(Vec<Operand>),
    Address(Operand, u64),
    Label(usize),
}
use Argument::{Address, Label, One, Several};

const ZERO: Operand = Operand::Constant(0);

/// These order accesses between threads that run at once, or are hints.
#[rustfmt::skip]
const WITHOUT_EFFECT: [&str; 12] = [
    "nc", "ldu", "weak", "volatile", "relaxed", "acquire", "release", "acq_rel",
    "cta", "gpu", "sys", "uni",
];

pub(super) fn decode(instruction: &str, arguments: &[Argument]) -> Result<Vec<Action>> {
    let types: Vec<Type> = instruction.split('.').filter_map(Type::named).collect();
    let is_kept = |word: &&str| Type::named(word).is_none() && !WITHOUT_EFFECT.contains(word);
    let words: Vec<&str> = instruction.split('.').filter(is_kept).collect();
    let unknown = || format!("unknown instruction `{instruction}`");
    let meet = |meeting, to, from| Ok(Action::Meet(meeting, to, operands(from)?));

    let action: Result<Action> = match (&words[..], arguments) {
        (["fence" | "membar" | "nanosleep", ..], _) => return Ok(Vec::new()),
        (["ret"], []) => Ok(Action::Return),
        (["exit"], []) => Ok(Action::Exit),
        (["stacksave"], [One(to)]) => Ok(Action::StackPointer(register(*to)?)),
        (["trap"], []) => Ok(Action::Trap),
        (["bra"], &[Label(label)]) => Ok(Action::Branch { label, index: ZERO }),
        (["brx", "idx"], &[One(index), Label(label)]) => Ok(Action::Branch { label, index }),
        (["call"], _) => call(arguments),
        (["ld" | "st" | "atom" | "red", ..], _) => {
            access(&words, &types, arguments).with_context(unknown)
        }
        // A card ignores a stray one, but it would show that an address is worked out wrongly.
        (["prefetch", "global", "L2"], &[Address(base, offset)]) => {
            let byte = Type::named("u8").with_context(unknown)?;
            access(
                &["ld", "global"],
                &[byte],
                &[One(Operand::Register(SINK)), Address(base, offset)],
            )
        }
        (["bar" | "barrier", "sync"], [_]) => meet(Meeting::Barrier, SINK, arguments),
        (["bar" | "barrier", "red", "popc"], [One(to), from @ ..]) => {
            meet(Meeting::Barrier, register(*to)?, from)
        }
        (["bar", "warp", "sync"], [One(Operand::Constant(mask))]) if is_whole_warp(*mask) => {
            meet(Meeting::WarpBarrier, SINK, &[])
        }
        (
            ["vote" | "shfl", "sync", mode] | ["match", mode, "sync"],
            [One(to), from @ .., One(Operand::Constant(mask))],
        ) if is_whole_warp(*mask) => {
            let meeting = match (*mode, from) {
                ("ballot", [_]) => Meeting::Ballot,
                ("any", [_]) if words[0] == "match" => Meeting::Match,
                ("idx", [_, _, One(Operand::Constant(31))]) => Meeting::ShuffleFrom,
                ("bfly", [_, _, One(Operand::Constant(31))]) => Meeting::ShuffleXor,
                ("up", [_, _, One(Operand::Constant(0))]) => Meeting::ShuffleUp,
                _ => bail!(unknown()),
            };
            meet(meeting, register(*to)?, from)
        }
        (["activemask"], [One(to)]) => {
            meet(Meeting::Part(PartMeeting::Present), register(*to)?, &[])
        }
        (["vote", "sync", "ballot"], [One(to), _, _]) => {
            meet(Meeting::Part(PartMeeting::Ballot), register(*to)?, &arguments[1..])
        }
        (["shfl", "sync", "idx"], [One(to), _, _, One(Operand::Constant(31)), _]) => {
            meet(Meeting::Part(PartMeeting::Shuffle), register(*to)?, &arguments[1..])
        }
        (["mov"], [One(to), Several(parts)]) => {
            let part = part_of(&types, parts.len()).with_context(unknown)?;
            Ok(Action::Compute(operation::packing(part), register(*to)?, padded(parts)?))
        }
        (["mov"], [Several(parts), One(from)]) => {
            let part = part_of(&types, parts.len()).with_context(unknown)?;
            let unpack = |(&to, index): (&Operand, u32)| {
                let operation: Operation =
                    Box::new(move |[whole, ..]| part.cut(whole >> (index * part.bits)));
                Ok(Action::Compute(operation, register(to)?, padded(&[*from])?))
            };
            return parts.iter().zip(0..).map(unpack).collect();
        }
        (_, [One(to), from @ ..]) => {
            let (to, mut from) = (register(*to)?, operands(from)?);
            if let Some([sum, carry]) = operation::with_carry(&words, &types) {
                from[3] = Operand::Register(CARRY);
                let held = padded(&[Operand::Register(HELD)])?;
                return Ok(vec![
                    Action::Compute(sum, HELD, from),
                    Action::Compute(carry, CARRY, from),
                    Action::Compute(Box::new(|[sum, ..]| sum), to, held),
                ]);
            }
            Ok(Action::Compute(operation::named(&words, &types).with_context(unknown)?, to, from))
        }
        _ => bail!(unknown()),
    };
    Ok(vec![action?])
}

fn is_whole_warp(mask: u64) -> bool {
    mask as u32 == u32::MAX
}

fn part_of(types: &[Type], parts: usize) -> Option<Type> {
    let &[whole] = types else { return None };
    Type::named(&format!("b{}", whole.bits.checked_div(parts as u32)?))
}

fn call(arguments: &[Argument]) -> Result<Action> {
    let variables = |list: &[Operand]| -> Result<Vec<usize>> {
        let offset = |operand: &Operand| match *operand {
            Operand::Frame(offset) => Ok(offset),
            _ => bail!("a call takes only `.param` variables"),
        };
        list.iter().map(offset).collect()
    };
    let (result, rest) = match arguments {
        [Several(result), rest @ ..] => (variables(result)?.pop(), rest),
        rest => (None, rest),
    };
    let (function, arguments) = match rest {
        [One(function)] => (*function, Vec::new()),
        [One(function), Several(arguments), ..] => (*function, variables(arguments)?),
        _ => bail!("a call names no function"),
    };
    Ok(Action::Call { function, arguments, result: result.unwrap_or(0) })
}

fn access(words: &[&str], types: &[Type], arguments: &[Argument]) -> Result<Action> {
    let &[ty] = types else { bail!("an access has one type") };
    let space = words.iter().find_map(|word| Space::named(word));
    let is_kept =
        |word: &&str| Space::named(word).is_none() && !["v2", "v4", "noftz"].contains(word);
    let words: Vec<&str> = words.iter().copied().filter(is_kept).collect();
    let at = |base, offset| Access { ty, space, base, offset };
    let atomic = |name, access, to, from| {
        let operation = operation::atomic(name, ty, space).context("no such operation")?;
        Ok(Action::Atomic(access, operation, to, operands(from)?))
    };
    match (&words[..], arguments) {
        (["ld"], [to, Address(base, offset)]) => {
            let registers = each_of(to)?.iter().copied().map(register).collect::<Result<_>>()?;
            Ok(Action::Load(at(*base, *offset), registers))
        }
        (["st"], [Address(base, offset), from]) => {
            Ok(Action::Store(at(*base, *offset), each_of(from)?.into()))
        }
        (["atom", name], [One(to), Address(base, offset), from @ ..]) => {
            atomic(name, at(*base, *offset), register(*to)?, from)
        }
        (["red", name], [Address(base, offset), from @ ..]) => {
            atomic(name, at(*base, *offset), SINK, from)
        }
        _ => bail!("no such form"),
    }
}

pub(super) fn register(operand: Operand) -> Result<Register> {
    let Operand::Register(register) = operand else { bail!("expected a register") };
    Ok(register)
}

fn each_of(argument: &Argument) -> Result<&[Operand]> {
    match argument {
        One(operand) => Ok(std::slice::from_ref(operand)),
        Several(operands) => Ok(operands),
        _ => bail!("expected a register or a number"),
    }
}

fn operands(arguments: &[Argument]) -> Result<[Operand; 4]> {
    let operands = arguments.iter().map(each_of).collect::<Result<Vec<_>>>()?.concat();
    ensure!(operands.len() == arguments.len(), "expected no vector");
    padded(&operands)
}

fn padded(operands: &[Operand]) -> Result<[Operand; 4]> {
    ensure!(operands.len() <= 4, "too many operands");
    Ok(std::array::from_fn(|index| operands.get(index).copied().unwrap_or(ZERO)))
}
