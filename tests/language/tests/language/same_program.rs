//! Names and types that would mean something else on the GPU, were its source cut carelessly.

use std::io::ErrorKind;
use std::os::fd::RawFd;

use sikl::prelude::*;
use sikl_tests::each_device;

use crate::{assert_as_on_host, zeros};

/// Without `log` it has the same size and alignment, and `steps` elsewhere.
#[derive(Clone, Copy)]
struct Run {
    log: RawFd,
    steps: u32,
    dt: f64,
}

impl Run {
    fn end(&self) -> f64 {
        f64::from(self.steps) * self.dt
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Sample {
    value: f32,
    error: Option<ErrorKind>,
    weight: u8,
}

/// The tag hides in the spare values of a field that only the host has.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Reading {
    Missing,
    Failed(ErrorKind),
    Taken { when: std::time::Instant, value: u16 },
}

#[test]
#[kernel]
fn host_only_fields_keep_their_places() {
    each_device(|q| {
        let run = Run { log: 2, steps: 100, dt: 0.5 };
        let sample = Sample { value: 2.0, error: Some(ErrorKind::NotFound), weight: 3 };
        let (mut samples, mut copies) = (Buffer::from(vec![sample]), Buffer::from(vec![None]));
        q.parallel_for(1, |i| {
            copies[i] = Some(samples[i]);
            samples[i].value *= f32::from(samples[i].weight) * run.end() as f32;
        })?;
        assert_eq!(samples.to_vec()?, [Sample { value: 300.0, ..sample }]);
        assert_eq!((copies.to_vec()?[0], run.log), (Some(sample), 2));
        Ok(())
    });
}

#[test]
#[kernel]
fn host_only_fields_keep_their_variants_tags() {
    each_device(|q| {
        let taken = Reading::Taken { when: std::time::Instant::now(), value: 7 };
        let readings = vec![Reading::Missing, Reading::Failed(ErrorKind::TimedOut), taken];
        let (readings, mut out) = (Buffer::from(readings), zeros::<u16>(3));
        q.parallel_for(3, |i| {
            out[i] = match readings[i] {
                Reading::Missing => 1,
                Reading::Failed(_) => 2,
                Reading::Taken { value, .. } => value,
            }
        })?;
        assert_eq!(out.to_vec()?, [1, 2, 7]);
        Ok(())
    });
}

macro_rules! c_enum {
    (enum $name:ident { $($variant:ident = $value:expr),* $(,)? }) => {
        type $name = usize;
        $(const $variant: $name = $value;)*
    };
}
c_enum!(
    enum Material {
        AIR = 0,
        WATER = 1,
    }
);

#[test]
fn constants_from_a_macro_are_patterns() {
    assert_as_on_host!(3, |i| match i {
        AIR => 1,
        WATER => 1000,
        _ => 2700,
    });
}

#[test]
#[kernel]
fn a_macro_means_its_latest_definition() {
    each_device(|q| {
        let (mut a, mut b) = (Buffer::from(vec![7u32]), Buffer::from(vec![7u32]));
        macro_rules! step {
            ($x:expr) => {
                $x.saturating_add(1)
            };
        }
        q.parallel_for(1, |i| a[i] = step!(a[i]))?;
        macro_rules! step {
            ($x:expr) => {
                $x.saturating_mul(1000)
            };
        }
        q.parallel_for(1, |i| b[i] = step!(b[i]))?;
        assert_eq!([a.to_vec()?[0], b.to_vec()?[0]], [8, 7000]);
        Ok(())
    });
}
