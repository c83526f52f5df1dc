//! Repository chores, run as `cargo xtask CHORE`.

mod csmith;
mod fuzz;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Chore {
    Csmith(csmith::Csmith),
    Fuzz(fuzz::Fuzz),
}

fn main() -> anyhow::Result<()> {
    match Chore::parse() {
        Chore::Csmith(csmith) => csmith.run(),
        Chore::Fuzz(fuzz) => fuzz.run(),
    }
}
