//! Repository chores, run as `cargo xtask CHORE`.

mod fuzz;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Chore {
    Fuzz(fuzz::Fuzz),
}

fn main() -> anyhow::Result<()> {
    match Chore::parse() {
        Chore::Fuzz(fuzz) => fuzz.run(),
    }
}
