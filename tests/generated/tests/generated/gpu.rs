//! The GPU under test, and which variant each of its launches takes.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::Once;

use sikl::{Device, Queue};
use tracing::field::Field;
use tracing::{Event, Metadata, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

/// The words that the name of a form may have.
pub(crate) const VARIANTS: [&str; 7] =
    ["general", "narrow", "wide", "proven", "batched", "aligned", "specialised"];
/// The row of a [`Tally`] that counts every variant.
pub(crate) const ALL: &str = "all";
/// Enough for several groups, and for batches to be the stand-in's first choice.
pub(crate) const MANY_ITEMS: usize = 4096;
/// A launch that is made this often has been specialised, and has then tried its other forms.
pub(crate) const LAUNCHES_FOR_EACH_FORM: usize = 12;

/// Has launches wait for each form and try it, however small they are.
#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn try_every_form() {
        // SAFETY: there is no other thread yet.
        unsafe { std::env::set_var("SIKL_SPECIALISE_AFTER", "0") };
    }
    try_every_form
};

/// By variant, the number of launches, and of those that panicked.
pub(crate) type Tally = BTreeMap<String, [usize; 2]>;

pub(crate) struct Gpu {
    queue: Queue,
    pub(crate) tally: Tally,
}

impl Gpu {
    pub(crate) fn new(device: Device) -> sikl::Result<Self> {
        static LISTENING: Once = Once::new();
        LISTENING.call_once(|| {
            let subscriber = tracing_subscriber::registry().with(Listener);
            tracing::subscriber::set_global_default(subscriber).expect("it is the only one");
        });
        Ok(Gpu { queue: Queue::on(device)?, tally: Tally::new() })
    }

    /// The fewest work-items that get the wide variant.
    pub(crate) fn items_to_fill(&self, lanes: usize) -> usize {
        self.queue.device().compute_units() * 1024 * lanes
    }

    /// Counts the last launch that `run` makes, and names its variant.
    pub(crate) fn launch<T>(
        &mut self,
        run: impl FnOnce(&Queue) -> sikl::Result<T>,
    ) -> (String, sikl::Result<T>) {
        let result = run(&self.queue);
        let variant = LATEST.take();
        for row in VARIANTS.into_iter().filter(|word| variant.contains(word)).chain([ALL]) {
            let [launches, panics] = self.tally.entry(row.into()).or_default();
            *launches += 1;
            *panics += usize::from(result.is_err());
        }
        (variant, result)
    }
}

thread_local! {
    /// A launch is planned on the thread that submits it.
    static LATEST: RefCell<String> = RefCell::default();
}

struct Listener;

impl<S: Subscriber> Layer<S> for Listener {
    fn enabled(&self, metadata: &Metadata<'_>, _: Context<'_, S>) -> bool {
        metadata.target() == "sikl::variant"
    }

    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        event.record(&mut |field: &Field, value: &dyn Debug| {
            if field.name() == "variant" {
                LATEST.set(format!("{value:?}"));
            }
        });
    }
}
