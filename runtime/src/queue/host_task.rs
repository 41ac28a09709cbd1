//! Host code as a command.

use std::panic::Location;

use super::buffer_list::{BufferList, Slices};
use crate::memory::Address;
use crate::schedule::{HostTask, Uses, Work};
use crate::{Event, Queue, Result};

impl Queue {
    /// Runs `task` on another thread, in its turn among the commands.
    ///
    /// `buffers` is `()`, a `&Buffer`, a `&mut Buffer` or a tuple of those, and the task gets each
    /// as a slice. A panic in it is an error, as in a kernel.
    ///
    /// ```
    /// use sikl::prelude::*;
    ///
    /// let q = Queue::new()?;
    /// let (values, mut sum) = (Buffer::from(vec![1, 2, 3]), Buffer::from(vec![0]));
    /// q.host_task((&values, &mut sum), |(values, sum)| sum[0] = values.iter().sum())?;
    /// assert_eq!(sum.to_vec()?, [6]);
    /// # Ok::<(), sikl::Error>(())
    /// ```
    #[track_caller]
    pub fn host_task<'borrow, B: BufferList<'borrow>>(
        &self,
        buffers: B,
        task: impl FnOnce(<B::Slices as Slices>::Lent<'_>) + Send + 'static,
    ) -> Result<Event> {
        self.check_not_recording("a host task")?;
        let mut uses = Uses::default();
        let slices = buffers.lend(&mut uses);
        let (place, mut unsent) = (Location::caller(), Some(with_addresses(slices, task)));
        // SAFETY: the task gets one slice for each use, of its length and with its access.
        unsafe {
            self.submit(&uses.all, &mut |addresses| {
                let (run, addresses) = (unsent.take(), addresses.to_vec());
                let run = run.map(|run| Box::new(move || run(&addresses)) as _);
                Ok(Work::HostTask(HostTask { place, run }))
            })
        }
    }
}

type ErasedTask = Box<dyn FnOnce(&[Address]) + Send>;

/// The result may be called only with the addresses of the uses that made `slices`, in their turn.
fn with_addresses<S: Slices>(
    slices: S,
    task: impl FnOnce(S::Lent<'_>) + Send + 'static,
) -> ErasedTask {
    Box::new(move |addresses| {
        let mut pointers = addresses.iter().map(|address| address.as_ptr());
        // SAFETY: see above. The task cannot keep the slices, since it takes any lifetime.
        task(unsafe { slices.bind(&mut pointers) });
    })
}
