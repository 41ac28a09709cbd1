//! LLVM's contexts, modules and target machines.

use std::ffi::{CStr, CString};
use std::marker::PhantomData;
use std::ptr::{null, null_mut};

use anyhow::{Result, bail, ensure};

use super::ffi::{Ref, Text, bytes, call};
use super::numbers::opcode;
use super::value::{Type, Value, chain};
use crate::model::Architecture;

const TRIPLE: &CStr = c"nvptx64-nvidia-cuda";

pub(crate) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "")).unwrap_or_default()
}

fn message(text: Text) -> String {
    // SAFETY: LLVM's messages end in a zero.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into()
}

fn buffer(bytes: &[u8]) -> Ref {
    call!(LLVMCreateMemoryBufferWithMemoryRangeCopy(bytes.as_ptr(), bytes.len(), c"sikl".as_ptr()))
}

fn take_buffer(buffer: Ref) -> Vec<u8> {
    let (start, len) = (call!(LLVMGetBufferStart(buffer)), call!(LLVMGetBufferSize(buffer)));
    let copy = bytes(start, len);
    call!(LLVMDisposeMemoryBuffer(buffer));
    copy
}

/// `run` gets the passes and their options, and returns LLVM's error.
fn run_passes(passes: &str, run: impl FnOnce(Text, Ref) -> Ref) -> Result<()> {
    let (passes, options) = (c_string(passes), call!(LLVMCreatePassBuilderOptions()));
    let error = run(passes.as_ptr(), options);
    call!(LLVMDisposePassBuilderOptions(options));
    ensure!(error.is_null(), "{}", message(call!(LLVMGetErrorMessage(error))));
    Ok(())
}

impl Value {
    /// Runs passes that need no target on this function alone.
    pub(crate) fn run(self, passes: &str) -> Result<()> {
        run_passes(passes, |passes, options| {
            call!(LLVMRunPassesOnFunction(self.0, passes, null_mut(), options))
        })
    }
}

pub(crate) struct Context(Ref);

impl Context {
    pub(crate) fn new() -> Self {
        Context(call!(LLVMContextCreate()))
    }

    pub(crate) fn read(&self, bitcode: &[u8]) -> Result<Module<'_>> {
        let (buffer, mut module) = (buffer(bitcode), null_mut());
        let failed = call!(LLVMParseBitcodeInContext2(self.0, buffer, &mut module));
        call!(LLVMDisposeMemoryBuffer(buffer));
        ensure!(failed == 0, "not LLVM bitcode");
        Ok(Module(module, PhantomData))
    }

    /// A module whose functions are read only if a link needs them.
    pub(crate) fn read_lazily(&self, bitcode: &[u8]) -> Result<Module<'_>> {
        let (buffer, mut module) = (buffer(bitcode), null_mut());
        ensure!(
            call!(LLVMGetBitcodeModuleInContext2(self.0, buffer, &mut module)) == 0,
            "not LLVM bitcode"
        );
        Ok(Module(module, PhantomData))
    }

    pub(crate) fn parse(&self, text: &str) -> Result<Module<'_>> {
        let (buffer, mut module, mut error) = (buffer(text.as_bytes()), null_mut(), null());
        if call!(LLVMParseIRInContext(self.0, buffer, &mut module, &mut error)) != 0 {
            bail!("{}", message(error));
        }
        Ok(Module(module, PhantomData))
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        call!(LLVMContextDispose(self.0));
    }
}

pub(crate) struct Module<'context>(Ref, PhantomData<&'context Context>);

impl Module<'_> {
    pub(crate) fn functions(&self) -> Vec<Value> {
        chain(call!(LLVMGetFirstFunction(self.0)), |function| call!(LLVMGetNextFunction(function)))
            .map(Value)
            .collect()
    }

    pub(crate) fn variables(&self) -> Vec<Value> {
        chain(call!(LLVMGetFirstGlobal(self.0)), |variable| call!(LLVMGetNextGlobal(variable)))
            .map(Value)
            .collect()
    }

    pub(crate) fn globals(&self) -> impl Iterator<Item = Value> {
        self.functions().into_iter().chain(self.variables())
    }

    pub(crate) fn instructions(&self) -> Vec<Value> {
        self.functions().into_iter().flat_map(Value::instructions).collect()
    }

    pub(crate) fn function(&self, name: &str) -> Option<Value> {
        let name = c_string(name);
        Value::new(call!(LLVMGetNamedFunction(self.0, name.as_ptr())))
    }

    pub(crate) fn calls_of(&self, name: &str) -> Vec<Value> {
        self.function(name).map_or(Vec::new(), Value::users)
    }

    pub(crate) fn variable(&self, name: &str) -> Option<Value> {
        let name = c_string(name);
        Value::new(call!(LLVMGetNamedGlobal(self.0, name.as_ptr())))
    }

    /// The function of this name, which is declared if it is new.
    pub(crate) fn declare(&self, name: &str, signature: Type) -> Value {
        let text = c_string(name);
        self.function(name)
            .unwrap_or_else(|| Value(call!(LLVMAddFunction(self.0, text.as_ptr(), signature.0))))
    }

    /// A new private function with no blocks yet. Its name gets a number if it is taken.
    pub(crate) fn add_function(&self, name: &str, signature: Type) -> Value {
        let name = c_string(name);
        let function = Value(call!(LLVMAddFunction(self.0, name.as_ptr(), signature.0)));
        function.make_internal();
        function
    }

    /// Declares a variable of `len` 64-bit words.
    pub(crate) fn declare_words(&self, name: &str, len: u64) -> Value {
        let (name, context) = (c_string(name), call!(LLVMGetModuleContext(self.0)));
        let word = call!(LLVMIntTypeInContext(context, 64));
        let words = call!(LLVMArrayType2(word, len));
        Value(call!(LLVMAddGlobal(self.0, words, name.as_ptr())))
    }

    /// The bytes of stack that an instruction takes.
    pub(crate) fn stack_bytes(&self, instruction: Value) -> u64 {
        if !instruction.is(opcode::VARIABLE) {
            return 0;
        }
        self.size_of(Type(call!(LLVMGetAllocatedType(instruction.0))))
    }

    pub(crate) fn size_of(&self, ty: Type) -> u64 {
        let layout = call!(LLVMGetModuleDataLayout(self.0));
        call!(LLVMABISizeOfType(layout, ty.0))
    }

    /// Gives the module the target and the data layout of `other`.
    pub(crate) fn retarget(&self, other: &Module<'_>) {
        let layout = call!(LLVMGetDataLayoutStr(other.0));
        call!(LLVMSetDataLayout(self.0, layout));
        call!(LLVMSetTarget(self.0, TRIPLE.as_ptr()));
    }

    pub(crate) fn link(&self, other: Module<'_>) -> Result<()> {
        other.retarget(self);
        ensure!(
            call!(LLVMGetModuleContext(self.0)) == call!(LLVMGetModuleContext(other.0)),
            "modules of two contexts"
        );
        // The link consumes it.
        let other = std::mem::ManuallyDrop::new(other);
        ensure!(call!(LLVMLinkModules2(self.0, other.0)) == 0, "cannot link");
        Ok(())
    }

    /// Makes every definition private to the module, except those that `stays` names.
    pub(crate) fn internalise(&self, stays: impl Fn(&str) -> bool) {
        for global in self.globals().filter(|global| global.is_exported()) {
            let name = global.name();
            if !stays(&name) && !name.starts_with("llvm.") {
                global.make_internal();
            }
        }
    }

    pub(crate) fn run(&self, passes: &str, target: &Target) -> Result<()> {
        run_passes(passes, |passes, options| {
            call!(LLVMRunPasses(self.0, passes, target.0, options))
        })
    }

    pub(crate) fn verify(&self) -> Result<()> {
        const RETURN_STATUS: u32 = 2;
        let mut error = null();
        ensure!(
            call!(LLVMVerifyModule(self.0, RETURN_STATUS, &mut error)) == 0,
            "invalid IR: {}",
            message(error)
        );
        Ok(())
    }

    pub(crate) fn bitcode(&self) -> Vec<u8> {
        take_buffer(call!(LLVMWriteBitcodeToMemoryBuffer(self.0)))
    }

    pub(crate) fn text(&self) -> String {
        message(call!(LLVMPrintModuleToString(self.0)))
    }

    pub(crate) fn emit(&self, target: &Target) -> Result<String> {
        const ASSEMBLY: u32 = 0;
        let (mut error, mut output) = (null(), null_mut());
        if call!(LLVMTargetMachineEmitToMemoryBuffer(
            target.0,
            self.0,
            ASSEMBLY,
            &mut error,
            &mut output
        )) != 0
        {
            bail!("{}", message(error));
        }
        Ok(String::from_utf8_lossy(&take_buffer(output)).into())
    }
}

impl Clone for Module<'_> {
    fn clone(&self) -> Self {
        Module(call!(LLVMCloneModule(self.0)), PhantomData)
    }
}

impl Drop for Module<'_> {
    fn drop(&mut self) {
        call!(LLVMDisposeModule(self.0));
    }
}

pub(crate) struct Target(Ref);

impl Target {
    /// No machine in particular: passes then take it that all threads branch alike.
    pub(crate) fn neutral() -> Self {
        Target(null_mut())
    }

    pub(crate) fn new(architecture: Architecture) -> Result<Self> {
        const AGGRESSIVE: u32 = 3;
        let (mut target, mut error) = (null_mut(), null());
        if call!(LLVMGetTargetFromTriple(TRIPLE.as_ptr(), &mut target, &mut error)) != 0 {
            bail!("{}", message(error));
        }
        let cpu = c_string(&architecture.to_string());
        let features = c_string(&format!("+ptx{}", architecture.ptx_version()));
        Ok(Target(call!(LLVMCreateTargetMachine(
            target,
            TRIPLE.as_ptr(),
            cpu.as_ptr(),
            features.as_ptr(),
            AGGRESSIVE,
            0,
            0
        ))))
    }
}

impl Drop for Target {
    fn drop(&mut self) {
        // LLVM takes the neutral target's null too.
        call!(LLVMDisposeTargetMachine(self.0));
    }
}
