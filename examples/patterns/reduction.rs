//! Sum, minimum and maximum on all the cores of a CPU, with Rayon. No GPU takes part.

use std::hint::black_box;
use std::time::Instant;

use rayon::prelude::*;

/// What the kernels ask of an operation too: its operands can be regrouped and reordered.
trait Operation: Fn(f32, f32) -> f32 + Copy + Send + Sync {}
impl<T: Fn(f32, f32) -> f32 + Copy + Send + Sync> Operation for T {}

fn one_thread(values: &[f32], identity: f32, op: impl Operation) -> f32 {
    values.iter().copied().fold(identity, op)
}

/// Rayon halves the array until every core has work, and combines the halves' results: a tree.
fn parallel(values: &[f32], identity: f32, op: impl Operation) -> f32 {
    values.par_iter().copied().reduce(|| identity, op)
}

/// Sixteen running results, which do not wait for each other and so can share vector instructions.
fn in_lanes(values: &[f32], identity: f32, op: impl Operation) -> f32 {
    let mut lanes = [identity; 16];
    let rows = values.chunks_exact(lanes.len());
    let rest = one_thread(rows.remainder(), identity, op);
    for row in rows {
        for (lane, &value) in lanes.iter_mut().zip(row) {
            *lane = op(*lane, value);
        }
    }
    lanes.into_iter().fold(rest, op)
}

/// The shape of the last kernel: a long share for each worker, and a tree over their results.
fn parallel_lanes(values: &[f32], identity: f32, op: impl Operation) -> f32 {
    values
        .par_chunks(1 << 14)
        .map(|share| in_lanes(share, identity, op))
        .reduce(|| identity, op)
}

// Checks and timing

const METHODS: [&str; 3] = ["one thread", "parallel", "parallel lanes"];

/// Checks every method `repeats` times, and returns the median seconds that each took.
fn measure(
    (name, identity, op): (&str, f32, impl Operation),
    values: &[f32],
    want: f32,
    repeats: usize,
) -> Result<(String, Vec<f64>), String> {
    let mut medians = Vec::new();
    for (label, method) in METHODS.iter().zip([one_thread, parallel, parallel_lanes]) {
        let mut seconds = Vec::new();
        for _ in 0..repeats {
            let start = Instant::now();
            let got = black_box(method(black_box(values), identity, op));
            seconds.push(start.elapsed().as_secs_f64());
            if got != want {
                let n = values.len();
                return Err(format!("{label}: the {name} of {n} is {got}, not {want}"));
            }
        }
        seconds.sort_by(f64::total_cmp);
        medians.push(seconds[repeats / 2]);
    }
    Ok((name.into(), medians))
}

fn measure_all(n: usize, repeats: usize) -> Result<[(String, Vec<f64>); 3], String> {
    // Small odd numbers of both signs: sums are exact in any order, and one lost element shows.
    let odd = |i: usize| 2 * ((i as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 60) as i64 - 15;
    let mut whole: Vec<i64> = (0..n).map(odd).collect();
    if n > 1 {
        (whole[n / 2 - 1], whole[n - 1]) = (-99, 101);
    }
    let values: Vec<f32> = whole.iter().map(|&x| x as f32).collect();
    let sum = whole.iter().sum::<i64>() as f32;
    let least = whole.iter().min().map_or(f32::INFINITY, |&x| x as f32);
    let most = whole.iter().max().map_or(f32::NEG_INFINITY, |&x| x as f32);
    let add = ("sum", 0.0, |a: f32, b: f32| a + b);
    let min = ("minimum", f32::INFINITY, f32::min);
    let max = ("maximum", f32::NEG_INFINITY, f32::max);
    Ok([
        measure(add, &values, sum, repeats)?,
        measure(min, &values, least, repeats)?,
        measure(max, &values, most, repeats)?,
    ])
}

fn main() -> Result<(), String> {
    let usage = "usage: reduction [--quick], which checks and does not time";
    let quick = match Vec::from_iter(std::env::args().skip(1)).join(" ").as_str() {
        "" => false,
        "--quick" => true,
        "--help" => {
            println!("{usage}");
            return Ok(());
        }
        _ => return Err(usage.into()),
    };

    let mut count = 0;
    for n in [0, 1, 2, 15, 16, 17, 1 << 14, (1 << 14) + 1, 530_003] {
        count += measure_all(n, 1)?.len() * METHODS.len();
    }
    println!("{count} sums, minima and maxima are exact");

    if !quick {
        let (n, threads) = (1 << 27, rayon::current_num_threads());
        println!("GB/s over {n} floats, on {threads} threads of the host's CPU");
        let headings = METHODS.map(|label| format!("{label:>16}"));
        println!("{:8}{}", "", headings.concat());
        for (name, medians) in measure_all(n, 5)? {
            let rate = |seconds| format!("{:16.1}", (4 * n) as f64 / seconds / 1e9);
            let rates: String = medians.into_iter().map(rate).collect();
            println!("{name:8}{rates}");
        }
    }

    if let Some(folder) = std::env::var_os("LITCUDA_OUTPUT") {
        let report = std::path::Path::new(&folder).join("report.jsonl");
        let line = format!("{{\"kind\": \"check\", \"count\": {count}}}\n");
        std::fs::write(report, line).map_err(|error| error.to_string())?;
    }
    Ok(())
}
