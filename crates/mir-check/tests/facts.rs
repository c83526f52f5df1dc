//! The fact check can fail: each kind of fact is taken from one function, and held against runs of a
//! twin that differs in one place.

use mir_check::{Breach, Checker, Effort, Verdict};
use mir_interp::Program;
use mir_scev::Scev;
use mir_ssa::Flow;

const COUNTING: &str = "
    define i8 @f(i8 noundef %n, i8 noundef %m) {
    entry:
      %enter = icmp ult i8 %n, 100
      br i1 %enter, label %loop, label %done
    loop:
      %i = phi i8 [ 0, %entry ], [ %next, %loop ]
      %sum = phi i8 [ %m, %entry ], [ %more, %loop ]
      %more = add i8 %sum, 7
      %next = add i8 %i, 1
      %go = icmp ult i8 %i, %n
      br i1 %go, label %loop, label %done
    done:
      ret i8 %n
    }";

/// Checks the facts of `text` on runs of the same with `old` changed to `new`.
fn check(text: &str, [old, new]: [&str; 2]) -> Verdict {
    assert!(text.contains(old));
    let [analysed, run] =
        [text, &text.replace(old, new)].map(|text| mir_parser::parse(text).unwrap());
    let (flow, program) = (Flow::new(analysed.function("f").unwrap()), Program::new(&run));
    Checker::new(Effort::QUICK).facts(&Scev::new(&flow), &program.load(run.function("f").unwrap()))
}

fn breach(text: &str, change: [&str; 2]) -> Option<Breach> {
    check(text, change).failure.map(|failure| failure.breach)
}

/// A function with one loop that goes on while `%go`.
fn looping(body: &str) -> String {
    format!(
        "declare void @may_exit()
         define void @f(i8 noundef %n, i1 noundef %go.on) {{
         entry: br label %loop
         loop:  {body}
                br i1 %go, label %loop, label %done
         done:  ret void
         }}"
    )
}

#[test]
fn true_facts_hold() {
    let verdict = check(COUNTING, ["", ""]);
    assert!(verdict.failure.is_none() && verdict.tally.judged > 100, "{verdict:?}");
}

#[test]
fn a_wrong_step_is_caught() {
    assert_eq!(breach(COUNTING, ["%sum, 7", "%sum, 8"]), Some(Breach::Expression));
}

#[test]
fn a_wrong_guard_is_caught() {
    let found = breach(COUNTING, ["ult i8 %n, 100", "ule i8 %n, 100"]);
    assert!(matches!(found, Some(Breach::Range | Breach::Comparison)), "{found:?}");
}

#[test]
fn a_count_that_is_off_by_one_is_caught() {
    let text = looping(
        "%i = phi i8 [ 0, %entry ], [ %next, %loop ]  %next = add i8 %i, 1
         %stop = icmp ugt i8 %i, 5  %go = xor i1 %stop, true",
    );
    let early = check(&text, ["ugt", "uge"]).failure.unwrap();
    assert_eq!(early.breach, Breach::TripCount);
    assert_eq!(early.expected, "%loop takes 6 back edges");
    assert_eq!(early.observed, "in %loop on iteration 5, it takes 5, and the claim comes to 6");
    assert_eq!(breach(&text.replace("ugt", "uge"), ["uge", "ugt"]), Some(Breach::TripCount));
}

#[test]
fn a_wrong_flag_is_caught() {
    let text = looping(
        "%i = phi i8 [ %n, %entry ], [ %next, %loop ]  %next = add nsw i8 %i, 1
         %go = and i1 %go.on, true  call void @may_exit()",
    );
    assert_eq!(breach(&text, ["", ""]), None);
    assert_eq!(breach(&text, ["nsw", ""]), Some(Breach::NoWrap));
}

#[test]
fn an_endless_loop_that_is_said_to_end_is_caught() {
    let text = looping(
        "%x = phi i8 [ %n, %entry ], [ %y, %loop ]  %y = mul i8 %x, %x  %go = icmp ne i8 %y, 0",
    )
    .replace("on) {", "on) mustprogress {");
    assert_eq!(breach(&text, ["", ""]), None);
    assert_eq!(breach(&text, ["mustprogress", ""]), Some(Breach::TripBound));
}

#[test]
fn a_wrong_exit_value_is_caught() {
    let text = looping(
        "%i = phi i8 [ 0, %entry ], [ %next, %loop ]  %x = phi i8 [ 3, %entry ], [ %y, %loop ]
         %square = mul i8 %x, %x  %y = xor i8 %square, 5
         %next = add i8 %i, 1  %go = icmp ne i8 %next, 4",
    );
    assert_eq!(breach(&text, ["%square, 5", "%square, 6"]), Some(Breach::ExitValue));
}

#[test]
fn a_global_that_a_narrow_pointer_cannot_reach_refutes_nothing() {
    let text = "
        target datalayout = \"p:16:16\"
        @table = global [2 x i8] undef
        define void @f(i16 %i, i1 %reads) {
        entry: br i1 %reads, label %read, label %done
        read:  %at = getelementptr i8, ptr @table, i16 %i
               br label %done
        done:  ret void
        }";
    assert_eq!(breach(text, ["%at", "%at"]), None);
}
