//! Repository chores, run as `cargo xtask CHORE`.

mod bench;
mod browser;
mod closed_forms;
mod compare;
mod csmith;
mod fuzz;
mod fuzz_text;
mod tools;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Chore {
    Browser(browser::Browser),
    Bench(bench::Bench),
    ClosedForms(closed_forms::ClosedForms),
    Compare(compare::Compare),
    Csmith(csmith::Csmith),
    Fuzz(fuzz::Fuzz),
    FuzzText(fuzz_text::FuzzText),
}

fn main() -> anyhow::Result<()> {
    match Chore::parse() {
        Chore::Browser(browser) => browser.run(),
        Chore::Bench(bench) => bench.run(),
        Chore::ClosedForms(closed_forms) => closed_forms.run(),
        Chore::Compare(compare) => compare.run(),
        Chore::Csmith(csmith) => csmith.run(),
        Chore::Fuzz(fuzz) => fuzz.run(),
        Chore::FuzzText(fuzz) => fuzz.run(),
    }
}
