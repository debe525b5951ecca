//! The `rvfl` command.

mod arguments;
mod commands;
mod destination;
mod input;
mod json;
mod output;
mod progress;
mod report;
mod table;

use clap::Parser;
use std::process::ExitCode;

// The system allocator hands large matrices back after each use, and faults them in again.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const FAILED: u8 = 1;
const WRONG_USAGE: u8 = 2;

fn main() -> ExitCode {
    let Err(error) = commands::run(arguments::Cli::parse()) else {
        return ExitCode::SUCCESS;
    };
    if output::is_closed_pipe(&error) {
        return ExitCode::SUCCESS;
    }
    output::note("error", &format!("{error:#}"));
    ExitCode::from(if matches!(error.downcast_ref(), Some(rvfl::Error::Usage(_))) {
        WRONG_USAGE
    } else {
        FAILED
    })
}
