//! Chooses among a kernel's architectures: the newest that the GPU runs and its driver accepts.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use parking_lot::RwLock;
use sikl_proof::Architecture;

use crate::error::error;
use crate::lowering::{Image, Target};
use crate::{Error, ErrorKind, Result};

const VARIABLE: &str = "SIKL_NEWEST_ARCH";

/// The newest architecture that the user allows, if they have named one.
static NEWEST: LazyLock<Result<Option<Architecture>>> = LazyLock::new(|| {
    let text = std::env::var_os(VARIABLE).filter(|text| !text.is_empty());
    text.map(|text| parse(&text.to_string_lossy())).transpose()
});

fn parse(text: &str) -> Result<Architecture> {
    let name = text.trim().trim_start_matches("sm_");
    let digits = name.strip_suffix('a').unwrap_or(name);
    let number = digits.parse().map_err(|_| {
        error!(
            InvalidInput,
            "{VARIABLE} is `{text}`; it takes one architecture, such as sm_80 or sm_90a"
        )
    })?;
    Ok(Architecture { number, is_specific: digits != name })
}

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
        let mut targets = usable(image, card, NEWEST.clone()?)?;
        let mut refused = Vec::new();
        while let Some(target) = targets.pop() {
            let (key, name) = (std::ptr::from_ref(target).addr(), target.architecture);
            let known = self.0.read().get(&key).cloned();
            let is_new = known.is_none();
            let refusal = match known.map_or_else(|| load(target), Err) {
                Err(error) if error.kind() == ErrorKind::NoKernel => error,
                result => return result,
            };
            // The last resort is never ruled out, since its other variants may still load.
            if let Some(older) = targets.last()
                && is_new
                && self.0.write().insert(key, refusal.clone()).is_none()
            {
                tracing::warn!("trying {} in place of {name}: {refusal}", older.architecture);
            }
            refused.push((name, refusal));
        }
        Err(all_refused(&refused))
    }
}

/// The targets that `card` runs, up to `newest`. There is at least one, and the best is last.
fn usable(image: &Image, card: u32, newest: Option<Architecture>) -> Result<Vec<&'static Target>> {
    let mut targets: Vec<_> =
        image.targets.iter().filter(|target| target.architecture.runs_on(card)).collect();
    let Some(oldest) = targets.first().map(|target| target.architecture) else {
        let describe = |target: &Target| match target.architecture {
            name if name.is_specific => format!("{name}, which only sm_{} runs", name.number),
            name => format!("{name} and later"),
        };
        let up_to_a_plain_one =
            image.targets.split_inclusive(|target| !target.architecture.is_specific).next();
        let built: Vec<_> = up_to_a_plain_one.into_iter().flatten().map(describe).collect();
        return Err(error!(
            NoKernel,
            "the kernel was compiled for {}, and this GPU is sm_{card}: \
             build with SIKL_CUDA_ARCH=sm_{card}, unless the kernel has an `arch` of its own",
            built.join(", and for ")
        ));
    };
    if let Some(newest) = newest {
        if oldest > newest {
            return Err(error!(
                NoKernel,
                "{VARIABLE} is {newest}, and the kernel's oldest code for this GPU is for {oldest}"
            ));
        }
        targets.retain(|target| target.architecture <= newest);
    }
    Ok(targets)
}

fn all_refused(refused: &[(Architecture, Error)]) -> Error {
    if let [(_, only)] = refused {
        return only.clone();
    }
    let line =
        |(name, why): &(Architecture, Error)| format!("\n{name}: {}", why.to_string().trim_end());
    let lines: String = refused.iter().map(line).collect();
    error!(
        NoKernel,
        "the driver refuses the kernel for each architecture that the GPU runs:{lines}"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    const fn target(number: u32) -> Target {
        Target { architecture: Architecture::plain(number), modules: &[] }
    }

    const SM_90A: Target = Target { architecture: Architecture::SM_90A, modules: &[] };

    static IMAGE: Image = Image {
        keys: &[],
        name: c"k",
        targets: &[target(75), target(80), target(90), target(100)],
        lanes: 1,
        max_group_size: None,
        cluster: None,
        prints: false,
        stack_bytes: 0,
        tile_memory: sikl_proof::TileMemory::NONE,
    };

    /// The choice on an `sm_90` whose driver accepts up to `newest`, and what it was asked to load.
    fn choose(refusals: &Refusals, newest: u32) -> (Result<u32>, Vec<u32>) {
        let mut asked = Vec::new();
        let chosen = refusals.with_best_target(&IMAGE, 90, |target| {
            let number = target.architecture.number;
            asked.push(number);
            if number <= newest { Ok(number) } else { Err(error!(NoKernel, "too new")) }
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

    fn best(targets: &'static [Target], card: u32, newest: Option<&str>) -> Result<String> {
        let newest = newest.map(parse).transpose()?;
        let mut usable = usable(&Image { targets, ..IMAGE }, card, newest)?;
        Ok(usable.pop().unwrap().architecture.to_string())
    }

    static WITH_SPECIFIC: [Target; 3] = [target(80), target(90), SM_90A];

    #[test]
    fn a_specific_target_is_for_its_own_card_alone() {
        for (card, expected) in [(89, "sm_80"), (90, "sm_90a"), (100, "sm_90")] {
            assert_eq!(best(&WITH_SPECIFIC, card, None).unwrap(), expected);
        }
        let text = best(&WITH_SPECIFIC[2..], 100, None).unwrap_err().to_string();
        assert!(text.contains("sm_90a, which only sm_90 runs, and this GPU is sm_100"), "{text}");
    }

    #[test]
    fn the_user_can_rule_out_newer_targets() {
        for newest in ["sm_80", "sm_90", "sm_90a"] {
            assert_eq!(best(&WITH_SPECIFIC, 90, Some(newest)).unwrap(), newest);
        }
        for newest in ["sm_75", "ampere"] {
            let text = best(&WITH_SPECIFIC, 90, Some(newest)).unwrap_err().to_string();
            assert!(text.contains(VARIABLE) && text.contains(newest), "{text}");
        }
    }

    #[test]
    fn a_card_older_than_every_target_is_told_what_to_build() {
        let error = Refusals::default().with_best_target(&IMAGE, 70, |_| Ok(())).unwrap_err();
        assert!(error.to_string().contains("SIKL_CUDA_ARCH=sm_70"), "{error}");
    }
}
