//! Chooses among a kernel's architectures: the newest that the GPU runs and its driver accepts.

use std::collections::BTreeMap;

use parking_lot::RwLock;

use crate::error::error;
use crate::lowering::{Image, Target};
use crate::{Error, ErrorKind, Result};

/// Why one GPU's driver refused each target, by the target's address.
#[derive(Default)]
pub(super) struct Refusals(RwLock<BTreeMap<usize, Error>>);

impl Refusals {
    /// What `load` makes of the best target for a GPU of architecture `card`. An error of the kind
    /// [`ErrorKind::NoKernel`] is a refusal, and rules out all of that target's variants.
    pub(super) fn with_best_target<T>(
        &self,
        image: &Image,
        card: u32,
        mut load: impl FnMut(&'static Target) -> Result<T>,
    ) -> Result<T> {
        let mut target = image.target(card).ok_or_else(|| {
            let oldest = image.targets[0].architecture;
            error!(
                NoKernel,
                "the kernel was compiled for sm_{oldest} and later, and this GPU is sm_{card}: \
                 build with SIKL_CUDA_ARCH=sm_{card}"
            )
        })?;
        let mut refused = Vec::new();
        loop {
            let (key, architecture) = (std::ptr::from_ref(target).addr(), target.architecture);
            let known = self.0.read().get(&key).cloned();
            let is_new = known.is_none();
            let refusal = match known.map_or_else(|| load(target), Err) {
                Err(error) if error.kind() == ErrorKind::NoKernel => error,
                result => return result,
            };
            refused.push((architecture, refusal.clone()));
            // The last resort is never ruled out, since its other variants may still load.
            let Some(older) = image.target(architecture.saturating_sub(1)) else {
                return Err(all_refused(&refused));
            };
            if is_new && self.0.write().insert(key, refusal.clone()).is_none() {
                let older = older.architecture;
                tracing::warn!("trying sm_{older} in place of sm_{architecture}: {refusal}");
            }
            target = older;
        }
    }
}

fn all_refused(refused: &[(u32, Error)]) -> Error {
    if let [(_, only)] = refused {
        return only.clone();
    }
    let line = |(architecture, why): &(u32, Error)| {
        format!("\nsm_{architecture}: {}", why.to_string().trim_end())
    };
    let lines: String = refused.iter().map(line).collect();
    error!(
        NoKernel,
        "the driver refuses the kernel for each architecture that the GPU runs:{lines}"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    const fn target(architecture: u32) -> Target {
        Target { architecture, modules: &[] }
    }

    static IMAGE: Image = Image {
        keys: &[],
        name: c"k",
        targets: &[target(75), target(80), target(90), target(100)],
        lanes: 1,
        max_group_size: None,
        prints: false,
        stack_bytes: 0,
    };

    /// The choice on an `sm_90` whose driver accepts up to `newest`, and what it was asked to load.
    fn choose(refusals: &Refusals, newest: u32) -> (Result<u32>, Vec<u32>) {
        let mut asked = Vec::new();
        let chosen = refusals.with_best_target(&IMAGE, 90, |&Target { architecture, .. }| {
            asked.push(architecture);
            if architecture <= newest { Ok(architecture) } else { Err(error!(NoKernel, "too new")) }
        });
        (chosen, asked)
    }

    #[test]
    fn a_refused_target_gives_way_and_is_not_tried_again() {
        let refusals = Refusals::default();
        for expected in [&[90, 80][..], &[80]] {
            let (chosen, asked) = choose(&refusals, 80);
            assert_eq!((chosen.unwrap(), &*asked), (80, expected));
        }
    }

    #[test]
    fn the_error_lists_each_refusal_every_time() {
        let refusals = Refusals::default();
        for expected in [&[90, 80, 75][..], &[75]] {
            let (chosen, asked) = choose(&refusals, 0);
            let text = chosen.unwrap_err().to_string();
            assert!(text.ends_with("\nsm_90: too new\nsm_80: too new\nsm_75: too new"), "{text}");
            assert_eq!(asked, expected);
        }
    }

    #[test]
    fn another_failure_is_no_refusal() {
        let refusals = Refusals::default();
        let failed = refusals.with_best_target::<()>(&IMAGE, 90, |_| Err(error!(OutOfMemory, "")));
        assert_eq!(failed.unwrap_err().kind(), ErrorKind::OutOfMemory);
        assert_eq!(choose(&refusals, 90).1, [90]);
    }

    #[test]
    fn a_card_older_than_every_target_is_told_what_to_build() {
        let error = Refusals::default().with_best_target(&IMAGE, 70, |_| Ok(())).unwrap_err();
        assert!(error.to_string().contains("SIKL_CUDA_ARCH=sm_70"), "{error}");
    }
}
