//! Prints the median time to read a table into memory, over as many runs as fill three seconds.

use std::time::Instant;

// The command's allocator. Polars brings its own too.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> rvfl::Result<()> {
    let path = std::env::args().nth(1).unwrap_or_default();
    let mut times = Vec::new();
    while times.iter().sum::<f64>() < 3.0 {
        let start = Instant::now();
        rvfl::Data::from_csv(&path)?;
        times.push(start.elapsed().as_secs_f64());
    }
    times.sort_by(f64::total_cmp);
    println!("{}", times[times.len() / 2]);
    Ok(())
}
