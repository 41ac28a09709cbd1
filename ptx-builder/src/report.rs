//! Words what went wrong on the GPU's side in terms of the user's source.

use std::collections::BTreeMap;

use crate::model::site::{Site, Written};
use crate::model::{Failure, Need, Position, Problem, Refusal};

impl Problem {
    /// The body of a site does not compile for the GPU.
    pub(crate) fn in_body(site: &Site, failure: &Failure, refused: &str) -> Self {
        let message =
            format!("this cannot run on the GPU: {}{refused}\n{HOST_ADVICE}", failure.message);
        Problem { at: failure.at.max(site.written.at), ..Self::at_site(site, message) }
    }

    /// A capture holds `address`, a reference or a pointer.
    pub(crate) fn host_address(site: &Site, capture: usize, address: &str) -> Self {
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
    pub(crate) fn unseen_write<'a>(
        error: &str,
        sites: impl Iterator<Item = &'a Written>,
    ) -> Option<Self> {
        let (place, text) =
            error.split_once(": error[E0596]: cannot borrow data in an index of `")?;
        let [column, line, file] = place.rsplitn(3, ':').collect::<Vec<_>>()[..] else {
            return None;
        };
        let at = Position {
            line: line.parse().ok()?,
            column: column.parse::<usize>().ok()?.saturating_sub(1),
        };
        let site = sites
            .filter(|site| {
                site.file == file
                    && site.at <= at
                    && text.split('<').next().is_some_and(|name| name.ends_with("View"))
            })
            .max_by_key(|site| site.at)?;
        let message = "this changes an element, but nothing in the kernel shows that its buffer is written\n\
                       borrow the element in plain sight, as in `let element = &mut c[i];`, and call the method on that";
        Some(Problem {
            site: Some(site.id.clone()),
            file: file.into(),
            at,
            message: message.into(),
        })
    }

    pub(crate) fn layouts_differ(site: &Site) -> Self {
        let places: Vec<_> =
            site.written.captures.iter().map(|capture| format!("`{}`", capture.place)).collect();
        let message = format!(
            "one of this kernel's captures ({}) has another size or alignment on the GPU than on the host\n\
             give its type the same fields on every target, and no field that only the host can hold",
            places.join(", ")
        );
        Self::at_site(site, message)
    }

    /// An optimised kernel still needs the host.
    pub(crate) fn refused(
        site: &Site,
        refusal: &Refusal,
        stubs: &BTreeMap<String, Failure>,
        refused: &str,
    ) -> Self {
        let failure = if let Need::Stub(symbol) = &refusal.need { stubs.get(symbol) } else { None };
        let (mut message, advice) = match &refusal.need {
            Need::Allocation => (
                "a kernel cannot allocate memory".to_string(),
                "use a fixed-size array, `Local` memory, or a `Buffer` made before the launch",
            ),
            Need::Stub(_) => {
                let why = failure.map_or("it needs the host", |failure| &failure.message);
                (
                    format!("this reaches code that cannot run on the GPU: {why}{refused}"),
                    HOST_ADVICE,
                )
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
            let line = failure
                .filter(|_| index + 1 == chain.len())
                .map_or(frame.at.line, |failure| failure.at.line);
            let action = match chain.get(index + 1) {
                Some(callee) => format!("calls {}", function_name(&callee.function)),
                None => "needs it".into(),
            };
            message += &format!("\n  {caller} {action} at {}:{line}", frame.file);
        }
        let at = chain.first().map_or(site.written.at, |frame| frame.at.max(site.written.at));
        Problem { at, ..Self::at_site(site, format!("{message}\n{advice}")) }
    }
}

const HOST_ADVICE: &str =
    "do this on the host, before or after the launch, and pass the data in a `Buffer`";

fn last_name(path: &str) -> &str {
    path.rsplit("::").next().unwrap_or(path)
}

fn function_name(name: &str) -> String {
    match name.split('<').next().unwrap_or(name) {
        name if name.starts_with("{closure") || name == "__run" => "a closure".into(),
        name => format!("`{name}`"),
    }
}
