//! `kill -9` at random moments changes no row of the output.

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::*;

pub const ROWS_A_FILE: usize = 20;

/// Files whose times overlap, so that some rows are late. Each row has its own id.
pub fn backlog(sandbox: &Sandbox, count: usize) -> Value {
    let mut random = StdRng::seed_from_u64(1);
    for file in 0..count {
        let row = |id| {
            let (seconds, k) =
                (file as u32 * 20 + random.random_range(0..120), ["a", "b", "c"][random.random_range(0..3)]);
            merged(event(seconds, k), json!({"id": id}))
        };
        sandbox.arrive(
            &format!("{file}.json"),
            (file * ROWS_A_FILE..(file + 1) * ROWS_A_FILE).map(row).collect::<Vec<_>>(),
        );
    }
    files(merged(watermark("30s"), json!({"options": {"maxFilesPerTrigger": 1}})))
}

/// Kills the stream `kills` times, and then lets it finish. Gives how many kills cut an epoch short.
///
/// A kill comes at a random point of an epoch, or of the start, so their spread does not depend on the machine.
pub fn survive(sandbox: &Sandbox, nodes: &[Value], kills: usize) -> usize {
    let (mut random, mut cut_short) = (StdRng::seed_from_u64(50), 0);
    let journal = || std::fs::read_to_string(sandbox.path("state/journal.jsonl")).unwrap_or_default();
    let (mut start_time, mut epoch_time) = (Duration::ZERO, Duration::from_millis(10));
    for _ in 0..kills {
        let (before, started) = (journal().lines().last().map(str::to_owned), Instant::now());
        let mut running = sandbox.follow(nodes, &["--until-idle"]);
        let mut next_begin = |last: Option<&str>| loop {
            match journal().lines().rfind(|line| line.starts_with("{\"begin\"")) {
                Some(line) if Some(line) != last => break Some(line.to_owned()),
                _ if running.child.try_wait().unwrap().is_some() => break None,
                _ => std::thread::sleep(Duration::from_micros(300)),
            }
        };
        if random.random_bool(0.2) {
            std::thread::sleep(start_time.mul_f64(random.random()));
        } else {
            let first = next_begin(before.as_deref());
            start_time = started.elapsed();
            if random.random_bool(0.3) {
                next_begin(first.as_deref());
                epoch_time = (started.elapsed() - start_time).min(epoch_time * 2);
            }
            std::thread::sleep(epoch_time.mul_f64(random.random()));
        }
        assert!(
            running.child.try_wait().unwrap().is_none_or(|status| status.success()),
            "{}",
            sandbox.read("log")
        );
        drop(running);
        cut_short += usize::from(journal().lines().last().is_some_and(|line| line.starts_with("{\"begin\"")));
    }
    sandbox.until_idle(nodes).succeeds();
    cut_short
}

fn compare(nodes: impl Fn(Value) -> Vec<Value>, folders: &[&str]) {
    const KILLS: usize = 50;
    let (calm, killed) = (Sandbox::new(), Sandbox::new());
    calm.until_idle(&nodes(backlog(&calm, 300))).succeeds();
    assert!(survive(&killed, &nodes(backlog(&killed, 300)), KILLS) > KILLS / 5);
    for folder in folders {
        assert!(!calm.lines(folder).is_empty());
        assert!(killed.lines(folder) == calm.lines(folder), "`{folder}` differs");
    }
    assert_eq!(killed.files("").iter().find(|name| name.contains("staging")), None);
}

#[test]
fn a_plain_copy_survives_fifty_kills() {
    let partitioned =
        node("file_output", "by_k", &["in"], json!({"path": "by_k", "format": "json", "partition_by": "k"}));
    compare(|input| vec![input, save("out", "in"), partitioned.clone()], &["out", "by_k"]);
}

#[test]
fn a_windowed_job_survives_fifty_kills() {
    let statement =
        "SELECT window, k, count(*), sum(id) FROM in_data GROUP BY window(ts, '2 minutes', '1 minute'), k";
    let nodes =
        |input| [&publishing(input, "late")[..], &[sql("q", &["in"], statement), save("out", "q")]].concat();
    compare(nodes, &["out", "late"]);
}
