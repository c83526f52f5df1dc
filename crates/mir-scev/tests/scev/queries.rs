//! Asking changes nothing, and a proof never waits for itself.

use std::collections::BTreeMap;

use mir_ir::{Predicate, Sign, Value};
use mir_scev::{NoWrap, Point, Scev};
use mir_ssa::Flow;

use crate::{function, named};

/// A nest in which extensions, guards, counts and exit values all depend on each other.
const NEST: &str = "
define i32 @f(i32 %n, i32 %s, ptr %p) {
entry:
  %any = icmp sgt i32 %n, 1
  br i1 %any, label %outer, label %exit
outer:
  %i = phi i32 [ 0, %entry ], [ %i.next, %latch ]
  %sum = phi i32 [ 0, %entry ], [ %total, %latch ]
  %q = phi ptr [ %p, %entry ], [ %q.next, %latch ]
  %small = trunc i32 %i to i4
  %index = sext i4 %small to i64
  %end = getelementptr inbounds i64, ptr %p, i64 %index
  br label %inner
inner:
  %j = phi i32 [ %i, %outer ], [ %j.next, %body ]
  %acc = phi i32 [ %sum, %outer ], [ %acc.next, %body ]
  %r = phi ptr [ %p, %outer ], [ %r.next, %body ]
  %past = icmp ugt ptr %r, %end
  br i1 %past, label %latch, label %body
body:
  %j.next = add nsw i32 %j, 1
  %wide = sext i32 %j.next to i64
  %half = lshr i64 %wide, 1
  %mixed = xor i32 %j, %s
  %masked = and i32 %mixed, %i
  %acc.next = add i32 %acc, %j
  %r.next = getelementptr i64, ptr %r, i64 1
  %more = icmp slt i32 %j.next, %n
  br i1 %more, label %inner, label %latch
latch:
  %total = phi i32 [ %acc, %inner ], [ %acc.next, %body ]
  %i.next = add nuw nsw i32 %i, %s
  %q.next = getelementptr i64, ptr %q, i64 2
  %before = icmp ult ptr %q, %end
  %below = icmp uge i32 %i, %total
  %again = select i1 %before, i1 true, i1 %below
  br i1 %again, label %outer, label %exit
exit:
  %result = phi i32 [ 0, %entry ], [ %total, %latch ]
  ret i32 %result
}";

const QUESTIONS: u8 = 6;

fn answer(scev: &Scev, value: Value, question: u8) -> String {
    let (names, block) = (scev.function().names(), scev.function().block_of(value).unwrap());
    let Some(e) = scev.expr(value) else { return String::new() };
    let show = |e| scev.display(e, &names).to_string();
    match question {
        0 => show(e),
        1 => format!("{:?}", scev.range_at(e, Point::In(block))),
        2 => format!("{:?}", NoWrap::ALL.map(|kind| scev.value_no_wrap(value, kind))),
        3 => format!(
            "{:?}",
            scev.flow().loop_of(block).map(|l| scev.exit_value(value, l).ok().map(show))
        ),
        4 => show(scev.resize(scev.mul(e, e), 100, Sign::Signed)),
        _ => format!(
            "{:?}",
            scev.decide(Predicate::Sge, [e, scev.int(scev.width(e), 0)], Point::In(block))
        ),
    }
}

#[test]
fn the_order_of_queries_changes_no_answer() {
    let function = function(NEST);
    let flow = Flow::new(&function);
    let values = function.all_insts().map(|(value, _)| value);
    let mut queries: Vec<_> =
        values.flat_map(|value| (0..QUESTIONS).map(move |q| (value, q))).collect();
    // Each expected answer comes from an analysis that was asked nothing else.
    let alone: BTreeMap<_, _> = queries
        .iter()
        .map(|&(value, q)| ((value, q), answer(&Scev::new(&flow), value, q)))
        .collect();
    let report = Scev::new(&flow).report();
    for seed in 0..50 {
        fastrand::Rng::with_seed(seed).shuffle(&mut queries);
        let scev = Scev::new(&flow);
        for &(value, question) in &queries {
            assert_eq!(answer(&scev, value, question), alone[&(value, question)], "seed {seed}");
        }
        assert_eq!(scev.report(), report, "seed {seed}");
    }
}

/// `%i` goes up to `%m + 4`. The outer test reads `%j` on the last inner trip, not on the current one.
#[test]
fn an_outer_test_says_nothing_of_the_inner_trip() {
    let function = function(
        "define void @f(i32 noundef %a, i32 noundef %m) {
         entry:
           %fits = icmp sle i32 %a, %m
           br i1 %fits, label %outer, label %exit
         outer:
           %i = phi i32 [ %a, %entry ], [ %i.next, %latch ]
           %i.next = add nsw i32 %i, 1
           call void @use(i32 noundef %i)
           br label %inner
         inner:
           %j = phi i32 [ %i, %outer ], [ %j.next, %step ]
           %k = phi i32 [ 0, %outer ], [ %k.next, %step ]
           %is.first = icmp eq i32 %k, 0
           br i1 %is.first, label %first, label %step
         first:
           %over = icmp sgt i32 %i, %m
           br label %step
         step:
           %j.next = add nsw i32 %j, -1
           %k.next = add i32 %k, 1
           %after = add nsw i32 %j, 1
           %again = icmp ne i32 %k, 5
           br i1 %again, label %inner, label %latch
         latch:
           %more = icmp slt i32 %after, %m
           br i1 %more, label %outer, label %exit
         exit:
           ret void
         }
         declare void @use(i32) willreturn nounwind",
    );
    let (flow, over) = (Flow::new(&function), named(&function, "over"));
    let scev = Scev::new(&flow);
    let operands = [0, 1].map(|side| scev.expr(function.operands(over)[side]).unwrap());
    let point = Point::In(function.block_of(over).unwrap());
    assert!(scev.decide(Predicate::Sgt, operands, point).is_none());
}

/// Each loop starts from two results of the one before, so running that again for each would never end.
#[test]
fn a_loop_is_run_once_for_each_result() {
    let mut text = "define i32 @f() { l0: %x0 = add i32 0, 1  %y0 = add i32 0, 2".to_owned();
    let (mut x, mut y) = (1u32, 2u32);
    for k in 1..=64 {
        let before = k - 1;
        text += &format!(
            "  br label %head{k}
             head{k}:
               %i{k} = phi i32 [ 0, %l{before} ], [ %j{k}, %head{k} ]
               %a{k} = phi i32 [ %x{before}, %l{before} ], [ %x{k}, %head{k} ]
               %b{k} = phi i32 [ %y{before}, %l{before} ], [ %y{k}, %head{k} ]
               %x{k} = xor i32 %a{k}, %b{k}
               %y{k} = add i32 %x{k}, %b{k}
               %j{k} = add i32 %i{k}, 1
               %more{k} = icmp ult i32 %j{k}, 3
               br i1 %more{k}, label %head{k}, label %l{k}
             l{k}:"
        );
        (0..3).for_each(|_| (x, y) = (x ^ y, (x ^ y).wrapping_add(y)));
    }
    let function = function(&(text + " %result = add i32 %y64, 0  ret i32 %result }"));
    let flow = Flow::new(&function);
    let scev = Scev::new(&flow);
    assert_eq!(scev.expr(named(&function, "result")), Some(scev.int(32, y.into())));
}

/// No counter or test reads a result, so nothing asks for one before the last. Each loop may also
/// break, so only its last exit has a count.
#[test]
fn a_long_chain_of_runs_needs_no_deep_stack() {
    const LOOPS: usize = 5_000;
    let mut text = "define i32 @f(ptr %p) { l0: %r0 = add i32 0, 1".to_owned();
    for k in 1..=LOOPS {
        let before = k - 1;
        text += &format!(
            "  br label %head{k}
             head{k}:
               %i{k} = phi i32 [ 0, %l{before} ], [ %j{k}, %body{k} ]
               %stop{k} = load volatile i1, ptr %p
               br i1 %stop{k}, label %stopped, label %body{k}
             body{k}:
               %past{k} = icmp uge i32 %i{k}, %r{before}
               %bit{k} = zext i1 %past{k} to i32
               %j{k} = add i32 %i{k}, 1
               %more{k} = icmp ult i32 %j{k}, 3
               br i1 %more{k}, label %head{k}, label %l{k}
             l{k}:
               %r{k} = phi i32 [ %bit{k}, %body{k} ]"
        );
    }
    let function = function(&format!("{text} ret i32 %r{LOOPS} stopped: ret i32 0 }}"));
    let flow = Flow::new(&function);
    let scev = Scev::new(&flow);
    assert_eq!(scev.expr(named(&function, &format!("r{LOOPS}"))), Some(scev.int(32, 1)));
}

#[test]
fn a_chain_of_remainders_prints_in_bounded_space() {
    let link = |k| format!("%r{} = urem i32 %r{k}, %by\n", k + 1);
    let chain: String = (0..16).map(link).collect();
    let function = function(&format!("define void @f(i32 %r0, i32 %by) {{ {chain} ret void }}"));
    let flow = Flow::new(&function);
    let scev = Scev::new(&flow);
    let last = scev.expr(named(&function, "r16")).unwrap();
    assert!(scev.display(last, &function.names()).to_string().len() < 100_000);
}

#[test]
fn a_closed_form_asks_for_exit_phis() {
    let text = "define i8 @f(i8 %n) {
        entry:
          br label %loop
        loop:
          %i = phi i8 [ 0, %entry ], [ %next, %loop ]
          %next = add i8 %i, 1
          %more = icmp ne i8 %next, %n
          br i1 %more, label %loop, label %exit
        exit:
          ret i8 %i
        }";
    let function = function(text);
    let flow = Flow::new(&function);
    let solved = mir_scev::ClosedForm::of(&flow, flow.loops().next().unwrap());
    assert_eq!(solved.unwrap_err(), mir_scev::NoClosedForm::NotClosed);
}

#[test]
#[cfg(debug_assertions)]
#[should_panic = "the operands have one width"]
fn operands_of_two_widths_are_a_mistake() {
    let function = function(NEST);
    let flow = Flow::new(&function);
    let scev = Scev::new(&flow);
    let [narrow, wide] = ["small", "index"].map(|name| scev.expr(named(&function, name)).unwrap());
    scev.add(narrow, wide);
}
