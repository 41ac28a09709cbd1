//! Puts a crate's compiled kernels, or the errors of their build, into the crate.

use std::ffi::CString;

use proc_macro2::{Literal, TokenStream};
use quote::{format_ident, quote};
use sikl_ptx_builder::{
    Image, Module, OWN_CRATE_FUNCTION, Options, Outcome, Registration, Target, WATCHED_VARIABLES,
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
    let entries = images.iter().zip(&names).map(|(Image { keys, name, lanes, max_group_size, cluster, prints, stack_bytes, tile_memory, .. }, targets)| {
        let (name, max_group_size) = (c_string(name), option(max_group_size.as_ref()));
        let cluster = option(cluster.as_ref());
        let (held_bytes, stage_bytes, staged) = (tile_memory.held_bytes, tile_memory.stage_bytes, tile_memory.staged);
        let tile_memory = quote!(#private::TileMemory { held_bytes: #held_bytes, stage_bytes: #stage_bytes, staged: #staged });
        let keys = keys.iter().map(|[first, second]| quote!([#first, #second]));
        quote!(#private::Image { keys: &[#(#keys),*], name: #name, targets: #targets, lanes: #lanes, max_group_size: #max_group_size, cluster: #cluster, prints: #prints, stack_bytes: #stack_bytes, tile_memory: #tile_memory })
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
    let cluster = option(options.cluster());
    quote!(&#private::Image { keys: &[], name: #name, targets: &[], lanes: 1, max_group_size: #max_group_size, cluster: #cluster, prints: false, stack_bytes: 0, tile_memory: #private::TileMemory::NONE })
}

fn target(Target { architecture, modules }: &Target, private: &TokenStream) -> TokenStream {
    let modules = modules.iter().map(|Module { ptx, form, machine_code }| {
        // One literal costs rustc far less than a token for each step of a proof.
        let (ptx, form) =
            (c_string(ptx), serde_json::to_string(form).expect("a form is plain data"));
        let machine_code = machine_code.iter().map(|(card, code)| {
            let code = Literal::byte_string(code);
            quote!((#card, #code))
        });
        quote!(#private::Module { ptx: #ptx, form: #form, machine_code: &[#(#machine_code),*] })
    });
    let (number, is_specific) = (architecture.number, architecture.is_specific);
    let architecture =
        quote!(#private::Architecture { number: #number, is_specific: #is_specific });
    quote!(#private::Target { architecture: #architecture, modules: &[#(#modules),*] },)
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
