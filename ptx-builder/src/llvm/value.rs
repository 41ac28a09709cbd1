//! LLVM's values, blocks and source locations.

use std::ffi::CStr;
use std::path::{Path, PathBuf};
use std::ptr::null_mut;
use std::sync::LazyLock;

use super::ffi::{Ref, bytes, call};
use super::numbers::{opcode, predicate};
use crate::model::{INTERNAL_PREFIX, Position};

const EXTERNAL: u32 = 0;
const LINK_ONCE: u32 = 3;
const INTERNAL: u32 = 8;
const PRIVATE: u32 = 9;
/// The attribute index of a function as a whole.
const WHOLE_FUNCTION: u32 = u32::MAX;

/// Walks one of LLVM's linked lists.
pub(crate) fn chain(first: Ref, next: impl Fn(Ref) -> Ref) -> impl Iterator<Item = Ref> {
    let present = |object: Ref| (!object.is_null()).then_some(object);
    std::iter::successors(present(first), move |&object| present(next(object)))
}

fn text(start: super::ffi::Text, len: usize) -> String {
    String::from_utf8_lossy(&bytes(start, len)).into()
}

fn attribute_kind(name: &str) -> u32 {
    call!(LLVMGetEnumAttributeKindForName(name.as_ptr(), name.len()))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Type(pub(super) Ref);

impl Type {
    pub(crate) fn function(self, parameters: &[Type]) -> Type {
        let parameters: Vec<Ref> = parameters.iter().map(|parameter| parameter.0).collect();
        Type(call!(LLVMFunctionType(self.0, parameters.as_ptr(), parameters.len() as u32, 0)))
    }

    pub(super) fn is_void(self) -> bool {
        call!(LLVMGetTypeKind(self.0)) == 0
    }

    pub(crate) fn is_f32(self) -> bool {
        call!(LLVMGetTypeKind(self.0)) == 2
    }

    pub(crate) fn is_f64(self) -> bool {
        call!(LLVMGetTypeKind(self.0)) == 3
    }

    pub(crate) fn is_generic_pointer(self) -> bool {
        call!(LLVMGetTypeKind(self.0)) == 12 && call!(LLVMGetPointerAddressSpace(self.0)) == 0
    }

    /// The width of an integer type of at most 64 bits.
    pub(crate) fn integer_bits(self) -> Option<u32> {
        self.width().filter(|&bits| bits <= 64)
    }

    /// The width of any integer type.
    pub(crate) fn width(self) -> Option<u32> {
        (call!(LLVMGetTypeKind(self.0)) == 8).then(|| call!(LLVMGetIntTypeWidth(self.0)))
    }

    /// The integer type of this many bits.
    pub(crate) fn of_width(self, bits: u32) -> Type {
        let context = call!(LLVMGetTypeContext(self.0));
        Type(call!(LLVMIntTypeInContext(context, bits)))
    }

    pub(crate) fn integer(self, value: i64) -> Value {
        Value(call!(LLVMConstInt(self.0, value as u64, (value < 0).into())))
    }

    pub(crate) fn float(self, value: f64) -> Value {
        Value(call!(LLVMConstReal(self.0, value)))
    }

    pub(crate) fn zero(self) -> Value {
        Value(call!(LLVMConstNull(self.0)))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Value(pub(super) Ref);

impl Value {
    pub(crate) fn new(value: Ref) -> Option<Self> {
        (!value.is_null()).then_some(Value(value))
    }

    pub(crate) fn name(self) -> String {
        let mut len = 0;
        text(call!(LLVMGetValueName2(self.0, &mut len)), len)
    }

    /// The Rust path of a symbol.
    pub(crate) fn path(self) -> String {
        format!("{:#}", rustc_demangle::demangle(&self.name()))
    }

    pub(crate) fn rename(self, name: &str) {
        call!(LLVMSetValueName2(self.0, name.as_ptr(), name.len()));
    }

    pub(crate) fn ty(self) -> Type {
        Type(call!(LLVMTypeOf(self.0)))
    }

    pub(crate) fn context(self) -> Ref {
        let ty = self.ty();
        call!(LLVMGetTypeContext(ty.0))
    }

    pub(crate) fn users(self) -> Vec<Value> {
        let uses = chain(call!(LLVMGetFirstUse(self.0)), |usage| call!(LLVMGetNextUse(usage)));
        uses.map(|usage| Value(call!(LLVMGetUser(usage)))).collect()
    }

    pub(crate) fn replace_by(self, other: Value) {
        call!(LLVMReplaceAllUsesWith(self.0, other.0));
    }

    pub(crate) fn is_instruction(self) -> bool {
        !call!(LLVMIsAInstruction(self.0)).is_null()
    }

    /// Whether it is an instruction with this opcode.
    pub(crate) fn is(self, opcode: u32) -> bool {
        self.is_instruction() && self.opcode() == opcode
    }

    pub(crate) fn is_integer_constant(self) -> bool {
        !call!(LLVMIsAConstantInt(self.0)).is_null()
    }

    /// The value of an integer constant of at most 64 bits, read as signed.
    pub(crate) fn constant(self) -> Option<i64> {
        let is_small = self.is_integer_constant() && self.ty().integer_bits().is_some();
        is_small.then(|| call!(LLVMConstIntGetSExtValue(self.0)))
    }

    /// The base and the offset of an address that lies a fixed number of bytes from another.
    pub(crate) fn byte_offset(self) -> Option<(Value, i64)> {
        let is_in_bytes = self.is(opcode::ADDRESS) && self.indexed_type().integer_bits() == Some(8);
        match is_in_bytes.then(|| self.operands())?[..] {
            [base, offset] => Some((base, offset.constant()?)),
            _ => None,
        }
    }

    /// The type in whose sizes an address counts its first index.
    fn indexed_type(self) -> Type {
        Type(call!(LLVMGetGEPSourceElementType(self.0)))
    }

    /// How many bytes an address moves for each unit of its first index.
    pub(crate) fn element_size(self) -> u64 {
        let module = call!(LLVMGetGlobalParent(self.function().0));
        let layout = call!(LLVMGetModuleDataLayout(module));
        call!(LLVMABISizeOfType(layout, self.indexed_type().0))
    }

    /// Where this address lies in the first parameter of `kernel`, if at a fixed place in it.
    pub(crate) fn offset_in_params(self, kernel: Value) -> Option<i64> {
        if self == kernel.parameter(0) {
            return Some(0);
        }
        let (base, offset) = self.byte_offset()?;
        Some(base.offset_in_params(kernel)? + offset).filter(|offset| (0..4096).contains(offset))
    }

    pub(crate) fn is_assembly(self) -> bool {
        !call!(LLVMIsAInlineAsm(self.0)).is_null()
    }

    /// What it calls, if it is a call of assembly.
    pub(crate) fn called_assembly(self) -> Option<Value> {
        let called = self.is(opcode::CALL).then(|| Value(call!(LLVMGetCalledValue(self.0))));
        called.filter(|code| code.is_assembly())
    }

    /// Whether it is a call of assembly that only computes its result.
    pub(crate) fn is_pure_assembly(self) -> bool {
        self.called_assembly()
            .is_some_and(|code| call!(LLVMGetInlineAsmHasSideEffects(code.0)) == 0)
    }

    pub(crate) fn assembly_text(self) -> String {
        let mut len = 0;
        text(call!(LLVMGetInlineAsmAsmString(self.0, &mut len)), len)
    }

    /// Assembly with the operands and the effects of this one.
    pub(crate) fn with_assembly_text(self, new: &str) -> Value {
        let mut len = 0;
        let registers = text(call!(LLVMGetInlineAsmConstraintString(self.0, &mut len)), len);
        let signature = call!(LLVMGetInlineAsmFunctionType(self.0));
        let has_effects = call!(LLVMGetInlineAsmHasSideEffects(self.0));
        Value(call!(LLVMGetInlineAsm(
            signature,
            new.as_ptr(),
            new.len(),
            registers.as_ptr(),
            registers.len(),
            has_effects,
            0,
            0,
            0
        )))
    }

    pub(crate) fn is_function(self) -> bool {
        !call!(LLVMIsAFunction(self.0)).is_null()
    }
}

/// Functions and global variables.
impl Value {
    pub(crate) fn is_declaration(self) -> bool {
        call!(LLVMIsDeclaration(self.0)) != 0
    }

    pub(crate) fn is_private(self) -> bool {
        call!(LLVMGetLinkage(self.0)) == PRIVATE
    }

    pub(crate) fn is_exported(self) -> bool {
        !self.is_declaration() && !matches!(call!(LLVMGetLinkage(self.0)), INTERNAL | PRIVATE)
    }

    pub(crate) fn make_internal(self) {
        call!(LLVMSetLinkage(self.0, INTERNAL));
    }

    /// A link takes it only if it is used.
    pub(crate) fn make_optional(self) {
        call!(LLVMSetLinkage(self.0, LINK_ONCE));
    }

    /// A function's signature, or the type of what a variable holds.
    pub(crate) fn held_type(self) -> Type {
        Type(call!(LLVMGlobalGetValueType(self.0)))
    }

    pub(crate) fn is_constant(self) -> bool {
        call!(LLVMIsGlobalConstant(self.0)) != 0
    }

    /// Turns a variable into a declaration.
    pub(crate) fn undefine(self) {
        call!(LLVMSetInitializer(self.0, null_mut()));
        call!(LLVMSetLinkage(self.0, EXTERNAL));
    }

    /// What it starts out as, if it is a variable that is defined.
    pub(crate) fn initialiser(self) -> Option<Value> {
        Value::new(call!(LLVMIsAGlobalVariable(self.0)))?;
        Value::new(call!(LLVMGetInitializer(self.0)))
    }

    /// The fields of a constant struct.
    pub(crate) fn fields(self) -> Option<Vec<Value>> {
        Value::new(call!(LLVMIsAConstantStruct(self.0))).map(Value::operands)
    }

    /// A constant that rustc wrote as one string of bytes.
    pub(crate) fn as_bytes(self) -> Option<Vec<u8>> {
        Value::new(call!(LLVMIsAConstantDataArray(self.0)))?;
        let mut len = 0;
        Some(bytes(call!(LLVMGetAsString(self.0, &mut len)), len))
    }

    pub(crate) fn has_attribute(self, name: &str) -> bool {
        let kind = attribute_kind(name);
        !call!(LLVMGetEnumAttributeAtIndex(self.0, WHOLE_FUNCTION, kind)).is_null()
    }

    /// Adds an attribute to a function or to a call.
    pub(crate) fn add_attribute(self, name: &str) {
        let (context, kind) = (self.context(), attribute_kind(name));
        let attribute = call!(LLVMCreateEnumAttribute(context, kind, 0));
        match self.is_function() {
            true => call!(LLVMAddAttributeAtIndex(self.0, WHOLE_FUNCTION, attribute)),
            false => call!(LLVMAddCallSiteAttribute(self.0, WHOLE_FUNCTION, attribute)),
        }
    }

    pub(crate) fn set_option(self, name: &CStr, value: &CStr) {
        call!(LLVMAddTargetDependentFunctionAttr(self.0, name.as_ptr(), value.as_ptr()));
    }

    pub(crate) fn remove_parameter_attribute(self, name: &str) {
        for index in 1..=call!(LLVMCountParams(self.0)) {
            call!(LLVMRemoveEnumAttributeAtIndex(self.0, index, attribute_kind(name)));
        }
    }

    /// Removes an attribute from a function or from a call.
    pub(crate) fn remove_attribute(self, name: &str) {
        match attribute_kind(name) {
            0 => call!(LLVMRemoveStringAttributeAtIndex(
                self.0,
                WHOLE_FUNCTION,
                name.as_ptr(),
                name.len() as u32
            )),
            kind if self.is_function() => {
                call!(LLVMRemoveEnumAttributeAtIndex(self.0, WHOLE_FUNCTION, kind))
            }
            kind => call!(LLVMRemoveCallSiteEnumAttribute(self.0, WHOLE_FUNCTION, kind)),
        }
    }

    /// Leaves the architecture to the link step's target machine.
    pub(crate) fn untie_from_target(self) {
        ["target-cpu", "target-features"].into_iter().for_each(|name| self.remove_attribute(name));
    }

    pub(crate) fn parameter(self, index: usize) -> Value {
        Value(call!(LLVMGetParam(self.0, index as u32)))
    }

    /// Promises that a parameter, which is a pointer, is aligned so.
    pub(crate) fn align_parameter(self, bytes: u32) {
        call!(LLVMSetParamAlignment(self.0, bytes));
    }

    pub(crate) fn blocks(self) -> Vec<Block> {
        chain(call!(LLVMGetFirstBasicBlock(self.0)), |block| call!(LLVMGetNextBasicBlock(block)))
            .map(Block)
            .collect()
    }

    pub(crate) fn instructions(self) -> Vec<Value> {
        self.blocks().into_iter().flat_map(Block::instructions).collect()
    }
}

/// Instructions.
impl Value {
    pub(crate) fn opcode(self) -> u32 {
        match call!(LLVMGetInstructionOpcode(self.0)) {
            opcode::JUMP | opcode::CONDITIONAL_BRANCH => opcode::BRANCH,
            other => other,
        }
    }

    pub(crate) fn operands(self) -> Vec<Value> {
        (0..call!(LLVMGetNumOperands(self.0)) as u32)
            .map(|index| Value(call!(LLVMGetOperand(self.0, index))))
            .collect()
    }

    pub(crate) fn set_operand(self, index: usize, value: Value) {
        call!(LLVMSetOperand(self.0, index as u32, value.0));
    }

    /// The function that this instruction calls by name, if it is such a call.
    pub(crate) fn callee(self) -> Option<Value> {
        (self.opcode() == opcode::CALL)
            .then(|| Value(call!(LLVMGetCalledValue(self.0))))
            .filter(|called| called.is_function())
    }

    /// Whether a call touches no memory, and needs no other thread.
    pub(crate) fn is_pure_call(self) -> bool {
        let attribute = |name| {
            let kind = attribute_kind(name);
            let own = call!(LLVMGetCallSiteEnumAttribute(self.0, WHOLE_FUNCTION, kind));
            let inherited =
                |callee: Value| call!(LLVMGetEnumAttributeAtIndex(callee.0, WHOLE_FUNCTION, kind));
            [Some(own), self.callee().map(inherited)].into_iter().flatten().find(|it| !it.is_null())
        };
        attribute("convergent").is_none()
            && attribute("memory")
                .is_some_and(|memory| call!(LLVMGetEnumAttributeValue(memory)) == 0)
    }

    pub(crate) fn block(self) -> Block {
        Block(call!(LLVMGetInstructionParent(self.0)))
    }

    pub(crate) fn function(self) -> Value {
        let block = self.block();
        Value(call!(LLVMGetBasicBlockParent(block.0)))
    }

    /// A phi's values, each with the block that it comes from.
    pub(crate) fn incoming(self) -> Vec<(Value, Block)> {
        self.operands()
            .into_iter()
            .zip(0..)
            .map(|(value, index)| (value, Block(call!(LLVMGetIncomingBlock(self.0, index)))))
            .collect()
    }

    pub(crate) fn add_incoming(self, value: Value, from: Block) {
        call!(LLVMAddIncoming(self.0, &value.0, &from.0, 1));
    }

    /// Whether it is a load or a store, and neither volatile nor atomic.
    pub(crate) fn is_plain_access(self) -> bool {
        (self.is(opcode::LOAD) || self.is(opcode::STORE))
            && call!(LLVMGetVolatile(self.0)) == 0
            && self.ordering() == 0
    }

    /// Where a load reads or a store writes.
    pub(crate) fn address(self) -> Value {
        self.operands()[usize::from(self.is(opcode::STORE))]
    }

    pub(crate) fn set_address(self, address: Value) {
        self.set_operand(usize::from(self.is(opcode::STORE)), address);
    }

    /// The type of what a load reads or a store writes.
    pub(crate) fn moved_type(self) -> Type {
        if self.is(opcode::STORE) { self.operands()[0].ty() } else { self.ty() }
    }

    pub(crate) fn aligned_to(self, bytes: u32) -> Value {
        call!(LLVMSetAlignment(self.0, bytes));
        self
    }

    pub(crate) fn alignment(self) -> u32 {
        call!(LLVMGetAlignment(self.0))
    }

    /// For an instruction that leaves its step or its work-item, within which alone these hold.
    pub(crate) fn forget_alias_scopes(self) {
        ["alias.scope", "noalias"].into_iter().for_each(|name| self.remove_metadata(name));
    }

    pub(crate) fn remove_metadata(self, name: &str) {
        let context = self.context();
        let kind = call!(LLVMGetMDKindIDInContext(context, name.as_ptr(), name.len() as u32));
        call!(LLVMSetMetadata(self.0, kind, null_mut()));
    }

    /// A comparison's place in `eq ne ugt uge ult ule sgt sge slt sle`.
    pub(crate) fn predicate(self) -> usize {
        call!(LLVMGetICmpPredicate(self.0)).wrapping_sub(predicate::EQUAL) as usize
    }

    /// Whether an `or` has no bit set on both sides, and so is a sum.
    pub(crate) fn is_disjoint(self) -> bool {
        call!(LLVMGetIsDisjoint(self.0)) != 0
    }

    /// Whether a comparison or a zero extension gives poison for some operands.
    pub(crate) fn has_flags(self) -> bool {
        match self.opcode() {
            opcode::COMPARE => call!(LLVMGetICmpSameSign(self.0)) != 0,
            opcode::ZERO_EXTEND => call!(LLVMGetNNeg(self.0)) != 0,
            _ => false,
        }
    }

    /// Whether a sum, a difference, a product or a left shift is poison if it overflows as a signed one.
    pub(crate) fn has_no_signed_wrap(self) -> bool {
        call!(LLVMGetNSW(self.0)) != 0
    }

    /// For a truncation: whether it is poison unless the bits that it drops are zero.
    pub(crate) fn never_wraps_unsigned(self) -> bool {
        call!(LLVMGetNUW(self.0)) != 0
    }

    /// Takes back the promise that an operation does not overflow as a signed one.
    pub(crate) fn allow_signed_wrap(self) {
        call!(LLVMSetNSW(self.0, 0));
    }

    /// Whether an atomic instruction orders only what its own thread does.
    pub(crate) fn is_for_one_thread(self) -> bool {
        call!(LLVMIsAtomicSingleThread(self.0)) != 0
    }

    /// What a conditional branch tests.
    pub(crate) fn condition(self) -> Value {
        Value(call!(LLVMGetCondition(self.0)))
    }

    pub(crate) fn set_condition(self, condition: Value) {
        call!(LLVMSetCondition(self.0, condition.0));
    }

    pub(crate) fn set_successor(self, index: usize, block: Block) {
        call!(LLVMSetSuccessor(self.0, index as u32, block.0));
    }

    pub(crate) fn next(self) -> Option<Value> {
        Value::new(call!(LLVMGetNextInstruction(self.0)))
    }

    pub(crate) fn erase(self) {
        call!(LLVMInstructionEraseFromParent(self.0));
    }

    pub(crate) fn allowed_float_changes(self) -> u32 {
        call!(LLVMGetFastMathFlags(self.0))
    }

    pub(crate) fn allow_float_changes(self, flags: u32) {
        let old = self.allowed_float_changes();
        call!(LLVMSetFastMathFlags(self.0, old | flags));
    }

    pub(crate) fn is_atomic(self) -> bool {
        match self.opcode() {
            opcode::LOAD | opcode::STORE => self.ordering() != 0,
            other => matches!(other, opcode::COMPARE_EXCHANGE | opcode::READ_MODIFY_WRITE),
        }
    }

    /// The ordering of an atomic instruction; of a compare-exchange, that on success.
    pub(crate) fn ordering(self) -> u32 {
        match self.opcode() {
            opcode::COMPARE_EXCHANGE => call!(LLVMGetCmpXchgSuccessOrdering(self.0)),
            _ => call!(LLVMGetOrdering(self.0)),
        }
    }

    /// Where the instruction comes from, then each call that was inlined to bring it here.
    pub(crate) fn locations(self) -> impl Iterator<Item = Location> {
        let context = self.context();
        let frames = chain(call!(LLVMInstructionGetDebugLoc(self.0)), |location| {
            call!(LLVMDILocationGetInlinedAt(location))
        });
        frames.map(move |location| Location { location, context })
    }

    pub(crate) fn set_location(self, location: Location) {
        call!(LLVMInstructionSetDebugLoc(self.0, location.location));
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Block(pub(super) Ref);

impl Block {
    /// A new, empty block in front of this one.
    pub(crate) fn new_before(self) -> Block {
        let context = self.terminator().context();
        Block(call!(LLVMInsertBasicBlockInContext(context, self.0, c"".as_ptr())))
    }

    pub(crate) fn phis(self) -> Vec<Value> {
        self.instructions().into_iter().take_while(|phi| phi.is(opcode::PHI)).collect()
    }

    pub(crate) fn instructions(self) -> Vec<Value> {
        chain(call!(LLVMGetFirstInstruction(self.0)), |instruction| {
            call!(LLVMGetNextInstruction(instruction))
        })
        .map(Value)
        .collect()
    }

    pub(crate) fn terminator(self) -> Value {
        Value(call!(LLVMGetBasicBlockTerminator(self.0)))
    }

    pub(crate) fn successors(self) -> Vec<Block> {
        let end = self.terminator().0;
        (0..call!(LLVMGetNumSuccessors(end)))
            .map(|index| Block(call!(LLVMGetSuccessor(end, index))))
            .collect()
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Location {
    location: Ref,
    context: Ref,
}

impl Location {
    pub(crate) fn position(self) -> Position {
        let (line, column) = (
            call!(LLVMDILocationGetLine(self.location)),
            call!(LLVMDILocationGetColumn(self.location)),
        );
        Position { line: line as usize, column: column.saturating_sub(1) as usize }
    }

    fn scope(self) -> Ref {
        call!(LLVMDILocationGetScope(self.location))
    }

    /// The source file, relative where it lies under the folder that the build runs in.
    pub(crate) fn file(self) -> String {
        let scope = self.scope();
        let (file, mut len) = (call!(LLVMDIScopeGetFile(scope)), 0);
        if file.is_null() {
            return String::new();
        }
        let name = text(call!(LLVMDIFileGetFilename(file, &mut len)), len as usize);
        let folder = text(call!(LLVMDIFileGetDirectory(file, &mut len)), len as usize);
        let path = Path::new(&folder).join(name);
        static HERE: LazyLock<PathBuf> =
            LazyLock::new(|| std::env::current_dir().unwrap_or_default());
        path.strip_prefix(&*HERE).unwrap_or(&path).to_string_lossy().into()
    }

    /// Whether it is in neither the standard library nor Sikl.
    pub(crate) fn is_users(self) -> bool {
        !self.file().starts_with(INTERNAL_PREFIX)
    }

    /// The name of the function that the location is in.
    pub(crate) fn function(self) -> String {
        self.text_of_function(2)
    }

    /// That function's symbol.
    pub(crate) fn symbol(self) -> String {
        self.text_of_function(3)
    }

    /// A scope's operands are its file, its parent and, for a function, its name and its symbol.
    fn text_of_function(self, operand: usize) -> String {
        let mut scope = self.scope();
        loop {
            let node = call!(LLVMMetadataAsValue(self.context, scope));
            let mut operands = vec![null_mut(); call!(LLVMGetMDNodeNumOperands(node)) as usize];
            call!(LLVMGetMDNodeOperands(node, operands.as_mut_ptr()));
            match (&operands[..], operands.get(operand)) {
                (&[_, parent], _) if !parent.is_null() => {
                    scope = call!(LLVMValueAsMetadata(parent))
                }
                (_, Some(&name)) if !name.is_null() => {
                    let mut len = 0;
                    return text(call!(LLVMGetMDString(name, &mut len)), len as usize);
                }
                _ => return String::new(),
            }
        }
    }
}
