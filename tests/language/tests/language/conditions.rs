//! Captures under `cfg`. `test` stands for a feature that is on, and `not(test)` for one that is off.

use sikl::DeviceKind;
use sikl::prelude::*;
use sikl_tests::each_device;

use crate::zeros;

/// The same kernels, with their condition holding and not.
macro_rules! suite {
    ($module:ident, $on:meta) => {
        mod $module {
            use super::*;

            const ON: bool = cfg!($on);

            fn either(on: u32, off: u32) -> [u32; 1] {
                [if ON { on } else { off }]
            }

            #[derive(Clone, Copy)]
            struct Terms {
                base: u32,
                #[cfg($on)]
                extra: u32,
            }

            const TERMS: Terms = Terms {
                base: 1,
                #[cfg($on)]
                extra: 20,
            };

            #[test]
            #[kernel]
            fn uses_in_every_position() {
                each_device(|q| {
                    #[cfg($on)]
                    let (a, b, c, extra, e, f, g) = (1, 2, 4, 8, 16, 32, 64);
                    let (terms, mut out) = (TERMS, zeros::<u32>(1));
                    q.parallel_for(1, |i| {
                        #[cfg($on)]
                        let _copy = a;
                        #[cfg($on)]
                        assert_eq!(g, 64, "{g}");
                        #[cfg($on)]
                        {
                            out[i] += b + terms.extra;
                        }
                        out[i] += match i[0] {
                            #[cfg($on)]
                            0 if terms.extra > 0 => c,
                            _ => 0,
                        };
                        let made = Terms {
                            base: 0,
                            #[cfg($on)]
                            extra,
                        };
                        out[i] += made.base;
                        let list = [
                            terms.base,
                            #[cfg($on)]
                            e,
                            #[cfg($on)]
                            terms.extra,
                        ];
                        out[i] += list.iter().sum::<u32>();
                        #[cfg_attr(test, cfg($on))]
                        if terms.extra > 0 {
                            out[i] += f + made.extra;
                        }
                    })?;
                    assert_eq!(out.to_vec()?, either(103, 1));
                    Ok(())
                });
            }

            #[test]
            #[kernel]
            fn declarations_that_replace_each_other() {
                #[cfg(not($on))]
                fn helper() -> u32 {
                    1000
                }

                each_device(|q| {
                    #[cfg($on)]
                    let (step, helper) = (
                        (1u8, 0),
                        #[kernel]
                        || 2000,
                    );
                    #[cfg(not($on))]
                    let step = (2u16,);
                    let base = 10;
                    #[cfg($on)]
                    let base = base * 2;
                    let Terms {
                        #[cfg($on)]
                        extra,
                        ..
                    } = TERMS;
                    let mut out = zeros::<u32>(1);
                    q.parallel_for(1, |i| {
                        out[i] = u32::from(step.0) + base + helper();
                        #[cfg($on)]
                        {
                            out[i] += extra;
                        }
                    })?;
                    assert_eq!(out.to_vec()?, either(2041, 1012));
                    Ok(())
                });
            }

            #[test]
            #[kernel]
            #[allow(unused_variables, unused_mut)]
            fn lets_that_hide_a_capture() {
                each_device(|q| {
                    let (scale, total, mut out) = (2, vec![0], zeros::<u32>(1));
                    let mut owner = (10, String::new(), zeros::<u32>(1));
                    q.parallel_for(1, |i| {
                        #[cfg($on)]
                        let (scale, owner) = (scale + 1, (100,));
                        #[cfg($on)]
                        let mut total = 0;
                        #[cfg(not($on))]
                        let mut total = 1;
                        total += scale * owner.0;
                        out[i] = total;
                        #[cfg(not($on))]
                        {
                            owner.2[i] = 5;
                        }
                    })?;
                    assert_eq!(out.to_vec()?, either(300, 21));
                    assert_eq!(owner.2.to_vec()?, either(0, 5));
                    Ok(())
                });
            }

            #[cfg_attr($on, derive(Clone, Copy))]
            struct Model {
                base: u32,
                #[cfg($on)]
                extra: u32,
            }

            #[kernel]
            impl Model {
                fn run(
                    &self,
                    q: &Queue,
                    #[cfg($on)] log: &mut Buffer<u32>,
                    #[cfg(not($on))] log: &Buffer<u32>,
                    #[cfg($on)] bonus: u32,
                    out: &mut Buffer<u32>,
                ) -> sikl::Result<Event> {
                    q.parallel_for(1, |i| {
                        #[cfg($on)]
                        {
                            let whole: Model = *self;
                            log[i] += self.extra + whole.base + bonus;
                        }
                        out[i] = log[i] + self.base;
                    })
                }
            }

            #[test]
            fn fields_parameters_and_writes() {
                each_device(|q| {
                    let model = Model {
                        base: 1,
                        #[cfg($on)]
                        extra: 20,
                    };
                    let (log, mut out) = (&mut Buffer::from(vec![300]), zeros(1));
                    model.run(
                        q,
                        log,
                        #[cfg($on)]
                        4000,
                        &mut out,
                    )?;
                    assert_eq!(out.to_vec()?, either(4322, 301));
                    Ok(())
                });
            }

            #[test]
            #[kernel]
            fn launches_and_marked_closures() {
                each_device(|q| {
                    let (terms, mut out) = (TERMS, zeros::<u32>(1));
                    #[cfg($on)]
                    q.parallel_for(1, |i| out[i] += terms.extra)?;
                    let add = #[kernel]
                    move |#[cfg($on)] y: u32, x: u32, #[cfg(not($on))] _: u32| {
                        #[cfg($on)]
                        let x = x + y + terms.extra;
                        x + terms.base
                    };
                    let (chosen,) = (
                        #[cfg($on)]
                        #[kernel]
                        move || terms.extra,
                        #[cfg(not($on))]
                        #[kernel]
                        move || terms.base,
                    );
                    q.parallel_for(1, |#[cfg($on)] i, #[cfg(not($on))] j| {
                        #[cfg(not($on))]
                        let i = j;
                        out[i] += add(
                            #[cfg($on)]
                            300,
                            4000,
                            #[cfg(not($on))]
                            0,
                        ) + chosen();
                    })?;
                    assert_eq!(out.to_vec()?, either(4361, 4002));
                    Ok(())
                });
            }
        }
    };
}

suite!(on, test);
suite!(off, not(test));

#[test]
#[kernel]
fn captures_that_one_device_uses() {
    each_device(|q| {
        let (on_gpu, on_cpu, pair) = (1u32, 2u32, (10u32, 20u32));
        #[cfg(not(target_arch = "nvptx64"))]
        let of_host = (300,);
        let (mut out, mut gpu_only) = (zeros::<u32>(1), zeros::<u32>(1));
        q.parallel_for(1, |i| {
            #[cfg(target_arch = "nvptx64")]
            let (own, pair) = (on_gpu, (pair.1,));
            #[cfg(not(target_arch = "nvptx64"))]
            let own = on_cpu;
            out[i] = own + pair.0 + of_host.0;
            #[cfg(all(test, target_os = "cuda"))]
            {
                gpu_only[i] = 7;
            }
            #[cfg(all(not(test), target_arch = "nvptx64"))]
            {
                out[i] += pair.missing;
            }
        })?;
        let expected = if q.device().kind() == DeviceKind::Gpu { [321, 7] } else { [312, 0] };
        assert_eq!([out.to_vec()?[0], gpu_only.to_vec()?[0]], expected);
        Ok(())
    });
}

#[test]
#[kernel]
fn only_the_chosen_arm_of_cfg_select_captures_and_writes() {
    each_device(|q| {
        let (terms, unwritten, mut out) = ((1, 20), Buffer::from(vec![0, 300]), zeros::<u32>(1));
        q.parallel_for(1, |i| {
            std::cfg_select! {
                not(test) => { unwritten[i] = absent; }
                _ => { out[i] = terms.0 + unwritten[1]; }
            }
            out[i] += std::cfg_select! { not(test) => 0, _ => terms.1 };
        })?;
        assert_eq!(out.to_vec()?, [321]);
        Ok(())
    });
}

#[test]
#[kernel]
fn a_variable_from_an_arm_of_cfg_select_hides_the_hosts() {
    each_device(|q| {
        let (terms, others, mut out) = ((1, 20), (300, 4000), zeros::<u32>(1));
        q.parallel_for(1, |i| {
            std::cfg_select! {
                test => { let terms = others; }
                _ => {}
            }
            out[i] = terms.1;
        })?;
        assert_eq!(out.to_vec()?[0] + terms.0, 4001);
        Ok(())
    });
}
