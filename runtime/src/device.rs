//! Finding devices and asking what they can do.

use std::ffi::OsString;
use std::fmt;
use std::sync::{LazyLock, Once};

use crate::cuda::{self, Card, Gpu};
use crate::error::error;
use crate::lowering::is_cpu_only;
use crate::{Result, cpu};

/// Something that runs kernels: a GPU, or all the cores of the CPU.
#[derive(Clone, Copy)]
pub struct Device(&'static Description);

/// What sort of hardware a [`Device`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DeviceKind {
    /// The host's processor.
    Cpu,
    /// An NVIDIA GPU.
    Gpu,
}

/// An optional ability of a [`Device`]. The names are those of SYCL's aspects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Aspect {
    /// Unified memory can be allocated on the device.
    UsmDeviceAllocations,
    /// Kernels can reach pinned host memory.
    UsmHostAllocations,
    /// The host and a kernel can both use atomics on pinned host memory.
    UsmAtomicHostAllocations,
    /// The device has memory that migrates to and from the host.
    UsmSharedAllocations,
    /// The host can use migrating memory while a kernel runs.
    UsmAtomicSharedAllocations,
    /// Kernels can reach memory from the system's allocator.
    UsmSystemAllocations,
}

/// What a back end says of one of its devices.
pub(crate) struct Description {
    pub(crate) name: String,
    pub(crate) compute_units: usize,
    pub(crate) memory_bytes: usize,
    pub(crate) max_group_size: usize,
    pub(crate) max_local_bytes: usize,
    pub(crate) aspects: Vec<Aspect>,
    pub(crate) card: Option<Card>,
}

static CPU: LazyLock<Description> = LazyLock::new(cpu::describe);
static CHECKER: LazyLock<Description> = LazyLock::new(cpu::describe_checker);
static GPUS: LazyLock<Result<Vec<Description>>> = LazyLock::new(cuda::discover);

const CPU_ONLY: &str = "this program was built with SIKL_CPU_ONLY, so it has no code for a GPU; \
                        build it again without that variable";
const VARIABLE: &str = "SIKL_DEVICE";

impl Device {
    /// The CPU device, which every machine has.
    pub fn cpu() -> Device {
        Device(&CPU)
    }

    /// The checking device: the CPU on one thread, watching every access to a cell and every group
    /// call. A race, a misused group call or a read of a cell that nothing wrote fails the launch
    /// with [`ErrorKind::Hazard`](crate::ErrorKind::Hazard). [`Device::all`] leaves it out.
    pub fn checker() -> Device {
        Device(&CHECKER)
    }

    /// The GPU that CUDA numbers `index`.
    pub fn gpu(index: usize) -> Result<Device> {
        if is_cpu_only() {
            return Err(error!(NoDevice, "GPU cuda:{index} was asked for, but {CPU_ONLY}"));
        }
        let mut gpus = Device::gpus()?;
        let count = gpus.len();
        gpus.nth(index).ok_or_else(|| {
            error!(NoDevice, "GPU cuda:{index} was asked for, but this machine has {count} GPUs")
        })
    }

    /// Every device: the GPUs in CUDA's order, then the CPU. A driver that is installed but fails
    /// is an error.
    pub fn all() -> Result<Vec<Device>> {
        Ok(Device::gpus()?.chain([Device::cpu()]).collect())
    }

    /// The device that `SIKL_DEVICE` names (`cpu`, `check`, `cuda` or `cuda:N`). Where it is not
    /// set, the first GPU, or the CPU if there is none.
    pub fn preferred() -> Result<Device> {
        match Device::asked_for() {
            None => Ok(Device::gpus()?.next().unwrap_or_else(Device::cpu)),
            Some(name) => Device::named(&name.to_string_lossy())
                .map_err(|error| error.context(format_args!("{VARIABLE}={}", name.display()))),
        }
    }

    /// The device with the highest score. `None` rejects a device, and the first of equals wins.
    ///
    /// ```
    /// use sikl::{Aspect, Device};
    ///
    /// let largest = Device::select(|device| {
    ///     device.has(Aspect::UsmSharedAllocations).then(|| device.memory_bytes())
    /// })?;
    /// # Ok::<(), sikl::Error>(())
    /// ```
    pub fn select<S: Ord>(mut score: impl FnMut(Device) -> Option<S>) -> Result<Device> {
        let devices = Device::all()?;
        let scored = devices.iter().rev().filter_map(|&device| Some((score(device)?, device)));
        let best = scored.max_by(|a, b| a.0.cmp(&b.0)).map(|(_, device)| device);
        best.ok_or_else(|| error!(NoDevice, "the selector rejected every device: {devices:?}"))
    }

    /// The maker's name for the hardware.
    pub fn name(&self) -> &'static str {
        &self.0.name
    }

    /// Whether this is a CPU or a GPU.
    pub fn kind(&self) -> DeviceKind {
        if self.0.card.is_some() { DeviceKind::Gpu } else { DeviceKind::Cpu }
    }

    /// Whether the device has an optional ability.
    pub fn has(&self, aspect: Aspect) -> bool {
        self.0.aspects.contains(&aspect)
    }

    /// The number of multiprocessors, or of CPU threads.
    pub fn compute_units(&self) -> usize {
        self.0.compute_units
    }

    /// A GPU's generation, such as `(8, 0)` for an A100. The CPU has none.
    pub fn compute_capability(&self) -> Option<(u32, u32)> {
        self.0.card.as_ref().map(|card| (card.architecture / 10, card.architecture % 10))
    }

    /// The size of the device's memory.
    pub fn memory_bytes(&self) -> usize {
        self.0.memory_bytes
    }

    /// How much of the device's memory no process is using now.
    pub fn free_memory_bytes(&self) -> Result<usize> {
        self.open()?.map_or_else(|| Ok(cpu::free_memory()), Gpu::free_memory)
    }

    /// The most work-items that a work-group may have. On a GPU, a kernel that needs very many
    /// registers allows fewer.
    pub fn max_group_size(&self) -> usize {
        self.0.max_group_size
    }

    /// The most local memory that a work-group may have.
    pub fn max_local_bytes(&self) -> usize {
        self.0.max_local_bytes
    }

    pub(crate) fn is_checker(&self) -> bool {
        LazyLock::get(&CHECKER).is_some_and(|checker| std::ptr::eq(self.0, checker))
    }

    /// CUDA's number for a GPU.
    #[cfg(feature = "python")]
    pub(crate) fn gpu_index(&self) -> Option<usize> {
        self.0.card.as_ref().map(|card| card.index)
    }

    /// The GPU's context, or `None` for the CPU.
    pub(crate) fn open(&self) -> Result<Option<&'static Gpu>> {
        self.0.card.as_ref().map(|card| card.open(*self)).transpose()
    }

    /// What `SIKL_DEVICE` says.
    pub(crate) fn asked_for() -> Option<OsString> {
        std::env::var_os(VARIABLE).filter(|name| !name.is_empty())
    }

    pub(crate) fn gpus() -> Result<impl ExactSizeIterator<Item = Device>> {
        if is_cpu_only() {
            static NOTE: Once = Once::new();
            NOTE.call_once(|| {
                if GPUS.as_ref().is_ok_and(|gpus| !gpus.is_empty()) {
                    eprintln!("sikl: this machine's GPU is not used: {CPU_ONLY}");
                }
            });
        }
        let gpus = if is_cpu_only() { &[] } else { &GPUS.as_ref().map_err(Clone::clone)?[..] };
        Ok(gpus.iter().map(Device))
    }

    fn named(name: &str) -> Result<Device> {
        match (name, name.strip_prefix("cuda:").map(str::parse)) {
            ("cpu", _) => Ok(Device::cpu()),
            ("cuda", _) => Device::gpu(0),
            (_, Some(Ok(index))) => Device::gpu(index),
            ("check", _) => Ok(Device::checker()),
            _ => Err(error!(NoDevice, "no such device: use `cpu`, `check`, `cuda` or `cuda:N`")),
        }
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Device) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Device {}

/// The name by which `SIKL_DEVICE` selects the device: `cpu`, `check` or `cuda:N`.
impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0.card {
            Some(card) => f.pad(&format!("cuda:{}", card.index)),
            None if self.is_checker() => f.pad("check"),
            None => f.pad("cpu"),
        }
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} ({})", self.name())
    }
}
