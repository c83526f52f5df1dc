//! Repository chores, run as `cargo xtask CHORE`.

mod csmith;
mod fuzz;
mod fuzz_text;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Chore {
    Csmith(csmith::Csmith),
    Fuzz(fuzz::Fuzz),
    FuzzText(fuzz_text::FuzzText),
}

fn main() -> anyhow::Result<()> {
    match Chore::parse() {
        Chore::Csmith(csmith) => csmith.run(),
        Chore::Fuzz(fuzz) => fuzz.run(),
        Chore::FuzzText(fuzz) => fuzz.run(),
    }
}
