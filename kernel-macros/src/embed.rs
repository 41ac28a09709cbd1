//! Puts a crate's compiled kernels, or the errors of their build, into the crate.

use std::ffi::CString;
use std::fmt::Debug;

use proc_macro2::{Literal, TokenStream};
use quote::{format_ident, quote};
use sikl_proof::Step;
use sikl_ptx_builder::{
    Image, OWN_CRATE_FUNCTION, Options, Outcome, Proof, Registration, Target, WATCHED_VARIABLES,
};

pub(crate) fn outcome(outcome: &Outcome, private: &TokenStream) -> TokenStream {
    let Outcome { registration, is_probe, watched_files, errors, last_resort } = outcome;
    let (variables, files) =
        (WATCHED_VARIABLES, watched_files.iter().filter_map(|file| file.to_str()));
    let own_crate = is_probe.then(|| format_ident!("{OWN_CRATE_FUNCTION}")).into_iter();
    // A constant of a generic function is evaluated only once the crate has no other errors.
    let last_resort = last_resort.iter().map(|message| {
        quote! {
            fn fail<T>() {
                const { ::core::assert!(::core::mem::size_of::<T>() > 0, "{}", #message) }
            }
            fail::<()>();
        }
    });
    let registration = match registration {
        Registration::Nothing => None,
        Registration::CpuOnly => Some(quote!(#private::register_cpu_only();)),
        Registration::Kernels(images) => Some(register(images, private)),
    };
    let before_main = registration.map(|registration| {
        quote! {
            extern "C" fn register() {
                #(#last_resort)*
                #registration
            }

            #[used]
            #[unsafe(link_section = ".init_array")]
            static BEFORE_MAIN: extern "C" fn() = register;
        }
    });
    quote! {
        const _: () = {
            #(::core::compile_error!(#errors);)*
            #(const _: ::core::option::Option<&str> = ::core::option_env!(#variables);)*
            #(const _: usize = ::core::include_bytes!(#files).len();)*
            #(fn #own_crate() {})*
            #before_main
        };
    }
}

fn register(images: &[Image], private: &TokenStream) -> TokenStream {
    let names: Vec<_> = (0..images.len()).map(|index| format_ident!("TARGETS_{index}")).collect();
    let targets = images
        .iter()
        .map(|image| image.targets.iter().map(|one| target(one, private)).collect::<TokenStream>());
    let entries = images.iter().zip(&names).map(|(Image { keys, name, lanes, max_group_size, prints, stack_bytes, .. }, targets)| {
        let (name, max_group_size) = (c_string(name), option(max_group_size.as_ref()));
        let keys = keys.iter().map(|[first, second]| quote!([#first, #second]));
        quote!(#private::Image { keys: &[#(#keys),*], name: #name, targets: #targets, lanes: #lanes, max_group_size: #max_group_size, prints: #prints, stack_bytes: #stack_bytes })
    });
    quote! {
        #(static #names: &[#private::Target] = &[#targets];)*
        static IMAGES: &[#private::Image] = &[#(#entries),*];
        // SAFETY: the builder made these images for these keys.
        unsafe { #private::register(IMAGES) }
    }
}

/// What stands in for a kernel's image in a program for the CPU alone.
pub(crate) fn without_code(name: &str, options: &Options, private: &TokenStream) -> TokenStream {
    let (name, max_group_size) =
        (c_string(options.name().unwrap_or(name)), option(options.max_group_size()));
    quote!(&#private::Image { keys: &[], name: #name, targets: &[], lanes: 1, max_group_size: #max_group_size, prints: false, stack_bytes: 0 })
}

fn target(target: &Target, private: &TokenStream) -> TokenStream {
    let Target { architecture, general, narrow, wide, proven } = target;
    let (general, narrow, wide) =
        (c_string(general), c_string(narrow), option(wide.as_deref().map(c_string)));
    let proven = option(proven.as_ref().map(|(ptx, Proof { steps, failures })| {
        let (ptx, steps) = (c_string(ptx), steps.iter().map(step));
        quote!({
            #[allow(unused_imports, clippy::enum_glob_use)]
            use #private::{Operation::*, Relation::*, Step::*};
            #private::Proof { ptx: #ptx, steps: &[#(#steps),*], failures: &[#(#failures),*] }
        })
    }));
    quote!(#private::Target { architecture: #architecture, general: #general, narrow: #narrow, wide: #wide, proven: #proven },)
}

fn step(step: &Step) -> TokenStream {
    let name = |variant: &dyn Debug| format_ident!("{}", format!("{variant:?}"));
    match step {
        Step::Constant(value) => quote!(Constant(#value)),
        Step::Any(bits) => quote!(Any(#bits)),
        Step::Parameter(bits, offset) => quote!(Parameter(#bits, #offset)),
        Step::Register(register) => quote!(Register(#register)),
        Step::Binary(operation, bits, a, b) => {
            let operation = name(operation);
            quote!(Binary(#operation, #bits, #a, #b))
        }
        Step::Unsigned(bits, a) => quote!(Unsigned(#bits, #a)),
        Step::Truncate(bits, a) => quote!(Truncate(#bits, #a)),
        Step::Where(relation, bits, a, b) => {
            let relation = name(relation);
            quote!(Where(#relation, #bits, #a, #b))
        }
        Step::Gate(a, b) => quote!(Gate(#a, #b)),
        Step::Join(a, b) => quote!(Join(#a, #b)),
        Step::Loop(bits, entry, back) => quote!(Loop(#bits, #entry, #back)),
    }
}

/// PTX is a literal and not an `include_bytes!`, since cargo would take a file that is newer than
/// the start of the build for an edit.
fn c_string(text: &str) -> Literal {
    Literal::c_string(&CString::new(text).expect("LLVM writes no zero bytes"))
}

pub(crate) fn option(value: Option<impl quote::ToTokens>) -> TokenStream {
    value.map_or(
        quote!(::core::option::Option::None),
        |value| quote!(::core::option::Option::Some(#value)),
    )
}
