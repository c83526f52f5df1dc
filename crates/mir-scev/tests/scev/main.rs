//! The analysis held against plain arithmetic: exhaustively at small widths, and at the edges of 128
//! bits.

mod counts;
mod folds;
mod queries;

use mir_ir::{Function, Int, Sign, Value};
use mir_scev::Valuation;
use mir_ssa::Loop;

fn function(text: &str) -> Function {
    let module = mir_parser::parse(text).unwrap_or_else(|errors| panic!("{errors:?}\n{text}"));
    module.function("f").unwrap().clone()
}

fn named(function: &Function, name: &str) -> Value {
    let mut values = function.all_insts().map(|(value, _)| value);
    values.find(|&value| function.value_name(value) == name).unwrap()
}

/// Every number of a small width, or those near the ends of a large one.
fn numbers(width: u32) -> Vec<Int> {
    if width <= 4 {
        return (0..1 << width).map(|number| Int::new(width, number)).collect();
    }
    let around = |centre: Int| [-3, -1, 0, 1, 4].map(|by| &centre + &Int::new(width, by));
    Sign::BOTH.into_iter().flat_map(|sign| around(Int::min(width, sign))).collect()
}

/// The arguments of a call, and how far its only loop has come.
struct Moment<'a> {
    function: &'a Function,
    arguments: &'a [&'a Int],
    iteration: u64,
}

impl Valuation for Moment<'_> {
    fn value(&mut self, value: Value) -> Option<Int> {
        let index = self.function.parameters().iter().position(|&own| own == value)?;
        Some(self.arguments[index].clone())
    }

    fn iteration(&mut self, _: Loop) -> Option<u64> {
        Some(self.iteration)
    }
}
