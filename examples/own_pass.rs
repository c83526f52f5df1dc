//! A pass of your own: a signed division by a power of two becomes a shift, if scalar evolution
//! shows that the dividend is never negative. `docs/guide/11-own-pass.md` walks through it.
//!
//! Run it with `cargo run --example own_pass`.

use std::error::Error;

use mir_check::{Checker, Effort};
use mir_interp::Program;
use mir_ir::{BinaryOp, Function, Inst, Int, Value};
use mir_scev::Scev;
use mir_transforms::{Options, Pass, PassContext, Pipeline};

const SHIFT: Pass = Pass::new("shift", "turn signed divisions into shifts", shift_divisions);

/// One planned edit. It holds nothing of the analysis, so it can outlive it.
struct Shift {
    division: Value,
    dividend: Value,
    amount: Int,
}

fn plan_shift(scev: &Scev, division: Value, inst: &Inst) -> Option<Shift> {
    let &Inst::Binary(BinaryOp::SDiv, [dividend, divisor]) = inst else { return None };
    let divisor = scev.function().as_int(divisor).filter(|int| !int.is_negative())?;
    let amount = Int::new(divisor.width(), divisor.exact_log2()?.into());
    let range = scev.range(scev.expr(dividend)?);
    range.is_non_negative().then_some(Shift { division, dividend, amount })
}

fn shift_divisions(function: &mut Function, cx: &mut PassContext) -> bool {
    let plan: Vec<Shift> = {
        let flow = cx.flow(function);
        let scev = Scev::new(&flow);
        function.all_insts().filter_map(|(value, inst)| plan_shift(&scev, value, inst)).collect()
    };
    let changed = !plan.is_empty();
    for Shift { division, dividend, amount } in plan {
        let amount = function.int(amount);
        *function.inst_mut(division) = Inst::Binary(BinaryOp::LShr, [dividend, amount]);
    }
    changed
}

/// Runs the pass on each function of `own_pass.ir`, and checks the result against the original.
pub fn report() -> Result<String, Box<dyn Error>> {
    let module = mir_parser::parse(include_str!("own_pass.ir"))?;
    let pipeline = Pipeline::parse_with("shift,verify", &[SHIFT])?;
    let (program, checker) = (Program::new(&module), Checker::new(Effort::THOROUGH));

    let mut report = String::new();
    for before in module.functions() {
        let mut after = before.clone();
        pipeline.run(&mut after, &Options::default(), &mut ())?;
        let verdict = checker.rewrite(&program.load(before), &program.load(&after));
        if let Some(failure) = verdict.failure {
            let mir_check::Failure { call, expected, observed, .. } = *failure;
            return Err(format!("{call} {expected}, but after the pass it {observed}").into());
        }
        report += &format!("{after}\n{}\n", verdict.tally);
    }
    Ok(report)
}

fn main() -> Result<(), Box<dyn Error>> {
    print!("{}", report()?);
    Ok(())
}
