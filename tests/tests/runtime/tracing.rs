//! What the environment variables show of an unchanged program.

use serde_json::Value;
use sikl::prelude::*;
use sikl::{Device, DeviceKind};
use sikl_tests::{devices, gpus};

use crate::support::{Child, ChildTest, add, counting, out_of_order, set_slowly, sum};

struct Trace {
    /// The timeline's commands, in the order of their starts.
    commands: Vec<Value>,
    dot: String,
    summary: String,
}

impl Trace {
    fn of(test: &ChildTest, device: Device) -> anyhow::Result<Trace> {
        let parent = tempfile::tempdir()?;
        let folder = parent.path().join("a new folder");
        let summary = test.on(device).env("SIKL_TRACE", &folder).stderr();
        let timeline: Value =
            serde_json::from_slice(&std::fs::read(folder.join("timeline.json"))?)?;
        let events = timeline["traceEvents"].as_array().into_iter().flatten();
        let mut commands: Vec<_> = events.filter(|event| event["ph"] == "X").cloned().collect();
        commands.sort_by(|a, b| span(a).0.total_cmp(&span(b).0));
        Ok(Trace { commands, dot: std::fs::read_to_string(folder.join("graph.dot"))?, summary })
    }

    fn in_category(&self, category: &str) -> Vec<&Value> {
        self.commands.iter().filter(|command| command["cat"] == category).collect()
    }

    /// The name and the size of each transfer.
    fn transfers(&self) -> Vec<String> {
        let describe = |event: &Value| {
            format!("{} {}", event["name"].as_str().unwrap(), event["args"]["bytes"])
        };
        self.in_category("transfer").into_iter().map(describe).collect()
    }
}

fn span(command: &Value) -> (f64, f64) {
    let [start, length] = ["ts", "dur"].map(|field| command[field].as_f64().expect("a number"));
    (start, start + length)
}

#[test]
fn data_moves_only_when_it_must() -> anyhow::Result<()> {
    let test = Child::of("tracing::data_moves_only_when_it_must", || {
        let (q, a, b) = (Queue::new()?, counting(1000), counting(1000));
        let (mut first, mut second, mut third) =
            (Buffer::filled(1000, 0)?, counting(1000), counting(1000));
        second.discard();
        third.discard();
        sum(&q, &a, &b, &mut first)?;
        sum(&q, &first, &b, &mut second)?;
        sum(&q, &second, &b, &mut third)?;
        assert_eq!(third.slice(990..)?.to_vec()?[9], 3996);
        assert_eq!(third.slice(995..)?.to_vec()?[0], 3980);
        assert_eq!(a.to_vec()?[1], 1);
        Ok(())
    });
    let Some(test) = test else { return Ok(()) };
    for device in devices() {
        let trace = Trace::of(&test, device)?;
        let expected: &[&str] = match device.kind() {
            DeviceKind::Gpu => &["upload 4000", "upload 4000", "download 40"],
            _ => &[],
        };
        assert_eq!(trace.transfers(), expected, "{device:?}");

        let kernels = trace.in_category("kernel");
        let name = kernels[0]["name"].as_str().expect("a name");
        assert!(kernels.len() == 3 && name.contains("sum"), "{kernels:?}");
        let row = trace.summary.lines().find(|line| line.ends_with(name)).expect("a row");
        assert_eq!(row.split_whitespace().nth(2), Some("3"), "{row}");
        assert!(trace.summary.contains("compute") && trace.summary.contains("transfer"));
    }
    Ok(())
}

#[test]
fn data_that_is_copied_again_stays_on_the_gpu() -> anyhow::Result<()> {
    let test = Child::of("tracing::data_that_is_copied_again_stays_on_the_gpu", || {
        let (q, mut whole, parted) = (Queue::new()?, counting(100), counting(30));
        let (mut large, mut small) = (Buffer::filled(100, 0)?, Buffer::filled(10, 0)?);
        for _ in 0..5 {
            q.copy(&whole, &mut large)?;
        }
        // Only what has changed moves again.
        whole.slice_mut(..1)?.write()?[0] = 7;
        q.copy(&whole, &mut large)?;
        // Parts that are each copied once go straight to the target.
        for start in [0, 10, 20, 20, 20, 20] {
            q.copy(&*parted.slice(start..start + 10)?, &mut small)?;
        }
        assert_eq!((large.to_vec()?[0], small.to_vec()?[9]), (7, 29));
        Ok(())
    });
    let Some(test) = test else { return Ok(()) };
    for gpu in gpus() {
        let transfers = Trace::of(&test, gpu)?.transfers();
        let count = |name| transfers.iter().filter(|transfer| *transfer == name).count();
        let counts = ["upload 400", "copy 400", "upload 4", "upload 40", "copy 40"].map(count);
        assert_eq!(counts, [2, 5, 1, 4, 3], "{transfers:?}");
    }
    Ok(())
}

#[test]
fn temporaries_in_a_loop_share_their_memory() {
    let test = Child::of("tracing::temporaries_in_a_loop_share_their_memory", || {
        let (q, mut total) = (Queue::new()?, counting(77));
        for step in 0..100 {
            let (amount, mut next) = (Buffer::filled(77, step)?, Buffer::filled(77, 0)?);
            sum(&q, &total, &amount, &mut next)?;
            total = next;
        }
        assert!(total.to_vec()?.into_iter().eq(4950..4950 + 77));
        Ok(())
    });
    let Some(test) = test else { return };
    for gpu in gpus() {
        let log = test.on(gpu).env("SIKL_LOG", "1").stderr();
        // 77 numbers of four bytes, padded.
        let is_temporary = |line: &&str| line.contains("cuMemAlloc") && line.contains(", 320)");
        assert_eq!(log.lines().filter(is_temporary).count(), 3, "{log}");
        assert!(!log.contains("cuMemFree"), "{log}");
    }
}

#[test]
fn the_task_graph_has_each_dependency() -> anyhow::Result<()> {
    let test = Child::of("tracing::the_task_graph_has_each_dependency", || {
        let q = out_of_order(&Queue::new()?)?;
        let [mut top, mut left, mut right, mut bottom] = [(); 4].map(|()| counting(4));
        add(&q, &mut top, 1)?;
        sum(&q, &top, &top, &mut left)?;
        sum(&q, &top, &top, &mut right)?;
        Ok(sum(&q, &left, &right, &mut bottom)?.wait()?)
    });
    let Some(test) = test else { return Ok(()) };
    for device in devices() {
        let Trace { dot, .. } = Trace::of(&test, device)?;
        let node = |writes: u32| {
            let is_kernel = |line: &&str| {
                line.contains(&format!("writes #{writes}\"")) && !line.contains("upload")
            };
            dot.lines()
                .find(is_kernel)
                .and_then(|line| line.split_whitespace().next())
                .expect("a node")
        };
        let has_edge = |from, to| dot.contains(&format!("{} -> {};", node(from), node(to)));
        let pairs = (1..=4).flat_map(|from| (1..=4).map(move |to| (from, to)));
        let edges: Vec<_> = pairs.filter(|&(from, to)| has_edge(from, to)).collect();
        assert_eq!(edges, [(1, 2), (1, 3), (2, 4), (3, 4)], "{dot}");
    }
    Ok(())
}

#[test]
fn a_transfer_overlaps_a_kernel_on_the_gpu() -> anyhow::Result<()> {
    let test = Child::of("tracing::a_transfer_overlaps_a_kernel_on_the_gpu", || {
        let q = out_of_order(&Queue::new()?)?;
        let source = sikl::usm::HostArray::filled(&q, 1 << 22, 7u32)?;
        let (mut target, mut busy) =
            (sikl::usm::DeviceArray::filled(&q, 1 << 22, 0)?, Buffer::filled(1, 0)?);
        for _ in 0..5 {
            set_slowly(&q, &mut busy, 1)?;
            q.copy(&source, &mut target)?;
            q.wait()?;
        }
        Ok(())
    });
    let Some(test) = test else { return Ok(()) };
    for gpu in gpus() {
        let trace = Trace::of(&test, gpu)?;
        let [kernels, transfers] =
            ["kernel", "transfer"].map(|category| trace.in_category(category));
        let overlap = |a, b| span(a).0 < span(b).1 && span(b).0 < span(a).1;
        assert!(kernels.iter().zip(&transfers).any(|(a, b)| overlap(a, b)), "{:?}", trace.commands);
    }
    Ok(())
}

#[test]
fn the_log_has_each_call_and_a_bad_trace_folder_is_reported() {
    let test =
        Child::of("tracing::the_log_has_each_call_and_a_bad_trace_folder_is_reported", || {
            Ok(add(&Queue::new()?, &mut counting(4), 1)?.wait()?)
        });
    let Some(test) = test else { return };
    for device in devices() {
        assert_eq!(test.on(device).stderr(), "");
        let log = test.on(device).env("SIKL_LOG", "1").stderr();
        let (call, result) = match device.kind() {
            DeviceKind::Gpu => ("cuLaunchKernel", ") = CUDA_SUCCESS"),
            _ => ("run_on_host(\"", ") = Ok(())"),
        };
        assert!(log.lines().any(|line| line.contains(call) && line.ends_with(result)), "{log}");

        let stderr = test.on(device).env("SIKL_TRACE", "/dev/null/trace").stderr();
        assert!(stderr.contains("cannot write the trace in /dev/null/trace"), "{stderr}");
    }
}
