//! Sikl's `#[kernel]` attribute and its derives. Programs use them through the `sikl` crate.

mod copying;
mod derive;
mod embed;
mod expand;
mod inlining;
mod pod;
#[cfg(feature = "python")]
mod python;
mod tokens;
mod unrolling;

use proc_macro::TokenStream;
use quote::{ToTokens, quote};
use sikl_ptx_builder::{Options, Session, lower_item, parenthesise_fragments};
use syn::{Item, Stmt};

/// Compiles the kernels that a function launches for the GPU, and embeds them in the program.
///
/// It goes on a function, or on an `impl`, a trait or an inline module to cover every function in
/// it. Inside such a function, it also marks a closure that is passed to a kernel as a value.
///
/// | Option | Meaning |
/// |---|---|
/// | `name = "step"` | What profilers show. The default is the function's name and generic arguments |
/// | `float = "contract"` | The default, as in nvcc: `a * b + c` may round once |
/// | `float = "strict"` | Arithmetic and square root give the CPU's bits |
/// | `float = "fast"` | Also reassociates, and approximates `f32` division, roots and functions |
/// | `max_group_size = 256` | No launch has larger work-groups, so each item may use more registers |
/// | `min_resident_groups = 2` | Limits registers so that this many such groups fit a multiprocessor |
/// | `arch = "sm_90a"` | The kernel's own targets, in place of `SIKL_CUDA_ARCH`, for `asm!` that needs them |
/// | `ptx_version = "8.3"` | The oldest version of PTX that its `asm!` needs |
/// | `cluster = 2` | So many work-groups along the last dimension form a cluster, from `sm_90` on |
#[proc_macro_attribute]
pub fn kernel(options: TokenStream, item: TokenStream) -> TokenStream {
    let mut item = match syn::parse2(parenthesise_fragments(item.clone().into())) {
        Ok(parsed @ (Item::Fn(_) | Item::Impl(_) | Item::Mod(_) | Item::Trait(_))) => parsed,
        Ok(other) => {
            let misplaced = "`#[kernel]` goes on a function that launches kernels, or on an impl, trait or module of such functions";
            let error =
                syn::Error::new(proc_macro2::Span::call_site(), misplaced).into_compile_error();
            return quote!(#error #other).into();
        }
        // rustc words syntax errors better.
        Err(_) => return item,
    };
    let (options, mut extra) = match Options::parse(options.into()) {
        Ok(options) => (options, quote!()),
        Err(error) => (Options::default(), error.into_compile_error()),
    };

    let mut session = Session::get();
    let sikl = quote::format_ident!("{}", session.sikl_name());
    let private = quote!(::#sikl::__private);
    // The crate's kernels go with the first item that will stay in it.
    if (session.has_tests() || !is_test(&item))
        && let Some(outcome) = session.build()
    {
        extra.extend(embed::outcome(&outcome, &private));
    }
    lower_item(&mut item, &mut |found| {
        expand::site(found, session.next_site(), &options, &private)
    });

    match item {
        // Beside a method there is no room for other items.
        Item::Fn(mut function) if !extra.is_empty() => {
            function
                .block
                .stmts
                .insert(0, Stmt::Item(Item::Verbatim(quote!(const _: () = { #extra };))));
            function.into_token_stream().into()
        }
        item => quote!(#item #extra).into(),
    }
}

/// Lets kernels capture a struct of buffers whole, and call methods on it.
///
/// Beside `Mesh`, it defines `MeshView<'item>`, whose fields are what a kernel sees of each. Write
/// the methods on that. A field's spelling decides what it becomes, so an alias will not do:
///
/// | Field | In the view |
/// |---|---|
/// | `Buffer`, `SubBuffer` or `Strided`, also behind `&`, `Box`, `Rc` or `Arc` | `View` |
/// | `&mut Buffer`, `SubBufferMut` or `StridedMut` | `ViewMut` |
/// | `#[capture(write)]` on a `Buffer` | `ViewMut`, which a kernel writes if it has the struct as a `&mut` |
/// | A `Vec` or a slice of buffers | `ListView` or `ListViewMut` |
/// | `Cells`, `Lines` and the like, or an array of any of these | What a kernel sees of that |
/// | `#[capture(nested)]` on a struct that also derives this | Its view, which is read-only behind `&`, `Rc` or `Arc` |
/// | `#[capture(skip)]` | Nothing |
/// | Any other | A copy |
#[proc_macro_derive(Capture, attributes(capture))]
pub fn derive_capture(input: TokenStream) -> TokenStream {
    let sikl = quote::format_ident!("{}", Session::get().sikl_name());
    let made = syn::parse(input).and_then(|input| derive::capture(&input, &quote!(::#sikl)));
    made.unwrap_or_else(syn::Error::into_compile_error).into()
}

fn is_test(item: &Item) -> bool {
    let Item::Fn(function) = item else { return false };
    let mut names = function.attrs.iter().filter_map(|attribute| attribute.path().segments.last());
    names.any(|name| name.ident == "bench" || name.ident.to_string().contains("test"))
}

/// Implements bytemuck's `Pod` and `Zeroable`, which a struct needs to be in cells or local memory.
///
/// The struct must be `Copy` and `#[repr(C)]` or `#[repr(transparent)]`, with `Pod` fields and no
/// padding. A generic one must have fields of one type, or be packed or transparent.
#[proc_macro_derive(Pod)]
pub fn derive_pod(item: TokenStream) -> TokenStream {
    let sikl = quote::format_ident!("{}", Session::get().sikl_name());
    let derived = syn::parse(item).and_then(|input| pod::derive(input, &sikl));
    derived.unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Makes a function over a queue, buffers and scalars a function of a Python module.
///
/// The function is also a [`#[kernel]`](macro@kernel), and Rust can call it as before. Its
/// documentation is its docstring.
///
/// | Option | Meaning |
/// |---|---|
/// | `T = [f32, f64]` | The values of a generic parameter, one list for each. The arrays choose among them |
/// | `name = "step"` | Its name in Python |
#[cfg(feature = "python")]
#[proc_macro_attribute]
pub fn python_function(options: TokenStream, item: TokenStream) -> TokenStream {
    let sikl = quote::format_ident!("{}", Session::get().sikl_name());
    let item = proc_macro2::TokenStream::from(item);
    python::function(options.into(), &item, &sikl)
        .unwrap_or_else(|error| {
            let error = error.into_compile_error();
            quote!(#error #[::#sikl::kernel] #item)
        })
        .into()
}

/// How the builder gets a process of its own with LLVM in it.
#[doc(hidden)]
#[proc_macro]
pub fn __link(_: TokenStream) -> TokenStream {
    match sikl_ptx_builder::serve_link_request() {
        Ok(()) => TokenStream::new(),
        Err(error) => {
            syn::Error::new(proc_macro2::Span::call_site(), error).into_compile_error().into()
        }
    }
}
