//! Makes new instructions.

use super::ffi::{Ref, call};
use super::numbers::{opcode, predicate};
use super::value::{Block, Type, Value};

/// Adds instructions at one place.
pub(crate) struct Builder(Ref);

impl Builder {
    /// The new instructions get the source location of this one.
    pub(crate) fn before(instruction: Value) -> Self {
        let context = instruction.context();
        let builder = Builder(call!(LLVMCreateBuilderInContext(context)));
        call!(LLVMPositionBuilderBefore(builder.0, instruction.0));
        builder
    }

    /// Adds to the end of `block`, at the source location of `like`.
    pub(crate) fn at_end(block: Block, like: Value) -> Self {
        let builder = Builder::before(like);
        call!(LLVMPositionBuilderAtEnd(builder.0, block.0));
        builder
    }

    /// Adds to a new block at the end of `function`, with no source location.
    pub(crate) fn in_new_block(function: Value) -> (Self, Block) {
        let context = function.context();
        let block = call!(LLVMAppendBasicBlockInContext(context, function.0, c"".as_ptr()));
        let builder = Builder(call!(LLVMCreateBuilderInContext(context)));
        call!(LLVMPositionBuilderAtEnd(builder.0, block));
        (builder, Block(block))
    }

    /// Returns the result of `instruction`, if it has one.
    pub(crate) fn return_result_of(&self, instruction: Value) {
        match instruction.ty().is_void() {
            true => call!(LLVMBuildRetVoid(self.0)),
            false => call!(LLVMBuildRet(self.0, instruction.0)),
        };
    }

    /// A copy of `instruction` with other operands.
    pub(crate) fn copy(&self, instruction: Value, operands: &[Value]) -> Value {
        let copy = Value(call!(LLVMInstructionClone(instruction.0)));
        call!(LLVMInsertIntoBuilder(self.0, copy.0));
        operands.iter().enumerate().for_each(|(index, &value)| copy.set_operand(index, value));
        instruction.locations().take(1).for_each(|location| copy.set_location(location));
        copy
    }

    /// The address `bytes` after `base`.
    pub(crate) fn offset(&self, base: Value, bytes: Value) -> Value {
        let byte = base.ty().of_width(8);
        Value(call!(LLVMBuildGEP2(self.0, byte.0, base.0, &bytes.0, 1, c"".as_ptr())))
    }

    pub(crate) fn load(&self, ty: Type, address: Value) -> Value {
        Value(call!(LLVMBuildLoad2(self.0, ty.0, address.0, c"".as_ptr())))
    }

    pub(crate) fn freeze(&self, value: Value) -> Value {
        Value(call!(LLVMBuildFreeze(self.0, value.0, c"".as_ptr())))
    }

    pub(crate) fn negate(&self, float: Value) -> Value {
        Value(call!(LLVMBuildFNeg(self.0, float.0, c"".as_ptr())))
    }

    pub(crate) fn binary(&self, operation: u32, a: Value, b: Value) -> Value {
        Value(call!(LLVMBuildBinOp(self.0, operation, a.0, b.0, c"".as_ptr())))
    }

    /// `a < b`, for unsigned numbers.
    pub(crate) fn is_below(&self, a: Value, b: Value) -> Value {
        Value(call!(LLVMBuildICmp(self.0, predicate::BELOW, a.0, b.0, c"".as_ptr())))
    }

    /// `place` is as [`Value::predicate`] gives it.
    pub(crate) fn compare(&self, place: usize, a: Value, b: Value) -> Value {
        Value(call!(LLVMBuildICmp(self.0, predicate::EQUAL + place as u32, a.0, b.0, c"".as_ptr())))
    }

    pub(crate) fn jump(&self, to: Block) {
        call!(LLVMBuildBr(self.0, to.0));
    }

    pub(crate) fn branch(&self, condition: Value, yes: Block, no: Block) {
        call!(LLVMBuildCondBr(self.0, condition.0, yes.0, no.0));
    }

    pub(crate) fn unreachable(&self) {
        call!(LLVMBuildUnreachable(self.0));
    }

    /// One PTX instruction with no effect but its result, which is `$0` in `text`.
    pub(crate) fn assembly(&self, result: Type, text: &str, register: &str) -> Value {
        self.assembly_of(result, text, register, &[])
    }

    /// The same integer of 32 or 64 bits, of which LLVM then knows nothing. The assembler removes the move.
    pub(crate) fn hidden(&self, value: Value) -> Value {
        let (text, registers) = match value.ty().integer_bits() {
            Some(64) => ("mov.b64 $0, $1;", "=l,l"),
            _ => ("mov.b32 $0, $1;", "=r,r"),
        };
        self.assembly_of(value.ty(), text, registers, &[value])
    }

    /// PTX that only computes its result, so that loads and stores may be joined across it.
    pub(crate) fn pure_assembly(
        &self,
        result: Type,
        text: &str,
        registers: &str,
        inputs: &[Value],
    ) -> Value {
        let call = self.assembly_of(result, text, registers, inputs);
        // With no value, `memory` says that none is touched.
        ["memory", "nounwind", "willreturn"].into_iter().for_each(|name| call.add_attribute(name));
        call
    }

    fn assembly_of(&self, result: Type, text: &str, register: &str, inputs: &[Value]) -> Value {
        let signature = result.function(&inputs.iter().map(|input| input.ty()).collect::<Vec<_>>());
        let code = call!(LLVMGetInlineAsm(
            signature.0,
            text.as_ptr(),
            text.len(),
            register.as_ptr(),
            register.len(),
            0,
            0,
            0,
            0
        ));
        self.call_as(signature, Value(code), inputs)
    }

    pub(crate) fn variable(&self, ty: Type) -> Value {
        Value(call!(LLVMBuildAlloca(self.0, ty.0, c"".as_ptr())))
    }

    pub(crate) fn store(&self, value: Value, address: Value) -> Value {
        Value(call!(LLVMBuildStore(self.0, value.0, address.0)))
    }

    pub(crate) fn call(&self, function: Value, arguments: &[Value]) -> Value {
        self.call_as(function.held_type(), function, arguments)
    }

    fn call_as(&self, signature: Type, function: Value, arguments: &[Value]) -> Value {
        let arguments: Vec<_> = arguments.iter().map(|argument| argument.0).collect();
        Value(call!(LLVMBuildCall2(
            self.0,
            signature.0,
            function.0,
            arguments.as_ptr(),
            arguments.len() as u32,
            c"".as_ptr()
        )))
    }

    pub(crate) fn cast(&self, operation: u32, value: Value, to: Type) -> Value {
        Value(call!(LLVMBuildCast(self.0, operation, value.0, to.0, c"".as_ptr())))
    }

    pub(crate) fn select(&self, condition: Value, yes: Value, no: Value) -> Value {
        Value(call!(LLVMBuildSelect(self.0, condition.0, yes.0, no.0, c"".as_ptr())))
    }

    /// A binary operation whose result is known to fit its type as a signed number.
    pub(crate) fn without_signed_wrap(&self, operation: u32, a: Value, b: Value) -> Value {
        let result = self.binary(operation, a, b);
        if [opcode::ADD, opcode::SUBTRACT, opcode::MULTIPLY, opcode::SHIFT_LEFT]
            .iter()
            .any(|&wrapping| result.is(wrapping))
        {
            call!(LLVMSetNSW(result.0, 1));
        }
        result
    }

    pub(crate) fn phi(&self, ty: Type, incoming: impl Iterator<Item = (Value, Block)>) -> Value {
        let phi = Value(call!(LLVMBuildPhi(self.0, ty.0, c"".as_ptr())));
        incoming.for_each(|(value, from)| phi.add_incoming(value, from));
        phi
    }

    /// A fence with the scope of the atomic instruction `like`.
    pub(crate) fn fence(&self, ordering: u32, like: Value) {
        let (fence, scope) = (
            call!(LLVMBuildFence(self.0, ordering, 0, c"".as_ptr())),
            call!(LLVMGetAtomicSyncScopeID(like.0)),
        );
        call!(LLVMSetAtomicSyncScopeID(fence, scope));
    }
}

impl Drop for Builder {
    fn drop(&mut self) {
        call!(LLVMDisposeBuilder(self.0));
    }
}
