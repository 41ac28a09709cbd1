//! Gives each thread of a launch its own table for each scatter.

use std::rc::Rc;

use sikl_device::__private::{Arg, Table};

use super::panics::{self, Caught};

/// One thread's copy of a launch's captures, and the tables that it leads to.
pub(super) struct WithTables<A> {
    args: A,
    /// Moving a `Box` would end the captures' right to what is in it.
    tables: Vec<Rc<Table>>,
}

impl<A: Arg> WithTables<A> {
    /// The checker gets no tables, since it must see each access in its own work-item.
    #[inline]
    pub(super) fn new(mut args: A, is_checked: bool) -> Self {
        let mut tables = Vec::<Rc<Table>>::new();
        if const { A::SCATTERS } && !is_checked {
            // SAFETY: the table is new, and stays on this thread beside the captures.
            args.visit_scatters(0, &mut |_, scatter| unsafe {
                scatter.lend_table(tables.push_mut(Rc::default()));
            });
        }
        WithTables { args, tables }
    }

    /// # Safety
    /// The captures are not copied, and serve one run of their launch on this thread.
    #[inline]
    pub(super) unsafe fn args(&self) -> &A {
        &self.args
    }

    /// Combines what the tables hold into the buffers. Only an operator can panic in that.
    ///
    /// # Safety
    /// The launch's memory is still valid.
    #[inline]
    pub(super) unsafe fn write_back(mut self) -> Result<(), Caught> {
        if self.tables.is_empty() {
            return Ok(());
        }
        // SAFETY: passed on from the caller.
        panics::catch(|| self.args.visit_scatters(0, &mut |_, it| unsafe { it.write_back() }))
    }
}
