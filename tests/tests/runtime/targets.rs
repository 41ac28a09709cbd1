//! Kernels with PTX for several architectures, on a driver that refuses some.

use sikl::ErrorKind::NoKernel;
use sikl::Queue;
use sikl_tests::{each_gpu, gpus, handmade};

use crate::support::{Child, assert_error};

#[test]
fn a_refused_target_gives_way_to_an_older_one_and_is_tried_once() {
    let name = "targets::a_refused_target_gives_way_to_an_older_one_and_is_tried_once";
    let test = Child::of(name, || {
        let q = Queue::new()?;
        // Each new size is planned afresh.
        for items in [1, 2, 3] {
            handmade::launch_future_and_sound_ptx(&q, items)?;
        }
        Ok(q.wait()?)
    });
    let Some(test) = test else { return };
    for gpu in gpus() {
        let log = test.on(gpu).env("SIKL_LOG", "1").stderr();
        let calls = |function| log.matches(function).count();
        // One module is the runtime's own.
        assert_eq!((calls("cuLibraryLoadData("), calls("cuLaunchKernel")), (3, 3), "{log}");
    }
}

#[test]
fn if_every_target_is_refused_the_error_names_each() {
    each_gpu(|q| {
        for _ in 0..2 {
            let parts = ["hopeless", "sm_80: ", "99.9", "sm_75: ", "refuses PTX 7.0"];
            assert_error(handmade::launch_future_and_invalid_ptx(q), NoKernel, &parts);
        }
        Ok(())
    });
}
