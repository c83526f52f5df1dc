//! Every shape of a counted loop, run on every input, beside what the analysis says of it.

use mir_ir::Sign::Unsigned;
use mir_ir::{BinaryOp, Flags, Int, Predicate, Whole};
use mir_scev::{Expr, Scev};
use mir_ssa::Flow;

use crate::{Moment, function, named, numbers};

/// No loop of three bits needs more back edges to end.
const PATIENCE: u64 = 20;

/// `for (i = a; i predicate b; i += step)`, where `b` may move too.
#[derive(Clone, Copy, Debug)]
struct Shape {
    width: u32,
    predicate: Predicate,
    flags: Flags,
    /// `None` for the parameter `%s`.
    step: Option<i128>,
    bound_step: i128,
    tests_next: bool,
    is_guarded: bool,
    must_progress: bool,
}

enum Outcome {
    Leaves { back_edges: u64, last: Int },
    GoesOn,
    Undefined,
    Skipped,
}

impl Shape {
    fn all(width: u32, steps: &[Option<i128>]) -> Vec<Shape> {
        let mut shapes = Vec::new();
        for (&predicate, &step) in
            Predicate::ALL.iter().flat_map(|p| steps.iter().map(move |s| (p, s)))
        {
            for flags in [Flags::empty(), Flags::NUW, Flags::NSW] {
                for bits in 0..16 {
                    let [tests_next, is_guarded, must_progress, moves] =
                        [1, 2, 4, 8].map(|bit| bits & bit != 0);
                    let bound_step = -i128::from(moves);
                    shapes.push(Shape {
                        width,
                        predicate,
                        flags,
                        step,
                        bound_step,
                        tests_next,
                        is_guarded,
                        must_progress,
                    });
                }
            }
        }
        shapes
    }

    fn text(self) -> String {
        let (ty, predicate) = (format!("i{}", self.width), self.predicate.keyword());
        let flags = self.flags.keywords().collect::<Vec<_>>().join(" ");
        format!(
            "define void @f({ty} %a, {ty} %b, {ty} %s) {attribute} {{
             entry:
               %first = icmp {predicate} {ty} %a, %b
               br i1 {guard}, label %loop, label %exit
             loop:
               %i = phi {ty} [ %a, %entry ], [ %next, %loop ]
               %bound = phi {ty} [ %b, %entry ], [ %moved, %loop ]
               %next = add {flags} {ty} %i, {step}
               %moved = add {ty} %bound, {bound_step}
               %more = icmp {predicate} {ty} {tested}, %bound
               br i1 %more, label %loop, label %exit
             exit: ret void }}",
            attribute = if self.must_progress { "mustprogress" } else { "" },
            guard = if self.is_guarded { "%first" } else { "true" },
            step = self.step.map_or("%s".into(), |step| Int::new(self.width, step).to_string()),
            bound_step = self.bound_step,
            tested = if self.tests_next { "%next" } else { "%i" },
        )
    }

    fn run(self, [a, b, s]: [&Int; 3]) -> Outcome {
        if self.is_guarded && !self.predicate.holds(a, b) {
            return Outcome::Skipped;
        }
        let step = self.step.map_or(s.clone(), |step| Int::new(self.width, step));
        let (mut i, mut bound) = (Some(a.clone()), b.clone());
        for back_edges in 0..=PATIENCE {
            let next = i.as_ref().and_then(|i| BinaryOp::Add.evaluate(self.flags, i, &step).ok());
            let (Some(tested), Some(last)) = (if self.tests_next { &next } else { &i }, &i) else {
                return Outcome::Undefined;
            };
            if !self.predicate.holds(tested, &bound) {
                return Outcome::Leaves { back_edges, last: last.clone() };
            }
            (i, bound) = (next, &bound + &Int::new(self.width, self.bound_step));
        }
        // A wide loop that is still going may yet end, or meet undefined behaviour.
        match (self.width > 4, self.must_progress) {
            (true, _) => Outcome::Skipped,
            (false, true) => Outcome::Undefined,
            (false, false) => Outcome::GoesOn,
        }
    }

    /// Checks all that is claimed, and says whether that includes a count.
    fn check(self) -> bool {
        let (function, numbers) = (function(&self.text()), numbers(self.width));
        let flow = Flow::new(&function);
        let (scev, l, i) = (Scev::new(&flow), flow.loops().next().unwrap(), named(&function, "i"));
        let (counts, exit_value, range) =
            (scev.counts(l), scev.exit_value(i, l), scev.value_range(i).unwrap());
        let steps = &numbers[..if self.step.is_some() { 1 } else { numbers.len() }];
        for (a, b) in numbers.iter().flat_map(|a| numbers.iter().map(move |b| (a, b))) {
            for arguments in steps.iter().map(|s| [a, b, s]) {
                let at = |e: Expr| {
                    scev.evaluate(
                        e,
                        &mut Moment { function: &function, arguments: &arguments, iteration: 0 },
                    )
                    .unwrap()
                };
                let holds = match self.run(arguments) {
                    Outcome::Leaves { back_edges, last } => {
                        let taken = Whole::from(back_edges);
                        counts.exact().ok().is_none_or(|count| at(count).to_big(Unsigned) == taken)
                            && counts
                                .symbolic_max()
                                .is_none_or(|most| at(most).to_big(Unsigned) >= taken)
                            && counts
                                .constant_max()
                                .is_none_or(|most| most.to_big(Unsigned) >= taken)
                            && (back_edges + 1) % u64::from(scev.trip_multiple(l)) == 0
                            && exit_value.ok().is_none_or(|e| at(e) == last)
                            && range.contains(&last)
                    }
                    Outcome::GoesOn => !scev.is_finite(l) && counts.exact().is_err(),
                    Outcome::Undefined | Outcome::Skipped => true,
                };
                assert!(holds, "{self:?} on {arguments:?}:\n{}", scev.report());
            }
        }
        counts.exact().is_ok()
    }

    /// The loops that a C programmer writes, all of which must get a count.
    fn is_everyday(self) -> bool {
        let is_ordered =
            matches!(self.predicate, Predicate::Slt | Predicate::Sle) && self.flags == Flags::NSW;
        let is_plain =
            matches!(self.predicate, Predicate::Ne | Predicate::Ult) && self.step == Some(1);
        self.bound_step == 0 && (is_plain || is_ordered && matches!(self.step, Some(1..=3)))
    }
}

fn check_all(width: u32, steps: &[Option<i128>]) {
    for shape in Shape::all(width, steps) {
        assert!(shape.check() || !shape.is_everyday(), "no count for {shape:?}");
    }
}

#[test]
fn constant_steps_count_right_in_three_bits() {
    check_all(3, &[1, 2, 3, -4, -3, -2, -1].map(Some));
}

#[test]
fn symbolic_steps_count_right_in_three_bits() {
    check_all(3, &[None]);
}

#[test]
fn loops_count_right_at_the_edges_of_128_bits() {
    check_all(128, &[Some(1), Some(-2), Some(3)]);
}

#[test]
fn quadratic_exits_are_found_by_bisection() {
    for (square, root) in [("1000000000000", 1_000_000), ("1000000000001", 1_000_001)] {
        let function = function(&format!(
            "define void @f() {{
             entry: br label %loop
             loop:
               %i = phi i128 [ 0, %entry ], [ %next, %loop ]
               %next = add i128 %i, 1
               %square = mul i128 %i, %i
               %more = icmp ult i128 %square, {square}
               br i1 %more, label %loop, label %exit
             exit: ret void }}"
        ));
        let flow = Flow::new(&function);
        let scev = Scev::new(&flow);
        assert_eq!(scev.counts(flow.loops().next().unwrap()).exact(), Ok(scev.int(128, root)));
    }
}

#[test]
fn a_loop_is_run_only_on_a_modest_width() {
    let is_counted = |width: u32| {
        let function = function(&format!(
            "define void @f() {{
             entry:
               br label %loop
             loop:
               %x = phi i{width} [ 2, %entry ], [ %square, %loop ]
               %square = mul i{width} %x, %x
               %more = icmp ult i{width} %square, 1000
               br i1 %more, label %loop, label %exit
             exit:
               ret void
             }}"
        ));
        let flow = Flow::new(&function);
        Scev::new(&flow).counts(flow.loops().next().unwrap()).exact().is_ok()
    };
    assert_eq!([is_counted(1024), is_counted(1025)], [true, false]);
}
