//! What the self-check finds.

use serde::{Deserialize, Serialize};

/// An assumption that does not hold.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Broken {
    /// What the builder assumes, as a sentence.
    pub(super) assumption: String,
    pub(super) detail: String,
    /// Whether only the wording of Sikl's errors suffers.
    pub(super) is_cosmetic: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Verdict(pub(super) Vec<Broken>);

impl Verdict {
    /// Notes a failure of `test`, or gives its value.
    pub(super) fn check<T>(
        &mut self,
        assumption: &str,
        test: impl FnOnce() -> anyhow::Result<T>,
    ) -> Option<T> {
        let broken = |error: anyhow::Error| {
            let detail = format!("{error:#}").lines().take(20).collect::<Vec<_>>().join("\n");
            Broken { assumption: assumption.into(), detail, is_cosmetic: false }
        };
        test().map_err(|error| self.0.push(broken(error))).ok()
    }

    /// As `check`, for an assumption that no kernel depends on.
    pub(super) fn check_wording(
        &mut self,
        assumption: &str,
        test: impl FnOnce() -> anyhow::Result<()>,
    ) {
        if self.check(assumption, test).is_none() {
            self.0.last_mut().into_iter().for_each(|broken| broken.is_cosmetic = true);
        }
    }

    pub(super) fn passes(&self) -> bool {
        self.0.iter().all(|broken| broken.is_cosmetic)
    }
}

impl std::fmt::Display for Verdict {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        for Broken { assumption, detail, .. } in &self.0 {
            writeln!(
                f,
                "- Sikl assumes that {assumption}, but:\n    {}",
                detail.replace('\n', "\n    ")
            )?;
        }
        Ok(())
    }
}

impl std::error::Error for Verdict {}
