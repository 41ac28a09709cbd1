//! The NVIDIA driver. The runtime takes a missing one for a machine with no GPU; this says why.

use std::env;
use std::path::Path;

use sikl::__private::diagnosis::{self, Found, Start};

use crate::finding::Finding;

const SUBJECT: &str = "driver";
const OLDEST_VERSION: (i32, i32) = (12, 0);
const INSTALL: &str =
    "if this machine has an NVIDIA GPU, install its driver; start a container with `--gpus all`";

pub(crate) fn examine() -> Finding {
    match diagnosis::find() {
        Found::Nothing(cause) => Finding::note(
            SUBJECT,
            format!("none was found, so kernels run on the CPU\n{cause}\n{INSTALL}"),
        ),
        Found::Stub(file) => Finding::note(
            SUBJECT,
            format!(
                "only the toolkit's stub was found, so kernels run on the CPU\nit is {}\n{INSTALL}",
                file.display()
            ),
        ),
        Found::Driver { start, behind } => judge(start, behind.as_deref()),
    }
}

fn judge(start: &Start, stub: Option<&Path>) -> Finding {
    let version = diagnosis::version();
    let name = match version {
        Some((major, minor)) => format!("the driver for CUDA {major}.{minor}"),
        None => "a driver of unknown version".into(),
    };
    let aside = stub.map_or(String::new(), |stub| {
        let stub = stub.display();
        format!("\nSikl passes over the toolkit's stub {stub}, but other libraries may load it")
    });
    let failed = |error, advice| {
        let text = format!("{name} does not start: {error}\n{advice}");
        Finding::problem(SUBJECT, format!("{text}\nuntil then, set SIKL_DEVICE=cpu{aside}"))
    };
    match start {
        Start::Ready if version < Some(OLDEST_VERSION) => {
            let advice = "install one for CUDA 12 or later: release 525 or a newer one";
            Finding::problem(SUBJECT, format!("{name} is too old\n{advice}{aside}"))
        }
        Start::Ready => Finding::ok(SUBJECT, format!("{name}{aside}")),
        Start::NoGpu => {
            let advice = match env::var_os("CUDA_VISIBLE_DEVICES") {
                Some(list) => {
                    format!("CUDA_VISIBLE_DEVICES is `{}`; unset it to see all", list.display())
                }
                None => "on a cluster, ask the scheduler for one, as with `srun --gpus=1`".into(),
            };
            Finding::note(
                SUBJECT,
                format!("{name} sees no GPU, so kernels run on the CPU\n{advice}{aside}"),
            )
        }
        Start::Mismatched(error) => failed(
            error,
            "its library and its kernel module differ; after an upgrade, restart the machine",
        ),
        Start::Failed(error) => failed(
            error,
            "see what `nvidia-smi` says, and restart the machine or install the driver again",
        ),
    }
}
