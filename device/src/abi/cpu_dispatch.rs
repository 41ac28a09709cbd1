//! Compiles a loop once for each generation of processor, and runs the copy that suits this one.
//!
//! Only code that is inlined into a copy gets its instructions. No result changes, since Rust
//! neither fuses nor reorders the arithmetic of floats.

/// Runs `work` with the instructions that suit most code on this processor. Mark a long one
/// `#[inline(always)]`.
///
/// A build with debug assertions has the one plain copy, so that it takes no longer to compile.
#[inline(always)]
pub(super) fn with_best_instructions<Work: FnOnce() -> Output, Output>(work: Work) -> Output {
    cfg_select! {
        all(target_arch = "x86_64", not(debug_assertions)) => x86::run(x86::Level::best(), work),
        _ => work(),
    }
}

/// As `with_best_instructions`, for work that is all vector arithmetic.
#[inline(always)]
pub fn with_widest_vectors<Work: FnOnce() -> Output, Output>(work: Work) -> Output {
    cfg_select! {
        all(target_arch = "x86_64", not(debug_assertions)) => x86::run(x86::Level::widest(), work),
        _ => work(),
    }
}

/// Returns `function`, an `#[inline(always)]` one, but hides it until LLVM has optimised it.
///
/// LLVM inlines a large closure or helper only if it has one caller. A direct call would be
/// inlined first of all, and so give a caller in each copy to everything that `function` calls.
#[inline(always)]
pub(super) fn inlined_last<Pointer: Copy>(mut function: Pointer) -> Pointer {
    #[inline]
    fn read<Pointer: Copy>(place: &mut Pointer) -> Pointer {
        *place
    }
    // Through a pointer, or rustc itself would inline it.
    (read as fn(&mut Pointer) -> Pointer)(&mut function)
}

#[cfg(all(target_arch = "x86_64", any(test, not(debug_assertions))))]
mod x86 {
    extern crate std;

    use core::arch::x86_64::{__cpuid, CpuidResult};
    use std::sync::LazyLock;

    use super::inlined_last;

    /// A generation that this processor is known to have.
    #[derive(Clone, Copy, Debug, PartialEq)]
    pub(super) struct Level(Generation);

    #[derive(Clone, Copy, Debug, PartialEq)]
    enum Generation {
        Sse2,
        Avx2,
        Avx512,
    }

    #[inline(always)]
    fn call<Work: FnOnce() -> Output, Output>(work: Work) -> Output {
        work()
    }

    macro_rules! generation {
        ($copy:ident, $is_here:ident: $($feature:tt)*) => {
            $(#[target_feature(enable = $feature)])*
            #[inline]
            fn $copy<Work: FnOnce() -> Output, Output>(work: Work) -> Output {
                inlined_last(call as fn(Work) -> Output)(work)
            }

            fn $is_here() -> bool {
                true $(&& std::is_x86_feature_detected!($feature))*
            }
        };
    }

    generation!(with_avx2, has_avx2: "avx2" "fma" "f16c" "bmi1" "bmi2" "lzcnt" "popcnt");
    generation!(with_avx512, has_avx512:
        "avx2" "fma" "f16c" "bmi1" "bmi2" "lzcnt" "popcnt" "avx512f" "avx512bw" "avx512cd" "avx512dq" "avx512vl");

    impl Level {
        /// The oldest comes first.
        pub(super) fn all() -> impl Iterator<Item = Level> {
            let newer = [(Generation::Avx2, has_avx2()), (Generation::Avx512, has_avx512())];
            let newer = newer.into_iter().filter_map(|(it, is_here)| is_here.then_some(it));
            [Generation::Sse2].into_iter().chain(newer).map(Level)
        }

        pub(super) fn widest() -> Level {
            static WIDEST: LazyLock<Level> =
                LazyLock::new(|| Level::all().last().unwrap_or(Level(Generation::Sse2)));
            *WIDEST
        }

        pub(super) fn best() -> Level {
            static BEST: LazyLock<Level> = LazyLock::new(|| Level::widest().suited_to(&vendor()));
            *BEST
        }

        /// Intel's cores slow down the scalar code among 512-bit vectors, such as the calls of `exp`
        /// in a vectorised loop. LLVM and GCC keep to 256 bits there too.
        fn suited_to(self, vendor: &[u8]) -> Level {
            match (self.0, vendor) {
                // The features of this copy include the other's.
                (Generation::Avx512, b"GenuineIntel") => Level(Generation::Avx2),
                _ => self,
            }
        }
    }

    fn vendor() -> std::vec::Vec<u8> {
        let CpuidResult { ebx, edx, ecx, .. } = __cpuid(0);
        [ebx, edx, ecx].map(u32::to_le_bytes).concat()
    }

    #[inline(always)]
    pub(super) fn run<Work: FnOnce() -> Output, Output>(level: Level, work: Work) -> Output {
        match level.0 {
            Generation::Sse2 => inlined_last(call as fn(Work) -> Output)(work),
            // SAFETY: a `Level` is made only after each feature of its copy was detected.
            Generation::Avx2 => unsafe { with_avx2(work) },
            // SAFETY: as above.
            Generation::Avx512 => unsafe { with_avx512(work) },
        }
    }

    #[test]
    fn each_copy_runs_once_and_rounds_a_product_before_its_sum() {
        let near_one = core::hint::black_box(1.0 + f32::EPSILON);
        for level in Level::all() {
            let mut values = [near_one; 100];
            let len = run(level, || {
                values.iter_mut().for_each(|it| *it = *it * *it - (1.0 + 2.0 * f32::EPSILON));
                values.len()
            });
            assert_eq!((len, values), (100, [0.0; 100]), "{level:?}");
        }
        assert_eq!(Level::all().last(), Some(Level::widest()));
        assert!(Level::all().any(|level| level == Level::best()));
    }

    #[test]
    fn only_intel_gives_up_the_widest_vectors() {
        let [sse2, avx2, avx512] =
            [Generation::Sse2, Generation::Avx2, Generation::Avx512].map(Level);
        assert_eq!([sse2, avx512].map(|it| it.suited_to(b"GenuineIntel")), [sse2, avx2]);
        assert_eq!(avx512.suited_to(b"AuthenticAMD"), avx512);
        if let Ok(listing) = std::fs::read_to_string("/proc/cpuinfo") {
            assert!(listing.contains(&*std::string::String::from_utf8_lossy(&vendor())));
        }
    }
}
