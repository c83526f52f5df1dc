//! Repository chores, run as `cargo xtask CHORE`.

mod browser;
mod csmith;
mod fuzz;
mod fuzz_text;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Chore {
    Browser(browser::Browser),
    Csmith(csmith::Csmith),
    Fuzz(fuzz::Fuzz),
    FuzzText(fuzz_text::FuzzText),
}

fn main() -> anyhow::Result<()> {
    match Chore::parse() {
        Chore::Browser(browser) => browser.run(),
        Chore::Csmith(csmith) => csmith.run(),
        Chore::Fuzz(fuzz) => fuzz.run(),
        Chore::FuzzText(fuzz) => fuzz.run(),
    }
}
