//! SwiGLU as a custom operation for candle. One closure serves tensors on the CPU and on the GPU,
//! and neither is copied.
//!
//! `cargo run --release` uses the CPU. With `--features cuda` it also uses the first GPU.

use anyhow::ensure;
use candle_core::{CpuStorage, CustomOp2, Device, Error, Layout, Result, Shape, Tensor, bail};
use sikl::prelude::*;

/// The operation's queue is on the device of its tensors, and on a GPU shares candle's stream.
struct SwiGlu(Queue);

impl SwiGlu {
    fn on(device: &Device) -> Result<SwiGlu> {
        let queue = match device {
            Device::Cpu => Queue::on(sikl::Device::cpu()),
            #[cfg(feature = "cuda")]
            Device::Cuda(gpu) => Queue::on_cudarc_stream(gpu.cuda_stream()),
            _ => bail!("Sikl cannot run on {device:?}"),
        };
        queue.map(SwiGlu).map_err(Error::wrap)
    }

    #[kernel]
    fn launch(
        &self,
        gate: &Buffer<f32>,
        up: &Buffer<f32>,
        out: &mut Buffer<f32>,
    ) -> sikl::Result<Event> {
        self.0.parallel_for(out.len(), |i| out[i] = gate[i] / (1.0 + (-gate[i]).exp()) * up[i])
    }
}

/// Where each tensor's elements are in its storage.
fn ranges(gate: &Layout, up: &Layout) -> Result<[std::ops::Range<usize>; 2]> {
    match (gate.contiguous_offsets(), up.contiguous_offsets()) {
        (Some(first), Some(second)) if gate.shape() == up.shape() => {
            Ok([first.0..first.1, second.0..second.1])
        }
        _ => bail!("SwiGLU needs contiguous tensors of one shape, not {gate:?} and {up:?}"),
    }
}

impl CustomOp2 for SwiGlu {
    fn name(&self) -> &'static str {
        "swiglu"
    }

    fn cpu_fwd(
        &self,
        gate: &CpuStorage,
        at_gate: &Layout,
        up: &CpuStorage,
        at_up: &Layout,
    ) -> Result<(CpuStorage, Shape)> {
        let [in_gate, in_up] = ranges(at_gate, at_up)?;
        let (gate, up) = (&gate.as_slice::<f32>()?[in_gate], &up.as_slice::<f32>()?[in_up]);
        let mut out = vec![0.0; gate.len()];
        sikl::scope(|scope| {
            self.launch(&scope.buffer(gate), &scope.buffer(up), &mut scope.buffer_mut(&mut out))
        })
        .map_err(Error::wrap)?;
        Ok((CpuStorage::F32(out), at_gate.shape().clone()))
    }

    #[cfg(feature = "cuda")]
    fn cuda_fwd(
        &self,
        gate: &candle_core::CudaStorage,
        at_gate: &Layout,
        up: &candle_core::CudaStorage,
        at_up: &Layout,
    ) -> Result<(candle_core::CudaStorage, Shape)> {
        let ([in_gate, in_up], q, gpu) = (ranges(at_gate, at_up)?, &self.0, gate.device.clone());
        let (gate, up) =
            (gate.as_cuda_slice::<f32>()?.slice(in_gate), up.as_cuda_slice::<f32>()?.slice(in_up));
        let mut out = gpu.alloc_zeros::<f32>(gate.len())?;
        // Nothing waits: candle's next operation follows the kernel on the stream.
        sikl::stream_scope(|scope| {
            let (gate, up) = (scope.cudarc_buffer(q, &gate)?, scope.cudarc_buffer(q, &up)?);
            self.launch(&gate, &up, &mut scope.cudarc_buffer_mut(q, &mut out)?)
        })
        .map_err(Error::wrap)?;
        Ok((candle_core::CudaStorage::wrap_cuda_slice(out, gpu), at_gate.shape().clone()))
    }
}

fn main() -> anyhow::Result<()> {
    let gpu = cfg!(feature = "cuda").then(|| Device::new_cuda(0)).transpose()?;
    for device in [Device::Cpu].into_iter().chain(gpu) {
        let swiglu = SwiGlu::on(&device)?;
        let both = Tensor::randn(0f32, 1.0, (2, 512, 1024), &device)?;
        let (gate, up) = (both.get(0)?, both.get(1)?);
        let found = gate.apply_op2_no_bwd(&up, &swiglu)?;
        let difference = (found - (gate.silu()? * up)?)?.abs()?.max_all()?.to_scalar::<f32>()?;
        // This reports a panic that no later call would have.
        swiglu.0.wait()?;
        println!("{}: {difference:e} from candle's own result", swiglu.0.device().name());
        ensure!(difference < 1e-5, "the results differ");
    }
    Ok(())
}
