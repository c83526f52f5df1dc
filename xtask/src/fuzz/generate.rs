//! A random module with one function, `@f`, made of loops.

use fastrand::Rng;
use mir_ir::{BinaryOp, Predicate};

use super::bodies::{OTHERS, SOLVABLE};
use super::controls::CONTROLS;
use super::writer::{Scope, Term, Writer, number};

const TARGETS: &[(u32, [&str; 2])] = &[
    (6, ["e-i64:64-i128:128-n8:16:32:64", "x86_64-unknown-linux-gnu"]),
    (2, ["", ""]),
    (1, ["e-i64:64-i128:128-n32:64", "aarch64-unknown-linux-gnu"]),
    (1, ["e-p:32:32-i64:64-n32", "riscv32-unknown-elf"]),
    (1, ["E-i64:64-n32:64", "powerpc64-unknown-linux-gnu"]),
];

/// The lines that a function may need.
const GLOBALS: &str = r#"@table = constant [12 x i8] c"\03\01\04\01\05\09\02\07\05\03\00\00"
@cells = global [300 x i32] zeroinitializer
declare i64 @observe(i64)
declare i64 @log(i64) nounwind willreturn
declare i64 @pure(i64) nounwind willreturn memory(none)
declare void @panic() noreturn
declare void @llvm.trap()
declare void @llvm.assume(i1)
!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.mustprogress"}"#;

/// Picks from a table of weights.
pub fn weighted<T: Copy>(rng: &mut Rng, table: &[(u32, T)]) -> T {
    let ticket = rng.u32(..table.iter().map(|entry| entry.0).sum::<u32>());
    let mut tickets = table.iter().flat_map(|&(weight, item)| (0..weight).map(move |_| item));
    tickets.nth(ticket as usize).expect("the ticket is below the total")
}

/// The text of the module. Its variables are still in stack slots.
pub fn module(rng: Rng) -> String {
    let mut writer = Writer::new(rng);
    for _ in 0..writer.pick(&[1, 1, 1, 1, 1, 2, 2, 3]) {
        let result = writer.any_loop(None);
        writer.results.push(result);
    }
    let results = writer.results.clone();
    let result = writer.digest(&results);
    let result = writer.resize(&result, 64);
    writer.line(format_args!("ret i64 {result}"));

    let mut parameters: Vec<String> = Vec::new();
    for Term { text, width } in writer.parameters.clone() {
        let noundef = if writer.chance(50) { "noundef " } else { "" };
        // Poison in a range is the harder case: a `freeze` may turn it into a number outside.
        let low = writer.rng.i8(-8..4);
        let range = match width > 4 && writer.chance(if noundef.is_empty() { 30 } else { 8 }) {
            true => format!("range(i{width} {low}, {}) ", writer.rng.i8(low + 1..16)),
            false => String::new(),
        };
        parameters.push(format!("i{width} {noundef}{range}{text}"));
    }
    let pointers = ["%p", "%q"].iter().filter(|name| writer.text.contains(&format!("ptr {name},")));
    parameters.extend(pointers.map(|name| format!("ptr {name}")));
    let [layout, triple] = weighted(&mut writer.rng, TARGETS);
    let attributes = if writer.chance(20) { " mustprogress" } else { "" };
    let Writer { slots, text, declarations, .. } = writer;
    let declarations = declarations.into_iter().collect::<Vec<_>>().join("\n");
    format!(
        "target datalayout = \"{layout}\"\ntarget triple = \"{triple}\"\n\n\
         define i64 @f({}){attributes} {{\nentry:\n{slots}{text}}}\n\n{declarations}\n{GLOBALS}\n",
        parameters.join(", ")
    )
}

impl Writer {
    /// Writes a statement, which in this percentage of cases may have a closed form.
    pub fn statement(&mut self, solvable: u8) {
        let table = if self.chance(solvable) { SOLVABLE } else { OTHERS };
        weighted(&mut self.rng, table)(self);
    }

    /// One value that depends on all of `terms`.
    fn digest(&mut self, terms: &[Term]) -> Term {
        let Some((first, rest)) = terms.split_first() else { return number(32, 0) };
        let width = terms.iter().map(|term| term.width).max().unwrap_or(1);
        rest.iter().fold(self.resize(first, width), |digest, term| {
            let term = self.resize(term, width);
            let scaled = self.flagged(BinaryOp::Mul, "", &digest, &number(width, 37));
            self.flagged(BinaryOp::Add, "", &scaled, &term)
        })
    }

    /// Writes a loop and returns its result. Its first accumulator starts at `carried`.
    pub fn any_loop(&mut self, carried: Option<Term>) -> Term {
        let [head, exit] = ["loop", "exit"].map(|stem| self.name(stem));
        let before = std::mem::take(&mut self.text);
        self.scopes.push(Scope { before, exit: exit.clone(), ..Scope::default() });
        let control = weighted(&mut self.rng, CONTROLS)(self);
        let first_of_body = self.scope().variables.len();
        self.carried = carried;

        let tests_first = self.chance(35);
        if !tests_first && self.chance(55) {
            let enters = (control.test)(self);
            self.leave_unless(&enters, &exit);
        }
        while self.chance(15) {
            self.guard(&exit);
        }
        self.line(format_args!("br label %{head}"));
        self.start(&head);
        if tests_first {
            let goes_on = (control.test)(self);
            self.leave_unless(&goes_on, &exit);
        }
        let (solvable, steps_first) = (self.pick(&[100, 100, 50, 15]), self.chance(10));
        if steps_first {
            (control.step)(self);
        }
        for _ in 0..self.pick(&[0, 1, 1, 1, 1, 1, 2, 2, 2, 3]) {
            self.statement(solvable);
        }
        let early_test = (!tests_first && self.chance(20)).then(|| (control.test)(self));
        if !steps_first {
            (control.step)(self);
        }
        let metadata = if self.chance(15) { ", !llvm.loop !0" } else { "" };
        if tests_first {
            self.line(format_args!("br label %{head}{metadata}"));
        } else {
            let goes_on = early_test.unwrap_or_else(|| (control.test)(self));
            self.branch(&goes_on, [&head, &exit], metadata);
        }
        self.start(&exit);

        self.carried = None;
        let scope = self.scopes.pop().expect("the loop's scope is the last");
        self.text.insert_str(0, &scope.before);
        let mut results = Vec::new();
        for (index, &variable) in scope.variables.iter().enumerate() {
            let is_only = first_of_body == scope.variables.len();
            if self.chance(if index < first_of_body && !is_only { 25 } else { 85 }) {
                results.push(self.get(variable));
            }
        }
        self.digest(&results)
    }

    /// Skips the loop unless its invariants compare in some way.
    fn guard(&mut self, exit: &str) {
        let known = self.scope().invariants.clone();
        let a = self.rng.choice(known).unwrap_or_else(|| self.invariant(self.width));
        let (predicate, b) = (self.pick(&Predicate::ALL[1..]), self.operand(a.width, 65));
        let holds = self.compare(predicate, &a, &b);
        self.leave_unless(&holds, exit);
    }
}
