//! The driver's functions that Sikl needs to copy memory and launch kernels.
//!
//! Each trusts its caller to keep to CUDA's manual: that is what makes its pointers valid.

#![allow(non_snake_case)]

use std::cell::Cell;
use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};

use crate::graph::{CAPTURED, Graph, issue};
use crate::memory::{DEVICE, Memory};
use crate::program::{Function, Module};
use crate::run::{Launch, MOST_THREADS};
use crate::{cards, parse};

type Code = c_uint;
const SUCCESS: Code = 0;
const INVALID_VALUE: Code = 1;
const OUT_OF_MEMORY: Code = 2;
const PEER_ACCESS_UNSUPPORTED: Code = 217;
const INVALID_PTX: Code = 218;
const ILLEGAL_ADDRESS: Code = 700;
const PEER_ACCESS_ALREADY_ENABLED: Code = 704;
const UPDATE_FAILURE: Code = 910;

const NAME: &CStr = c"Stand-in GPU";
const MEMORY_BYTES: usize = 1 << 30;
/// Streams and events have no state, so one handle serves for all. A context is its card plus this.
const HANDLE: usize = 1;

/// Whoever holds it is the only one to use the GPU.
fn memory() -> MutexGuard<'static, Memory> {
    static MEMORY: LazyLock<Mutex<Memory>> = LazyLock::new(Mutex::default);
    MEMORY.lock().unwrap_or_else(PoisonError::into_inner)
}

thread_local! {
    /// The cause of this thread's last failure, which stands as the text of every code.
    static CAUSE: Cell<&'static CStr> = const { Cell::new(c"no error") };
}

/// `code` if `result` is a failure. The cause is printed too, in case the caller drops it.
fn failing_with(code: Code, result: Result<()>) -> Code {
    let Err(error) = result else { return SUCCESS };
    eprintln!("stand-in GPU: {error:#}");
    CAUSE.set(Box::leak(CString::new(format!("{error:#}")).unwrap_or_default().into()));
    code
}

#[derive(Clone, Copy)]
struct Kernel {
    module: &'static Module,
    function: &'static Function,
}

/// Exports functions. One with no body has nothing to do, since every command is over at once.
macro_rules! exports {
    ($(fn $name:ident($($parameter:tt: $type:ty),* $(,)?) $($body:block)?;)*) => {$(
        #[unsafe(no_mangle)]
        #[allow(unused_variables, reason = "for a function with no body")]
        unsafe extern "C" fn $name($($parameter: $type),*) -> Code {
            let code = SUCCESS;
            $(let code = $body;)?
            code
        }
    )*};
}

/// Stores a result. A reference that comes from C may point at memory that is not yet written.
fn give<T>(place: &mut std::mem::MaybeUninit<T>, value: T) -> Code {
    place.write(value);
    SUCCESS
}

type Out<'a, T> = &'a mut std::mem::MaybeUninit<T>;

exports! {
    fn cuInit(_: c_uint);
    fn cuDriverGetVersion(version: Out<'_, c_int>) { give(version, 13_000) };
    fn cuGetErrorString(_: Code, text: Out<'_, *const c_char>) { give(text, CAUSE.get().as_ptr()) };

    fn cuDeviceGetCount(count: Out<'_, c_int>) { give(count, *cards::COUNT as c_int) };
    fn cuDeviceGet(device: Out<'_, c_int>, index: c_int) { give(device, index) };
    fn cuDeviceTotalMem_v2(bytes: Out<'_, usize>, _: c_int) { give(bytes, MEMORY_BYTES) };
    fn cuDeviceGetName(name: *mut c_char, len: c_int, _: c_int) {
        // SAFETY: the caller has room for `len` bytes.
        unsafe { name.copy_from(NAME.as_ptr(), (NAME.count_bytes() + 1).min(len as usize)) };
        SUCCESS
    };
    fn cuDeviceGetAttribute(value: Out<'_, c_int>, attribute: c_uint, _: c_int) {
        give(value, device_attribute(attribute))
    };

    fn cuDevicePrimaryCtxRetain(context: Out<'_, usize>, card: c_int) {
        give(context, card as usize + HANDLE)
    };
    fn cuCtxGetCurrent(context: Out<'_, usize>) { give(context, cards::CURRENT.get() + HANDLE) };
    fn cuCtxSetCurrent(context: usize) {
        cards::CURRENT.set(context - HANDLE);
        SUCCESS
    };
    fn cuDeviceCanAccessPeer(can: Out<'_, c_int>, card: c_int, peer: c_int) {
        give(can, cards::are_peers(card as usize, peer as usize).into())
    };
    fn cuCtxEnablePeerAccess(peer: usize, _: c_uint) {
        match peer - HANDLE {
            peer if !cards::are_peers(cards::CURRENT.get(), peer) => PEER_ACCESS_UNSUPPORTED,
            peer if cards::enable(peer) => SUCCESS,
            _ => PEER_ACCESS_ALREADY_ENABLED,
        }
    };
    fn cuCtxGetLimit(value: Out<'_, usize>, _: c_uint) { give(value, 1024) };
    fn cuCtxSetLimit(_: c_uint, _: usize);

    fn cuStreamCreate(stream: Out<'_, usize>, _: c_uint) { give(stream, HANDLE) };
    fn cuStreamGetCtx(_: usize, context: Out<'_, usize>) {
        give(context, cards::CURRENT.get() + HANDLE)
    };
    fn cuStreamGetId(stream: usize, id: Out<'_, usize>) { give(id, stream) };
    fn cuCtxSynchronize();
    fn cuStreamSynchronize(_: usize);
    fn cuStreamWaitEvent(_: usize, _: usize, _: c_uint);
    fn cuEventCreate(event: Out<'_, usize>, _: c_uint) { give(event, HANDLE) };
    fn cuEventRecord(_: usize, _: usize);
    fn cuEventQuery(_: usize);
    fn cuEventSynchronize(_: usize);

    fn cuMemAlloc_v2(address: Out<'_, u64>, bytes: usize) {
        memory().allocate(bytes).map_or(OUT_OF_MEMORY, |start| give(address, start))
    };
    fn cuMemHostAlloc(address: Out<'_, u64>, bytes: usize, _: c_uint) {
        memory().allocate_for_both(bytes).map_or(OUT_OF_MEMORY, |start| give(address, start))
    };
    fn cuMemAllocManaged(address: Out<'_, u64>, bytes: usize, _: c_uint) {
        memory().allocate_for_both(bytes).map_or(OUT_OF_MEMORY, |start| give(address, start))
    };
    fn cuMemFree_v2(address: u64) { failing_with(INVALID_VALUE, memory().free(address)) };
    fn cuMemFreeHost(address: u64) { failing_with(INVALID_VALUE, memory().free(address)) };
    fn cuMemsetD8Async(to: u64, word: u8, count: usize, _: usize) { fill(to, &[word], count) };
    fn cuMemsetD16Async(to: u64, word: u16, count: usize, _: usize) {
        fill(to, &word.to_le_bytes(), count)
    };
    fn cuMemsetD32Async(to: u64, word: u32, count: usize, _: usize) {
        fill(to, &word.to_le_bytes(), count)
    };
    fn cuMemcpyAsync(to: u64, from: u64, bytes: usize, _: usize) {
        failing_with(INVALID_VALUE, issue(move || {
            let mut memory = memory();
            let mut pointer = |address: u64| match address {
                DEVICE.. => memory.bytes(address, bytes).map(|bytes| bytes.as_mut_ptr()),
                _ => Ok(std::ptr::with_exposed_provenance_mut(address as usize)),
            };
            let ends = pointer(to).and_then(|to| Ok((to, pointer(from)?)));
            // SAFETY: device memory has been checked and is locked, and the host's is the caller's.
            ends.map(|(to, from)| unsafe { to.copy_from(from, bytes) })
        }))
    };

    fn cuStreamBeginCapture_v2(_: usize, _: c_uint) {
        CAPTURED.set(Some(Graph::new()));
        SUCCESS
    };
    fn cuStreamEndCapture(_: usize, graph: Out<'_, Box<Graph>>) {
        CAPTURED.take().map_or(INVALID_VALUE, |captured| give(graph, Box::new(captured)))
    };
    fn cuGraphInstantiateWithFlags(executable: Out<'_, Box<Graph>>, graph: &Graph, _: u64) {
        give(executable, Box::new(graph.clone()))
    };
    fn cuGraphExecUpdate_v2(executable: &mut Graph, graph: &Graph, _: usize) {
        let is_alike = executable.len() == graph.len();
        is_alike.then(|| executable.clone_from(graph)).map_or(UPDATE_FAILURE, |()| SUCCESS)
    };
    fn cuGraphLaunch(executable: &Graph, _: usize) {
        failing_with(ILLEGAL_ADDRESS, executable.iter().try_for_each(|command| command()))
    };
    fn cuGraphDestroy(_: Box<Graph>);
    fn cuGraphExecDestroy(_: Box<Graph>);

    // A library is its one module.
    fn cuLibraryGetModule(module: Out<'_, usize>, library: usize) { give(module, library) };
    fn cuLibraryLoadData(
        module: Out<'_, &'static Module>, text: *const c_char,
        _: usize, _: usize, _: c_uint, _: usize, _: usize, _: c_uint,
    ) {
        // SAFETY: PTX is a C string.
        let text = unsafe { CStr::from_ptr(text) }.to_string_lossy();
        let parsed = parse::module(&text, &mut memory());
        failing_with(INVALID_PTX, parsed.map(|parsed| _ = give(module, Box::leak(parsed.into()))))
    };
    fn cuModuleGetFunction(
        kernel: Out<'_, Box<Kernel>>, module: &'static Module, name: *const c_char,
    ) {
        // SAFETY: the name is a C string.
        let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
        let found = module.functions.iter().find(|function| function.name == name);
        let given = found.map(|function| _ = give(kernel, Box::new(Kernel { module, function })));
        failing_with(INVALID_VALUE, given.context("the module has no such kernel"))
    };
    // The first is the most threads in a block. An interpreter has no registers to count.
    fn cuFuncGetAttribute(value: Out<'_, c_uint>, attribute: c_uint, kernel: &Kernel) {
        give(value, if attribute == 0 { kernel.function.most_threads.unwrap_or(MOST_THREADS) } else { 0 })
    };
    fn cuFuncSetAttribute(_: &Kernel, _: c_uint, _: c_int);
    fn cuOccupancyMaxActiveBlocksPerMultiprocessor(
        blocks: Out<'_, c_int>, _: &Kernel, threads: c_int, _: usize,
    ) {
        give(blocks, 2048 / threads.max(1))
    };
    fn cuLaunchKernel(
        kernel: &Kernel,
        grid_x: c_uint, grid_y: c_uint, grid_z: c_uint,
        block_x: c_uint, block_y: c_uint, block_z: c_uint,
        shared_bytes: c_uint, _: usize, parameters: *const *const u8, _: *const c_void,
    ) {
        let shape = ([grid_x, grid_y, grid_z], [block_x, block_y, block_z], shared_bytes);
        // SAFETY: passed on from the caller.
        unsafe { launch(*kernel, shape, parameters, |launch, memory| launch.run(memory)) }
    };
    fn cuLaunchCooperativeKernel(
        kernel: &Kernel,
        grid_x: c_uint, grid_y: c_uint, grid_z: c_uint,
        block_x: c_uint, block_y: c_uint, block_z: c_uint,
        shared_bytes: c_uint, _: usize, parameters: *const *const u8,
    ) {
        let shape = ([grid_x, grid_y, grid_z], [block_x, block_y, block_z], shared_bytes);
        // SAFETY: passed on from the caller.
        unsafe { launch(*kernel, shape, parameters, |launch, memory| launch.run_together(memory)) }
    };
}

/// # Safety
/// There is a pointer for each of the kernel's parameters, to a value of its size.
unsafe fn launch(
    Kernel { module, function: kernel }: Kernel,
    (grid, block, shared_bytes): ([c_uint; 3], [c_uint; 3], c_uint),
    parameters: *const *const u8,
    run: fn(&Launch<'_>, &mut Memory) -> Result<()>,
) -> Code {
    // SAFETY: passed on from the caller.
    let arguments = kernel.parameters.iter().enumerate().map(|(index, place)| unsafe {
        std::slice::from_raw_parts(*parameters.add(index), place.len()).to_vec()
    });
    let (shared_bytes, arguments) = (shared_bytes as usize, arguments.collect());
    let launch = Launch { module, kernel, grid, block, shared_bytes, arguments };
    let out_of_reach = cards::out_of_reach();
    let on_its_card = move || {
        let mut memory = memory();
        memory.out_of_reach = out_of_reach;
        let result = run(&launch, &mut memory);
        memory.out_of_reach = 0;
        result
    };
    failing_with(ILLEGAL_ADDRESS, issue(on_its_card))
}

/// By the numbers of `cuda.h`.
fn device_attribute(attribute: c_uint) -> c_int {
    match attribute {
        1 => MOST_THREADS as c_int,
        // One multiprocessor, so that few work-items fill it.
        16 => 1,
        39 => 2048,
        // Unified addresses, managed memory, and the host's use of it at any time.
        41 | 83 | 89 => 1,
        // The architecture is sm_90.
        75 => 9,
        // Shared memory for a block.
        97 => 227 << 10,
        _ => 0,
    }
}

fn fill(to: u64, word: &[u8], count: usize) -> Code {
    let word = word.to_vec();
    let fill = move || {
        let mut memory = memory();
        let places = memory.bytes(to, word.len() * count)?.chunks_mut(word.len());
        places.for_each(|place| place.copy_from_slice(&word));
        Ok(())
    };
    failing_with(INVALID_VALUE, issue(fill))
}
