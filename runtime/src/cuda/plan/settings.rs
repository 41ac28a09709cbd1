//! What the environment says about launches.

use std::sync::LazyLock;

pub(super) struct Settings {
    pub(super) proves: bool,
    pub(super) specialises: bool,
    pub(super) tunes: bool,
    pub(super) reports: bool,
    /// The work-items that one size must have served before it is compiled for, if the user chose that.
    pub(super) items_to_specialise: Option<usize>,
}

pub(super) static SETTINGS: LazyLock<Settings> = LazyLock::new(|| {
    let text = |name| std::env::var(name).ok();
    let is_set = |name| text(name).is_some_and(|value| !["", "0"].contains(&&*value));
    Settings {
        proves: !is_set("SIKL_NO_PROOFS"),
        specialises: !is_set("SIKL_NO_SPECIALISE"),
        tunes: !is_set("SIKL_NO_TUNE"),
        reports: is_set("SIKL_REPORT"),
        items_to_specialise: text("SIKL_SPECIALISE_AFTER").and_then(|items| items.parse().ok()),
    }
});

impl Settings {
    /// Whether launches wait for every form, and try each in turn however small they are. Tests do.
    pub(super) fn is_exhaustive(&self) -> bool {
        self.items_to_specialise == Some(0)
    }
}
