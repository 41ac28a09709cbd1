//! The part of LLVM's C API that the link step calls, looked up in the running rustc.
//!
//! `llvm-sys` and `inkwell` bind LLVM when they are linked, which would need an LLVM installation
//! of exactly the toolchain's version.

#![allow(non_snake_case, reason = "these are LLVM's names")]

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::path::Path;
use std::sync::OnceLock;

use anyhow::{Context, Result};
use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};

/// Any LLVM object.
pub(super) type Ref = *mut c_void;
pub(super) type Text = *const c_char;

macro_rules! functions {
    ($($name:ident($($argument:ty),*) $(-> $output:ty)?;)*) => {
        pub(super) struct Api {
            $(pub(super) $name: unsafe extern "C" fn($($argument),*) $(-> $output)?,)*
        }

        fn look_up(library: &Library) -> Result<Api> {
            Ok(Api {$(
                // SAFETY: the type is that of LLVM's header, and the library is never unloaded.
                $name: *unsafe { library.get(stringify!($name)) }.context(concat!(
                    "this rustc does not export `", stringify!($name), "`; Sikl needs one that links LLVM \
                     as a shared library and has its NVPTX target, as rustup's and conda-forge's do"
                ))?,
            )*})
        }
    };
}

functions! {
    LLVMABISizeOfType(Ref, Ref) -> u64;
    LLVMAddAttributeAtIndex(Ref, c_uint, Ref);
    LLVMAddCallSiteAttribute(Ref, c_uint, Ref);
    LLVMAddFunction(Ref, Text, Ref) -> Ref;
    LLVMAddGlobal(Ref, Ref, Text) -> Ref;
    LLVMAddIncoming(Ref, *const Ref, *const Ref, c_uint);
    LLVMAddTargetDependentFunctionAttr(Ref, Text, Text);
    LLVMAppendBasicBlockInContext(Ref, Ref, Text) -> Ref;
    LLVMArrayType2(Ref, u64) -> Ref;
    LLVMBuildAlloca(Ref, Ref, Text) -> Ref;
    LLVMBuildBinOp(Ref, c_uint, Ref, Ref, Text) -> Ref;
    LLVMBuildBr(Ref, Ref) -> Ref;
    LLVMBuildCall2(Ref, Ref, Ref, *const Ref, c_uint, Text) -> Ref;
    LLVMBuildCast(Ref, c_uint, Ref, Ref, Text) -> Ref;
    LLVMBuildCondBr(Ref, Ref, Ref, Ref) -> Ref;
    LLVMBuildFNeg(Ref, Ref, Text) -> Ref;
    LLVMBuildFence(Ref, c_uint, c_int, Text) -> Ref;
    LLVMBuildFreeze(Ref, Ref, Text) -> Ref;
    LLVMBuildGEP2(Ref, Ref, Ref, *const Ref, c_uint, Text) -> Ref;
    LLVMBuildICmp(Ref, c_uint, Ref, Ref, Text) -> Ref;
    LLVMBuildLoad2(Ref, Ref, Ref, Text) -> Ref;
    LLVMBuildPhi(Ref, Ref, Text) -> Ref;
    LLVMBuildRet(Ref, Ref) -> Ref;
    LLVMBuildRetVoid(Ref) -> Ref;
    LLVMBuildSelect(Ref, Ref, Ref, Ref, Text) -> Ref;
    LLVMBuildStore(Ref, Ref, Ref) -> Ref;
    LLVMBuildUnreachable(Ref) -> Ref;
    LLVMCloneModule(Ref) -> Ref;
    LLVMConstInt(Ref, u64, c_int) -> Ref;
    LLVMConstIntGetSExtValue(Ref) -> i64;
    LLVMConstNull(Ref) -> Ref;
    LLVMConstReal(Ref, f64) -> Ref;
    LLVMContextCreate() -> Ref;
    LLVMContextDispose(Ref);
    LLVMCreateBuilderInContext(Ref) -> Ref;
    LLVMCountParams(Ref) -> c_uint;
    LLVMCreateEnumAttribute(Ref, c_uint, u64) -> Ref;
    LLVMCreateMemoryBufferWithMemoryRangeCopy(*const u8, usize, Text) -> Ref;
    LLVMCreatePassBuilderOptions() -> Ref;
    LLVMCreateTargetMachine(Ref, Text, Text, Text, c_uint, c_uint, c_uint) -> Ref;
    LLVMDIFileGetDirectory(Ref, *mut c_uint) -> Text;
    LLVMDIFileGetFilename(Ref, *mut c_uint) -> Text;
    LLVMDILocationGetColumn(Ref) -> c_uint;
    LLVMDILocationGetInlinedAt(Ref) -> Ref;
    LLVMDILocationGetLine(Ref) -> c_uint;
    LLVMDILocationGetScope(Ref) -> Ref;
    LLVMDIScopeGetFile(Ref) -> Ref;
    LLVMDisposeBuilder(Ref);
    LLVMDisposeMemoryBuffer(Ref);
    LLVMDisposeModule(Ref);
    LLVMDisposePassBuilderOptions(Ref);
    LLVMDisposeTargetMachine(Ref);
    LLVMFunctionType(Ref, *const Ref, c_uint, c_int) -> Ref;
    LLVMGetAlignment(Ref) -> c_uint;
    LLVMGetAllocatedType(Ref) -> Ref;
    LLVMGetAsString(Ref, *mut usize) -> Text;
    LLVMGetAtomicSyncScopeID(Ref) -> c_uint;
    LLVMGetBasicBlockParent(Ref) -> Ref;
    LLVMGetBasicBlockTerminator(Ref) -> Ref;
    LLVMGetBitcodeModuleInContext2(Ref, Ref, *mut Ref) -> c_int;
    LLVMGetBufferSize(Ref) -> usize;
    LLVMGetBufferStart(Ref) -> Text;
    LLVMGetCallSiteEnumAttribute(Ref, c_uint, c_uint) -> Ref;
    LLVMGetCalledValue(Ref) -> Ref;
    LLVMGetCmpXchgSuccessOrdering(Ref) -> c_uint;
    LLVMGetCondition(Ref) -> Ref;
    LLVMGetDataLayoutStr(Ref) -> Text;
    LLVMGetEnumAttributeAtIndex(Ref, c_uint, c_uint) -> Ref;
    LLVMGetEnumAttributeKindForName(*const u8, usize) -> c_uint;
    LLVMGetEnumAttributeValue(Ref) -> u64;
    LLVMGetErrorMessage(Ref) -> Text;
    LLVMGetFastMathFlags(Ref) -> c_uint;
    LLVMGetFirstBasicBlock(Ref) -> Ref;
    LLVMGetFirstFunction(Ref) -> Ref;
    LLVMGetFirstGlobal(Ref) -> Ref;
    LLVMGetFirstInstruction(Ref) -> Ref;
    LLVMGetFirstUse(Ref) -> Ref;
    LLVMGetGEPSourceElementType(Ref) -> Ref;
    LLVMGetGlobalParent(Ref) -> Ref;
    LLVMGetICmpPredicate(Ref) -> c_uint;
    LLVMGetICmpSameSign(Ref) -> c_int;
    LLVMGetIncomingBlock(Ref, c_uint) -> Ref;
    LLVMGetInitializer(Ref) -> Ref;
    LLVMGetInlineAsm(Ref, *const u8, usize, *const u8, usize, c_int, c_int, c_uint, c_int) -> Ref;
    LLVMGetInlineAsmAsmString(Ref, *mut usize) -> Text;
    LLVMGetInlineAsmConstraintString(Ref, *mut usize) -> Text;
    LLVMGetInlineAsmFunctionType(Ref) -> Ref;
    LLVMGetInlineAsmHasSideEffects(Ref) -> c_int;
    LLVMGetInstructionOpcode(Ref) -> c_uint;
    LLVMGetInstructionParent(Ref) -> Ref;
    LLVMGetIntTypeWidth(Ref) -> c_uint;
    LLVMGetIsDisjoint(Ref) -> c_int;
    LLVMGetLinkage(Ref) -> c_uint;
    LLVMGetMDKindIDInContext(Ref, *const u8, c_uint) -> c_uint;
    LLVMGetMDNodeNumOperands(Ref) -> c_uint;
    LLVMGetMDNodeOperands(Ref, *mut Ref);
    LLVMGetMDString(Ref, *mut c_uint) -> Text;
    LLVMGetMetadata(Ref, c_uint) -> Ref;
    LLVMGetModuleContext(Ref) -> Ref;
    LLVMGetModuleDataLayout(Ref) -> Ref;
    LLVMGetNNeg(Ref) -> c_int;
    LLVMGetNSW(Ref) -> c_int;
    LLVMGetNUW(Ref) -> c_int;
    LLVMGetNamedFunction(Ref, Text) -> Ref;
    LLVMGetNamedGlobal(Ref, Text) -> Ref;
    LLVMGetNextBasicBlock(Ref) -> Ref;
    LLVMGetNextFunction(Ref) -> Ref;
    LLVMGetNextGlobal(Ref) -> Ref;
    LLVMGetNextInstruction(Ref) -> Ref;
    LLVMGetNextUse(Ref) -> Ref;
    LLVMGetNumOperands(Ref) -> c_int;
    LLVMGetNumSuccessors(Ref) -> c_uint;
    LLVMGetOperand(Ref, c_uint) -> Ref;
    LLVMGetOrdering(Ref) -> c_uint;
    LLVMGetParam(Ref, c_uint) -> Ref;
    LLVMGetSuccessor(Ref, c_uint) -> Ref;
    LLVMGetTargetFromTriple(Text, *mut Ref, *mut Text) -> c_int;
    LLVMGetTypeContext(Ref) -> Ref;
    LLVMGetPointerAddressSpace(Ref) -> c_uint;
    LLVMGetTypeKind(Ref) -> c_uint;
    LLVMGetUser(Ref) -> Ref;
    LLVMGetValueName2(Ref, *mut usize) -> Text;
    LLVMGetVersion(*mut c_uint, *mut c_uint, *mut c_uint);
    LLVMGetVolatile(Ref) -> c_int;
    LLVMGlobalGetValueType(Ref) -> Ref;
    LLVMInitializeNVPTXAsmPrinter();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTargetMC();
    LLVMInsertBasicBlockInContext(Ref, Ref, Text) -> Ref;
    LLVMInsertIntoBuilder(Ref, Ref);
    LLVMInstructionClone(Ref) -> Ref;
    LLVMInstructionEraseFromParent(Ref);
    LLVMInstructionGetDebugLoc(Ref) -> Ref;
    LLVMInstructionSetDebugLoc(Ref, Ref);
    LLVMIntTypeInContext(Ref, c_uint) -> Ref;
    LLVMIsAConstantDataArray(Ref) -> Ref;
    LLVMIsAConstantInt(Ref) -> Ref;
    LLVMIsAConstantStruct(Ref) -> Ref;
    LLVMIsAFunction(Ref) -> Ref;
    LLVMIsAGlobalVariable(Ref) -> Ref;
    LLVMIsAInlineAsm(Ref) -> Ref;
    LLVMIsAInstruction(Ref) -> Ref;
    LLVMIsAtomicSingleThread(Ref) -> c_int;
    LLVMIsDeclaration(Ref) -> c_int;
    LLVMIsGlobalConstant(Ref) -> c_int;
    LLVMLinkModules2(Ref, Ref) -> c_int;
    LLVMMDNodeInContext2(Ref, *const Ref, usize) -> Ref;
    LLVMMDStringInContext2(Ref, *const u8, usize) -> Ref;
    LLVMMetadataAsValue(Ref, Ref) -> Ref;
    LLVMMetadataReplaceAllUsesWith(Ref, Ref);
    LLVMParseBitcodeInContext2(Ref, Ref, *mut Ref) -> c_int;
    LLVMParseCommandLineOptions(c_int, *const Text, Text);
    LLVMParseIRInContext(Ref, Ref, *mut Ref, *mut Text) -> c_int;
    LLVMPositionBuilderAtEnd(Ref, Ref);
    LLVMPositionBuilderBefore(Ref, Ref);
    LLVMPrintModuleToString(Ref) -> Text;
    LLVMRemoveCallSiteEnumAttribute(Ref, c_uint, c_uint);
    LLVMRemoveEnumAttributeAtIndex(Ref, c_uint, c_uint);
    LLVMRemoveStringAttributeAtIndex(Ref, c_uint, *const u8, c_uint);
    LLVMReplaceAllUsesWith(Ref, Ref);
    LLVMRunPasses(Ref, Text, Ref, Ref) -> Ref;
    LLVMRunPassesOnFunction(Ref, Text, Ref, Ref) -> Ref;
    LLVMSetAlignment(Ref, c_uint);
    LLVMSetAtomicSyncScopeID(Ref, c_uint);
    LLVMSetCondition(Ref, Ref);
    LLVMSetDataLayout(Ref, Text);
    LLVMSetFastMathFlags(Ref, c_uint);
    LLVMSetInitializer(Ref, Ref);
    LLVMSetLinkage(Ref, c_uint);
    LLVMSetMetadata(Ref, c_uint, Ref);
    LLVMSetNSW(Ref, c_int);
    LLVMSetOperand(Ref, c_uint, Ref);
    LLVMSetSuccessor(Ref, c_uint, Ref);
    LLVMSetParamAlignment(Ref, c_uint);
    LLVMSetTarget(Ref, Text);
    LLVMSetValueName2(Ref, *const u8, usize);
    LLVMTargetMachineEmitToMemoryBuffer(Ref, Ref, c_uint, *mut Text, *mut Ref) -> c_int;
    LLVMTemporaryMDNode(Ref, *const Ref, usize) -> Ref;
    LLVMTypeOf(Ref) -> Ref;
    LLVMValueAsMetadata(Ref) -> Ref;
    LLVMVerifyModule(Ref, c_uint, *mut Text) -> c_int;
    LLVMWriteBitcodeToMemoryBuffer(Ref) -> Ref;
}

static API: OnceLock<Api> = OnceLock::new();

/// Finds LLVM in the file `other`, or else in the running rustc.
pub(super) fn load(other: Option<&Path>) -> Result<()> {
    /// The library's own symbols go before those of rustc's LLVM.
    const RTLD_DEEPBIND: c_int = 8;
    let library = match other {
        Some(file) => {
            // SAFETY: the user says that it is LLVM, whose initialisers touch only its own state.
            unsafe { Library::open(Some(file), RTLD_NOW | RTLD_LOCAL | RTLD_DEEPBIND) }
                .with_context(|| format!("cannot load {}, which SIKL_LLVM names", file.display()))?
        }
        None => Library::this(),
    };
    let api = look_up(&std::mem::ManuallyDrop::new(library))?;
    API.get_or_init(|| api);
    call!(LLVMInitializeNVPTXTargetInfo());
    call!(LLVMInitializeNVPTXTarget());
    call!(LLVMInitializeNVPTXTargetMC());
    call!(LLVMInitializeNVPTXAsmPrinter());
    Ok(())
}

pub(super) fn api() -> &'static Api {
    API.get().expect("the link step loads LLVM first")
}

/// Copies `len` bytes that LLVM holds.
pub(super) fn bytes(start: Text, len: usize) -> Vec<u8> {
    if len == 0 {
        return Vec::new();
    }
    // SAFETY: every caller got both from one LLVM call, about an object that is still alive.
    unsafe { std::slice::from_raw_parts(start.cast(), len) }.to_vec()
}

/// Calls LLVM. Only the wrappers in `llvm` use it.
macro_rules! call {
    ($name:ident($($argument:expr),*)) => {{
        let function = $crate::llvm::ffi::api().$name;
        // SAFETY: the wrappers pass live objects of the kind that each function takes, from one
        // context on one thread. Handles carry no lifetimes, so the passes must not keep one past
        // a change that deletes it; they run in a process of their own, which only builds PTX.
        unsafe { function($($argument),*) }
    }};
}
pub(super) use call;
