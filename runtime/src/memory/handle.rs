use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::Storage;
use crate::schedule;

/// A way for new commands to reach a storage. Commands keep the storage itself, so when the last
/// handle goes, those that it has are all that it will ever have.
pub(crate) struct Handle(Arc<Storage>);

impl Handle {
    #[inline]
    pub(super) fn new(mut storage: Storage) -> Handle {
        *storage.handles.get_mut() = 1;
        Handle(Arc::new(storage))
    }
}

impl Clone for Handle {
    fn clone(&self) -> Handle {
        self.handles.fetch_add(1, Ordering::Relaxed);
        Handle(self.0.clone())
    }
}

impl Deref for Handle {
    type Target = Arc<Storage>;

    #[inline]
    fn deref(&self) -> &Arc<Storage> {
        &self.0
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        if self.handles.fetch_sub(1, Ordering::AcqRel) == 1
            && !self.is_lent
            && Arc::strong_count(&self.0) > 1
        {
            schedule::note_orphan(self);
        }
    }
}
