//! Kernel launches: the checks that all devices share, and the hand-over to a back end.

use std::any::type_name;
use std::hint::black_box;
use std::marker::PhantomData;

use sikl_device::__private::{
    Arg, Kind, LOCAL_ALIGN, Looped, NdKind, RangeKind, SWEEP_THREADS, SameBody, Suits, Survey,
};
use smallvec::SmallVec;

use super::groups::{Scratch, check_clusters};
use super::{lists, packing};
use crate::error::{error, require};
use crate::lowering::{__sikl_instance, Image, Lowered, Site, find_image};
use crate::range::{Groups, Shape, Shaped};
use crate::schedule::Work;
use crate::{Error, Event, Id, LaunchRange, NdItem, Queue, Result, cpu, cuda};

/// Nothing implements this: `#[kernel]` replaces the calls that need it.
#[diagnostic::on_unimplemented(
    message = "this kernel is not inside a `#[kernel]` function",
    label = "this closure cannot be compiled for the device",
    note = "put `#[kernel]` on the function that holds this launch",
    note = "write the closure in the call itself, and not inside another macro"
)]
pub trait InsideKernelFunction {}

impl Queue {
    /// Runs `kernel` once for each work-item of `range`.
    ///
    /// The call must stand in a function marked [`#[kernel]`](crate::kernel), with the closure
    /// written in place. The closure takes an [`Id`], or an [`NdItem`] if `range` is an
    /// [`NdRange`](crate::NdRange), or a [`TileId`](crate::TileId) if it is a [`TileRange`](crate::TileRange). It borrows the buffers that it names, shared if it only reads
    /// them and mutably if it writes them, and copies everything else. The borrows end when the
    /// call returns, which is at once.
    ///
    /// A range or a work-group that the device does not allow is an error here. A panic in the
    /// kernel is an error from the next wait or read that depends on it.
    pub fn parallel_for<R, F>(&self, range: R, kernel: F) -> Result<Event>
    where
        R: LaunchRange,
        F: FnMut(<R::Kind as Kind>::Item<'_>) + InsideKernelFunction,
    {
        let _ = (range, kernel);
        unreachable!("nothing implements `InsideKernelFunction`")
    }

    /// Runs `kernel` once, as one work-item. The rules are those of [`Queue::parallel_for`]. With
    /// no id of its own, the kernel writes through [`cells`](crate::Buffer::cells).
    pub fn single_task<F: FnMut() + InsideKernelFunction>(&self, kernel: F) -> Result<Event> {
        let _ = kernel;
        unreachable!("nothing implements `InsideKernelFunction`")
    }

    #[doc(hidden)]
    #[inline]
    pub fn __parallel_for<R: LaunchRange, G, A, F>(
        &self,
        range: R,
        lowered: Lowered<'_, G, A>,
        body: F,
    ) -> Result<Event>
    where
        A: Arg + Suits<R::Kind>,
        F: Fn(A::Bound<'_>, <R::Kind as Kind>::Item<'_>) + Copy + Send + Sync + 'static,
    {
        let image = find_image::<G, A, R::Kind, F>(lowered.site);
        let image = image.ok_or_else(|| not_compiled(lowered.site, type_name::<F>()))?;
        R::Kind::launch(self, range.into_shape(), image, lowered, body)
    }

    /// The same for a kernel that also comes as `looped`, which awaits its group calls.
    #[doc(hidden)]
    #[inline]
    pub fn __looped_parallel_for<R: LaunchRange, G, A, F, L, Body>(
        &self,
        range: R,
        lowered: Lowered<'_, G, A>,
        body: F,
        looped: L,
        same: SameBody,
    ) -> Result<Event>
    where
        A: Arg + Suits<R::Kind>,
        F: Fn(A::Bound<'_>, <R::Kind as Kind>::Item<'_>) + Copy + Send + Sync + 'static,
        L: Fn(A::Bound<'static>, <R::Kind as Kind>::Item<'static>, Looped<'static>) -> Body,
        L: Copy + Send + Sync + 'static,
        Body: Future<Output = ()>,
    {
        let image = find_image::<G, A, R::Kind, F>(lowered.site);
        let image = image.ok_or_else(|| not_compiled(lowered.site, type_name::<F>()))?;
        R::Kind::launch_looped(self, range.into_shape(), image, lowered, body, (looped, same))
    }

    #[doc(hidden)]
    #[inline]
    pub fn __single_task<G, A, F>(&self, lowered: Lowered<'_, G, A>, body: F) -> Result<Event>
    where
        A: Arg + Suits<RangeKind<1>>,
        F: Fn(A::Bound<'_>, Id<'_, 1>) + Copy + Send + Sync + 'static,
    {
        self.__parallel_for(1, lowered, body)
    }

    /// What the builder's probe compiles in place of [`Queue::__parallel_for`]. It shows the same
    /// types and reaches the same body, without the code of a launch. It never runs.
    #[doc(hidden)]
    pub fn __probe_parallel_for<R: LaunchRange, G, A, F>(
        &self,
        _: R,
        _: (Lowered<'_, (), A>, PhantomData<G>),
        body: F,
    ) -> Result<Event>
    where
        A: Arg + Suits<R::Kind>,
        F: Fn(A::Bound<'_>, <R::Kind as Kind>::Item<'_>) + Copy + Send + Sync + 'static,
    {
        __sikl_instance::<G, A, R::Kind, F>();
        if let Some((captures, item)) = black_box(None) {
            body(captures, item);
        }
        unreachable!("the probe is never linked")
    }

    /// As [`Queue::__probe_parallel_for`].
    #[doc(hidden)]
    pub fn __probe_single_task<G, A, F>(
        &self,
        lowered: (Lowered<'_, (), A>, PhantomData<G>),
        body: F,
    ) -> Result<Event>
    where
        A: Arg + Suits<RangeKind<1>>,
        F: Fn(A::Bound<'_>, Id<'_, 1>) + Copy + Send + Sync + 'static,
    {
        self.__probe_parallel_for(1, lowered, body)
    }

    /// `on_cpu` makes the CPU's launch from the buffers' addresses and a group's local bytes.
    pub(super) fn launch<G, A: Arg, const D: usize>(
        &self,
        shape: Shape<D>,
        image: &'static Image,
        lowered: &Lowered<'_, G, A>,
        on_cpu: &dyn Fn(&[u64], usize) -> cpu::Launch,
    ) -> Result<Event> {
        let Lowered { args, uses, .. } = lowered;
        // A reduction over nothing still has a result.
        if shape.space.is_empty() && !A::REDUCES {
            // SAFETY: the work reaches nothing.
            return unsafe { self.submit(&uses.all, &mut |_| Ok(Work::Nothing("empty launch"))) };
        }
        let most_items = self.device().max_group_size();
        let most_items = image.max_group_size.map_or(most_items, |most| most.min(most_items));
        shape.check(most_items)?;
        if let Some(cluster) = image.cluster {
            check_clusters(&shape, cluster, A::WAITS_FOR_GRID)?;
        }
        require!(
            !A::REDUCES || matches!(shape.groups, Groups::Work(_)) || most_items >= SWEEP_THREADS,
            "a kernel with a reducer needs a `max_group_size` of {SWEEP_THREADS}, not {most_items}"
        );
        let mut survey = Survey::of(args, shape.space);
        self.check_local_memory(survey.local_bytes, survey.local_align)?;
        let scratch = match shape.groups {
            Groups::Work(local) if const { A::REDUCES || A::WAITS_FOR_GRID } => {
                self.provide_for_groups::<A, D>((shape.space, local), image, &mut survey)?
            }
            Groups::Tiles(group) => {
                survey.local_bytes = group.local_bytes;
                Scratch::default()
            }
            _ => Scratch::default(),
        };
        let replaced = scratch.replace_in(&uses.all);
        let (lists, tiled, uses) =
            (&uses.lists, &uses.tiled, replaced.as_deref().unwrap_or(&uses.all));

        if uses.iter().any(packing::is_needed) {
            cuda::note_packing(lowered.site);
        }
        let copied = match self.shared.gpu {
            Some(gpu) if const { A::SCATTERS } => {
                cuda::WithCopies::plan(gpu, *args, shape.space.len(), self.is_recording())
            }
            _ => None,
        };
        let all_uses = copied.as_ref().map(|copied| copied.uses(uses));
        let uses = all_uses.as_deref().unwrap_or(uses);
        let args = copied.as_ref().map_or(args, |copied| &copied.args);

        loop {
            let mut unready = None;
            // SAFETY: the captures recorded one use for each pointer, with the access that they give.
            let submitted = unsafe {
                self.submit(uses, &mut |addresses| {
                    let Some(gpu) = self.shared.gpu else {
                        let mut pointers: SmallVec<[u64; 6]> =
                            addresses.iter().map(|address| address.value).collect();
                        let tables = lists::on_host(lists, &mut pointers);
                        return Ok(Work::CpuKernel(
                            on_cpu(&pointers, survey.local_bytes).keeping(tables),
                        ));
                    };
                    let (mut arguments, mut extras) = (cuda::Arguments::new(addresses), None);
                    let pointers = &mut arguments.pointers;
                    if copied.is_some()
                        || !lists.is_empty()
                        || const { A::POINTERS.count_tiled() > 0 }
                    {
                        let tiled = cuda::describe_tiles(gpu, tiled, pointers)?;
                        let merges = copied.as_ref().map(|it| it.redirect(pointers)).transpose()?;
                        let kept = lists::on_gpu(gpu, lists, pointers)?;
                        extras = Some(Box::new(cuda::Extras { kept, merges, tiled }));
                    }
                    let request = cuda::Request::new::<A, D>(gpu, image, shape, &survey, pointers);
                    let launch = cuda::Launch::plan(
                        gpu,
                        image,
                        &request,
                        args,
                        (arguments, extras),
                        self.is_recording(),
                    )?;
                    launch.map(Work::GpuKernel).ok_or_else(|| {
                        unready = Some((gpu, request));
                        error!(NoKernel, "the kernel is not loaded")
                    })
                })
            };
            // A submission that fails changes nothing, and lets go of its buffers' locks.
            let Some((gpu, request)) = unready else { return submitted };
            cuda::prepare(gpu, image, &request, cuda::Captures::of(args), self.is_recording())?;
        }
    }

    #[inline]
    pub(super) fn cpu_kernel<G, A>(
        &self,
        image: &'static Image,
        lowered: &Lowered<'_, G, A>,
    ) -> cpu::Kernel {
        let checks = self.device().is_checker().then(|| {
            // What is discarded now says nothing about a replay.
            let uses = if self.is_recording() { &[] } else { &lowered.uses.all[..] };
            cpu::Checks::of(uses)
        });
        cpu::Kernel { image, site: lowered.site, checks }
    }

    #[inline]
    pub(super) fn check_local_memory(&self, bytes: usize, align: usize) -> Result<()> {
        let most = self.device().max_local_bytes();
        require!(
            bytes <= most,
            "the kernel needs {bytes} bytes of local memory, but the most allowed is {most}"
        );
        require!(
            align <= LOCAL_ALIGN,
            "the kernel's local memory needs an alignment of {align}, but the most allowed is \
             {LOCAL_ALIGN}"
        );
        Ok(())
    }
}

#[cold]
fn not_compiled(site: &Site, closure: &str) -> Error {
    error!(
        NoKernel,
        "the kernel at {}:{} ({closure}) was not compiled for these types: a crate that \
         instantiates another crate's generic kernel needs `#[kernel]` on one of its items. Add \
         this line to the main.rs or lib.rs of the crate that chooses the types:\n\
         \n    #[sikl::kernel] mod sikl_kernels {{}}\n",
        site.file,
        site.line
    )
}

/// Launches over plain ranges, work-groups and tiles, which differ in how the CPU runs them.
pub trait LaunchKind: Shaped {
    #[doc(hidden)]
    fn launch<G, A: Arg + Suits<Self>>(
        queue: &Queue,
        shape: Self::Shape,
        image: &'static Image,
        lowered: Lowered<'_, G, A>,
        body: impl Fn(A::Bound<'_>, Self::Item<'_>) + Copy + Send + Sync + 'static,
    ) -> Result<Event>
    where
        Self: Sized;

    /// Only work-groups have a use for the second form of the body.
    #[doc(hidden)]
    fn launch_looped<G, A: Arg + Suits<Self>, Body: Future<Output = ()>>(
        queue: &Queue,
        shape: Self::Shape,
        image: &'static Image,
        lowered: Lowered<'_, G, A>,
        body: impl Fn(A::Bound<'_>, Self::Item<'_>) + Copy + Send + Sync + 'static,
        _: (impl cpu::SecondForm<A, Self::Item<'static>, Body>, SameBody),
    ) -> Result<Event>
    where
        Self: Sized,
    {
        Self::launch(queue, shape, image, lowered, body)
    }
}

impl<const D: usize> LaunchKind for RangeKind<D> {
    #[inline]
    fn launch<G, A: Arg + Suits<Self>>(
        queue: &Queue,
        shape: Shape<D>,
        image: &'static Image,
        lowered: Lowered<'_, G, A>,
        body: impl Fn(A::Bound<'_>, Id<'_, D>) + Copy + Send + Sync + 'static,
    ) -> Result<Event> {
        let (kernel, args) = (queue.cpu_kernel(image, &lowered), &lowered.args);
        queue.launch(shape, image, &lowered, &|pointers, _| {
            cpu::Launch::range(kernel, shape.space, *args, pointers, body)
        })
    }
}

impl<const D: usize> LaunchKind for NdKind<D> {
    #[inline]
    fn launch<G, A: Arg + Suits<Self>>(
        queue: &Queue,
        shape: Shape<D>,
        image: &'static Image,
        lowered: Lowered<'_, G, A>,
        body: impl Fn(A::Bound<'_>, NdItem<'_, D>) + Copy + Send + Sync + 'static,
    ) -> Result<Event> {
        let (kernel, args) = (queue.cpu_kernel(image, &lowered), &lowered.args);
        let local = shape.groups.extents().unwrap_or([1; D]);
        queue.launch(shape, image, &lowered, &|pointers, local_bytes| {
            cpu::Launch::groups(kernel, (shape.space, local, local_bytes), *args, pointers, body)
        })
    }

    #[inline]
    fn launch_looped<G, A: Arg + Suits<Self>, Body: Future<Output = ()>>(
        queue: &Queue,
        shape: Shape<D>,
        image: &'static Image,
        lowered: Lowered<'_, G, A>,
        body: impl Fn(A::Bound<'_>, NdItem<'_, D>) + Copy + Send + Sync + 'static,
        looped: (impl cpu::SecondForm<A, NdItem<'static, D>, Body>, SameBody),
    ) -> Result<Event> {
        let (kernel, args) = (queue.cpu_kernel(image, &lowered), &lowered.args);
        let local = shape.groups.extents().unwrap_or([1; D]);
        queue.launch(shape, image, &lowered, &|pointers, local_bytes| {
            let sizes = (shape.space, local, local_bytes);
            cpu::Launch::looped_groups(kernel, sizes, *args, pointers, body, looped)
        })
    }
}
