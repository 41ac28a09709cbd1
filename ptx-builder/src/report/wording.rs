//! Words what went wrong on the GPU's side in terms of the user's source.

use crate::model::site::{Site, Written};
use crate::model::{Failure, Fault, Need, Problem, Refusal, SourceMap};
use crate::rustc::write_through_index;

impl Problem {
    /// The body of a site does not compile for the GPU.
    pub(super) fn in_body(site: &Site, failure: &Failure, map: &SourceMap, refused: &str) -> Self {
        let (verdict, advice) = verdict(failure.fault);
        let message = format!("this {verdict}: {}{refused}\n{advice}", failure.message);
        let at = failure.place.as_ref().map(|place| map.for_user(place).at).unwrap_or_default();
        Problem { at: at.max(site.written.at), ..Self::at_site(site, message) }
    }

    /// A capture holds `address`, a reference or a pointer.
    pub(super) fn host_address(site: &Site, capture: usize, address: &str) -> Self {
        let Some(capture) = site.written.captures.get(capture) else {
            return Self::at_site(site, address.into());
        };
        let advice = if address.contains("fn(") {
            "call the function by its name in the kernel, choose between functions with an enum, or pass a \
             marked closure: `#[kernel] move |x| ..`"
        } else {
            "keep the value itself in it, or an index into a `Buffer`"
        };
        let message = format!(
            "a kernel cannot capture `{}`: it holds a `{address}`, which points into host memory\n{advice}",
            capture.place
        );
        Problem { at: capture.at, ..Self::at_site(site, message) }
    }

    /// `error` is one line from rustc, as in `src/main.rs:5:27: error[E0596]: ..`.
    pub(super) fn unseen_write<'a>(
        error: &str,
        sites: impl Iterator<Item = &'a Written>,
    ) -> Option<Self> {
        let (file, at, _) = write_through_index(error).filter(|(.., ty)| ty.ends_with("View"))?;
        let site =
            sites.filter(|site| site.file == file && site.at <= at).max_by_key(|site| site.at)?;
        let message = "this changes an element, but nothing in the kernel shows that its buffer is written\n\
                       borrow the element in plain sight, as in `let element = &mut c[i];`, and call the method on that";
        Some(Problem {
            site: Some(site.id.clone()),
            file: file.into(),
            at,
            message: message.into(),
        })
    }

    pub(super) fn layout_differs(site: &Site, capture: usize, how: &str) -> Self {
        let capture = &site.written.captures[capture];
        let message = format!("the GPU would misread `{}`: {how}\n{LAYOUT_ADVICE}", capture.place);
        Problem { at: capture.at, ..Self::at_site(site, message) }
    }

    pub(super) fn sizes_differ(site: &Site) -> Self {
        let places: Vec<_> =
            site.written.captures.iter().map(|capture| format!("`{}`", capture.place)).collect();
        let message = format!(
            "one of this kernel's captures ({}) has another size or alignment on the GPU than on the host\n{LAYOUT_ADVICE}",
            places.join(", ")
        );
        Self::at_site(site, message)
    }

    /// An optimised kernel still needs the host. If it reaches a stub, `failure` is why that is one.
    pub(super) fn refused(
        site: &Site,
        refusal: &Refusal,
        failure: Option<&Failure>,
        map: &SourceMap,
        refused: &str,
    ) -> Self {
        let (mut message, advice) = match &refusal.need {
            Need::Allocation => (
                "a kernel cannot allocate memory".to_string(),
                "use a fixed-size array, `Local` memory, or a `Buffer` made before the launch",
            ),
            Need::Stub(_) => {
                let why = failure.map_or("it needs the host", |failure| &failure.message);
                let (verdict, advice) =
                    verdict(failure.map_or(Fault::NeedsHost, |failure| failure.fault));
                (format!("this reaches code that {verdict}: {why}{refused}"), advice)
            }
            Need::Static(name) => (
                format!(
                    "a kernel cannot use the static `{}`, because it can change and the GPU would have its own copy",
                    last_name(name)
                ),
                "read it before the launch and capture the value, or share a `Buffer` through `cells()`",
            ),
            Need::Foreign(name) => {
                (format!("a kernel cannot call `{name}`, which has no Rust source"), HOST_ADVICE)
            }
            Need::Assembly { architecture, errors } => (
                format!("ptxas refuses this kernel's `asm!` for {architecture}:{errors}"),
                assembly_advice(errors),
            ),
            Need::Clusters(architecture) => (
                format!(
                    "clusters need sm_90 or later, and this kernel is built for {architecture}"
                ),
                "name its targets, as in `#[kernel(arch = \"sm_90\")]`, or those of all kernels in SIKL_CUDA_ARCH",
            ),
            Need::Atomic => (
                "a tile kernel cannot use atomics".to_string(),
                "to combine a tile's elements, use `reduce`, `reduce_rows` or `reduce_columns`",
            ),
            Need::TileMemory => (
                "the local memory of this kernel's tiles cannot be laid out".to_string(),
                "have at most 8 streams and staged tiles open at once, and none in a function that \
                 recurses, is `#[inline(never)]` or is called through a pointer",
            ),
        };

        // The chain starts with the wrapper and the generated entry. The site's body is `__run`.
        let chain: Vec<_> = refusal
            .chain
            .iter()
            .skip_while(|frame| !(frame.is_users && frame.function.starts_with("__run")))
            .collect();
        let shown: Vec<_> = chain.iter().enumerate().filter(|(_, frame)| frame.is_users).collect();
        for (position, &(index, frame)) in shown.iter().enumerate() {
            let caller =
                if position == 0 { "the kernel".into() } else { function_name(&frame.function) };
            let failed = failure
                .and_then(|failure| failure.place.as_ref())
                .filter(|_| index + 1 == chain.len());
            let place = map.for_user(failed.unwrap_or(&frame.place));
            let action = match chain.get(index + 1) {
                Some(callee) => format!("calls {}", function_name(&callee.function)),
                None if matches!(refusal.need, Need::Assembly { .. }) => "has it".into(),
                None => "needs it".into(),
            };
            message += &format!("\n  {caller} {action} at {}:{}", place.file, place.at.line);
        }
        let at = chain
            .first()
            .map_or(site.written.at, |frame| map.for_user(&frame.place).at.max(site.written.at));
        Problem { at, ..Self::at_site(site, format!("{message}\n{advice}")) }
    }
}

const LAYOUT_ADVICE: &str = "give the type the same fields and variants on every target, or pass \
                             the kernel another type with only the data that it needs";
const HOST_ADVICE: &str =
    "do this on the host, before or after the launch, and pass the data in a `Buffer`";

const DIFFERENCE_ADVICE: &str = "something that gives a name its meaning, such as a glob import, a macro or an \
                                 attribute, needs the host: write the item's full path to see why, or put a \
                                 difference that you intend under `cfg(target_arch = \"nvptx64\")`";

const SIZE_ADVICE: &str = "measure the type on the host, and let the kernel capture the result";

fn assembly_advice(errors: &str) -> &'static str {
    if errors.contains(".target") {
        "name the kernel's targets, as in `#[kernel(arch = \"sm_90a\")]`, or those of all kernels in SIKL_CUDA_ARCH"
    } else if errors.contains("PTX ISA") {
        "ask for that version, as in `#[kernel(ptx_version = \"8.3\")]`"
    } else if errors.contains("Duplicate") {
        "a block may be copied, so put one that declares labels or registers between `{{` and `}}`"
    } else {
        "see NVIDIA's PTX manual; if the instruction is newer than this ptxas, set CUDA_HOME to a newer toolkit"
    }
}

/// What is wrong with the code, and what to do.
fn verdict(fault: Fault) -> (&'static str, &'static str) {
    match fault {
        Fault::NeedsHost => ("cannot run on the GPU", HOST_ADVICE),
        Fault::Differs => ("would mean something else on the GPU", DIFFERENCE_ADVICE),
        Fault::Measures => ("would mean something else on the GPU", SIZE_ADVICE),
    }
}

fn last_name(path: &str) -> &str {
    path.rsplit("::").next().unwrap_or(path)
}

fn function_name(name: &str) -> String {
    match name.split('<').next().unwrap_or(name) {
        name if name.starts_with("{closure") || name == "__run" => "a closure".into(),
        name => format!("`{name}`"),
    }
}
