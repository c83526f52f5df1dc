//! What scalar evolution knows of each loop and value, as notes.

use mir_ir::{Block, Function, GepStep, Inst, Int, Sign, Value, Whole};
use mir_scev::{ExitCount, Expr, Kind, NoCount};
use mir_ssa::Loop;
use serde::Serialize;

use crate::notation::MAX_NODES;
use crate::note::{Note, Position, counted, kind_of};
use crate::{Explainer, Narrator};

/// A loop lists this many of its exits.
const MAX_EXITS: usize = 16;
/// A longer count is written only once.
const MAX_REPEATED: usize = 32;

/// Which part of a function to explain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Focus<'a> {
    /// Each loop, with its phis, the addresses that move in it and the values that leave it.
    Loops,
    /// The value with this name, such as `%i`, or the loop with this header.
    Name(&'a str),
    /// Each loop, and each integer and pointer.
    Everything,
}

/// What is known of one function, and why.
#[derive(Clone, Debug, Serialize)]
pub struct Facts {
    #[serde(skip)]
    pub(crate) function: String,
    pub(crate) loops: Vec<LoopFacts>,
    pub(crate) values: Vec<ValueFacts>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct LoopFacts {
    pub header: String,
    pub parent: Option<String>,
    pub position: Option<Position>,
    back_edges: Option<String>,
    trips: Option<String>,
    max_back_edges: Option<String>,
    /// Why there is no count, from the nearest cause to the root.
    causes: Vec<String>,
    pub notes: Vec<Note>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct ValueFacts {
    name: String,
    pub instruction: String,
    /// The header of the loop that it is in, or that it carries a value out of.
    #[serde(rename = "loop")]
    pub header: Option<String>,
    pub position: Option<Position>,
    expression: Option<String>,
    formula: Option<String>,
    unsigned: Option<[String; 2]>,
    signed: Option<[String; 2]>,
    pub notes: Vec<Note>,
}

impl Facts {
    /// Whether the focus matched nothing.
    pub fn is_empty(&self) -> bool {
        self.loops.is_empty() && self.values.is_empty()
    }
}

impl Explainer<'_> {
    /// Explains `function`, which is one of the module's or was made from one by passes. May panic
    /// on another, as [`Program::load`](mir_interp::Program::load) does.
    pub fn facts(&self, function: &Function, focus: Focus) -> Facts {
        self.narrate(function, |narrator| narrator.facts(focus))
    }
}

impl Narrator<'_> {
    pub(crate) fn facts(&self, focus: Focus) -> Facts {
        let function = self.function;
        let is_wanted = |&value: &Value| match focus {
            Focus::Name(name) => {
                function.ty(value) != mir_ir::Type::Void && self.names.value(value) == name
            }
            Focus::Everything => self.scev.expr(value).is_some() || function.phi(value).is_some(),
            Focus::Loops => self.is_prominent(value),
        };
        let insts = function.all_insts().map(|(value, _)| value);
        let values = function.parameters().iter().copied().chain(insts).filter(is_wanted);
        let loops = self.flow.loops().filter(|&l| match focus {
            Focus::Name(name) => self.loop_name(l) == name,
            _ => true,
        });
        Facts {
            function: function.name().into(),
            loops: loops.map(|l| self.loop_facts(l)).collect(),
            values: values.map(|value| self.value_facts(value)).collect(),
        }
    }

    pub(crate) fn loop_of(&self, value: Value) -> Option<Loop> {
        self.flow.loop_of(self.function.block_of(value)?)
    }

    /// Whether `value` is a recurrence of the loop that it stands in.
    pub(crate) fn is_recurrence(&self, value: Value) -> bool {
        let in_loop = self.loop_of(value).and_then(|l| Some((self.scev.expr(value)?, l)));
        in_loop.is_some_and(|(e, l)| self.scev.as_recurrence(e, l).is_some())
    }

    pub(crate) fn is_header_phi(&self, value: Value) -> bool {
        let block = self.function.phi(value).and(self.function.block_of(value));
        block.is_some_and(|block| self.flow.loop_headed_by(block).is_some())
    }

    fn is_prominent(&self, value: Value) -> bool {
        match self.function.inst(value) {
            Some(Inst::Phi(_)) => self.is_header_phi(value) || self.carried_out(value).is_some(),
            Some(Inst::Gep(..)) => self.is_recurrence(value),
            _ => false,
        }
    }

    /// If `phi` has one input, and that comes out of a loop: the input and the outermost such loop.
    pub(crate) fn carried_out(&self, phi: Value) -> Option<(Value, Loop)> {
        let (&input, others) =
            self.function.phi(phi).and(self.function.operands(phi).split_first())?;
        let (inside, outside) = (self.function.block_of(input)?, self.function.block_of(phi)?);
        let left = self.loop_left_between(inside, outside)?;
        others.iter().all(|&other| other == input).then_some((input, left))
    }

    /// The outermost loop that holds `from` and not `to`.
    pub(crate) fn loop_left_between(&self, from: Block, to: Block) -> Option<Loop> {
        self.flow.loops_around(from).take_while(|&l| !self.flow.contains(l, to)).last()
    }

    /// The value of the input that `value` stands for. A phi that LCSSA has added is in no line of
    /// it, and has the position of what it carries out.
    pub(crate) fn as_written(&self, mut value: Value) -> Value {
        while let Some((input, _)) = self.carried_out(value)
            && self.function.span(input) == self.function.span(value)
        {
            value = input;
        }
        value
    }

    pub(crate) fn written_name(&self, value: Value) -> String {
        self.names.value(self.as_written(value))
    }

    fn loop_facts(&self, l: Loop) -> LoopFacts {
        let counts = self.scev.counts(l);
        let mut notes = self.count_notes(l);
        notes.extend(counts.exits().iter().take(MAX_EXITS).map(|exit| self.exit_note(l, exit)));
        if let Some(more @ 1..) = counts.exits().len().checked_sub(MAX_EXITS) {
            notes.push(Note::new("exit", format!("and {more} more")));
        }
        if counts.exits().is_empty() {
            notes.push(Note::new("exit", "none: no edge leaves the loop"));
        }
        let cause = counts.exact().err().map(|cause| self.bound_before_wrap(cause, l));
        let mut causes = Vec::from_iter(cause.as_ref().map(kind_of));
        if let Some(NoCount::Varies(value)) = cause {
            causes.extend(self.chain(value, Some(l)).iter().map(|link| kind_of(&link.why)));
        }
        LoopFacts {
            header: self.loop_name(l),
            parent: self.flow.parent(l).map(|parent| self.loop_name(parent)),
            position: self.loop_position(l),
            back_edges: counts.exact().ok().map(|count| self.reading(count, Sign::Unsigned)),
            trips: counts.exact().ok().map(|count| self.trips(count)),
            max_back_edges: counts.constant_max().map(|most| unsigned(most).to_string()),
            causes,
            notes,
        }
    }

    fn trips(&self, back_edges: Expr) -> String {
        match self.scev.as_constant(back_edges) {
            Some(count) => (unsigned(count) + Whole::ONE).to_string(),
            None => {
                let one = self.scev.int(self.scev.width(back_edges), 1);
                self.formula(self.scev.add(back_edges, one))
            }
        }
    }

    /// How often `l` runs, in trips and in back edges.
    pub(crate) fn count_notes(&self, l: Loop) -> Vec<Note> {
        let counts = self.scev.counts(l);
        let is_symbolic = |&e: &Expr| self.scev.as_constant(e).is_none();
        // One more than the greatest number of its width is 0.
        let caveat = |count| match counts.constant_max() {
            Some(most) if most.is_all_ones() && most.width() == self.scev.width(count) => {
                Some(format!("0 stands for 2^{}", most.width()))
            }
            _ => None,
        };
        let is_doomed = counts.constant_max().is_some()
            && counts.exits().iter().all(|exit| exit.exact() == Err(NoCount::NeverTaken));
        let fate = "no exit is ever taken, so a run that goes on past that is undefined";
        let warning = is_doomed.then(|| Note::new("warning", fate));
        let Ok(count) = counts.exact() else {
            let symbolic = counts.symbolic_max().filter(is_symbolic).map(|most| {
                self.trips(most) + &caveat(most).map(|it| format!(" ({it})")).unwrap_or_default()
            });
            let constant =
                counts.constant_max().map(|most| (unsigned(most) + Whole::ONE).to_string());
            let bounds = symbolic.into_iter().chain(constant).zip([",", " and"]);
            let bounds = bounds.map(|(most, joint)| format!("{joint} at most {most}"));
            let trips = Note::new("trips", format!("unknown{}", bounds.collect::<String>()));
            return vec![trips.with(warning)];
        };
        let mut back_edges = self.reading(count, Sign::Unsigned);
        let mut trips = match back_edges.len() > MAX_REPEATED {
            true => "one more than the back edges".into(),
            false => {
                back_edges += ", one fewer than the trips";
                format!("{}, which is how often the header runs", self.trips(count))
            }
        };
        if let Some(most) = counts.constant_max().filter(|_| is_symbolic(&count)) {
            back_edges += &format!(", and at most {}", unsigned(most));
            trips.extend(caveat(count).map(|it| format!("; {it}")));
        }
        vec![
            Note::new("trips", trips).with(warning),
            Note::new("back edges", back_edges).with(self.glossary(count)),
        ]
    }

    fn exit_note(&self, l: Loop, exit: &ExitCount) -> Note {
        let (block, from) = (exit.block(), self.names.block(exit.block()));
        let rule = exit.rule().map(|rule| self.rule(rule, l, block));
        let note = match exit.exact() {
            Ok(count) => {
                let (is_told, count) =
                    (self.scev.counts(l).exact() == Ok(count), self.reading(count, Sign::Unsigned));
                let count =
                    if is_told && count.len() > MAX_REPEATED { "that many" } else { &count };
                let count = counted(count, "back edge");
                Note::new("exit", format!("from {from}, after {count}")).with(rule)
            }
            Err(NoCount::NeverTaken) => Note::new("exit", format!("from {from}, never taken"))
                .with(self.why_never_taken(l, block)),
            Err(cause) => {
                let bound = exit.symbolic_max().map(|most| {
                    let most = counted(self.reading(most, Sign::Unsigned), "back edge");
                    Note::new("bound", format!("at most {most}")).with(rule)
                });
                Note::new("exit", format!("from {from}, not counted"))
                    .with([self.no_count(cause, l, block).at(None)])
                    .with(bound)
            }
        };
        note.at(self.test_position(block))
    }

    fn test_position(&self, block: Block) -> Option<Position> {
        self.position(self.function.terminator(block)?.0)
    }

    fn value_facts(&self, value: Value) -> ValueFacts {
        let (expr, range) = (self.scev.expr(value), self.scev.value_range(value));
        let carried = self.carried_out(value);
        let mut notes = Vec::from_iter(self.lone_phi_note(value));
        match expr {
            None => notes.push(Note::new("formula", "none: it is no integer and no pointer")),
            Some(_) if self.scev.why_opaque(value).is_some() => {
                // An exit value may be known, and too large to stand for the phi.
                let exit_value = carried.map(|(input, l)| self.exit_value_in_full(input, l, value));
                let mut causes = self.why_unknown(value, self.loop_of(value));
                // The first is on the line of the value itself.
                causes[0].position = None;
                notes.push(exit_value.unwrap_or(Note::new("formula", "none").with(causes)));
            }
            Some(e) => notes.extend(self.expression_notes(value, e)),
        }
        if !self.function.ty(value).is_ptr() {
            notes.extend(self.range_note(value));
        }
        if let Some(l) = self.loop_of(value).filter(|_| self.is_recurrence(value)) {
            notes.extend(self.wrapping_notes(value));
            notes.push(self.on_last_trip(value, l));
        }
        let ends =
            |sign| range.as_ref().map(|it| [it.min(sign), it.max(sign)].map(Whole::to_string));
        ValueFacts {
            name: self.names.value(value),
            instruction: self.brief(value),
            header: carried.map(|(_, l)| l).or(self.loop_of(value)).map(|l| self.loop_name(l)),
            position: self.position(value),
            expression: self.expression(value),
            formula: expr
                .filter(|_| self.scev.why_opaque(value).is_none())
                .map(|e| self.formula(e)),
            unsigned: ends(Sign::Unsigned),
            signed: ends(Sign::Signed),
            notes,
        }
    }

    /// Whether the recurrence `value` can wrap, and what that means for widening it.
    fn wrapping_notes(&self, value: Value) -> Vec<Note> {
        let mut notes = self.promises(value);
        let casts = notes.iter().map(|note| if note.topic == "nsw" { "`sext`" } else { "`zext`" });
        let casts = casts.collect::<Vec<_>>().join(" or ");
        if notes.is_empty() {
            notes.push(Note::new("wrapping", "not ruled out, so the formula may overflow too"));
        } else if self.is_header_phi(value)
            && self.function.ty(value).int_width().is_some_and(|width| width < 64)
        {
            let text = format!("possible, as its {casts} is a recurrence too");
            notes.push(Note::new("widening", text));
        }
        notes
    }

    /// The expression of `value` as the analysis prints it.
    fn expression(&self, value: Value) -> Option<String> {
        self.scev.expr(value).filter(|&e| self.scev.size(e) <= MAX_NODES)?;
        Some(self.scev.display_value(value, &self.names)?.to_string())
    }

    pub(crate) fn lone_phi_note(&self, phi: Value) -> Option<Note> {
        let Some((input, l)) = self.carried_out(phi) else {
            let text = "its block has one predecessor, so it is only a copy";
            return (self.function.phi(phi)?.entries().len() == 1)
                .then(|| Note::new("one input", text));
        };
        let text = format!(
            "it carries {} out of the loop {}. In loop-closed form (LCSSA) only such phis use a \
             loop's values from outside, so a pass that rewrites the loop has one place to update",
            self.names.value(input),
            self.loop_name(l)
        );
        Some(Note::new("one input", text))
    }

    fn expression_notes(&self, value: Value, e: Expr) -> Vec<Note> {
        let mut loops: Vec<_> = (self.parts(e).into_iter())
            .filter_map(|part| match *self.scev.kind(part) {
                Kind::Recurrence(l) => Some(l),
                _ => None,
            })
            .collect();
        loops.sort_by_key(|&l| self.flow.depth(l));
        loops.dedup();
        let legend = loops.iter().enumerate().map(|(index, &l)| {
            let (k, header) = (self.iteration(l), self.loop_name(l));
            match index {
                0 => format!(", where {k} = 0, 1, ... counts the trips of {header}"),
                _ => format!(", and {k} those of {header}"),
            }
        });
        let legend: String = legend.collect();
        let text = format!("{} = {}{legend}", self.names.value(value), self.formula(e));
        let glossary = self.carried_out(value).map(|_| self.glossary(e)).unwrap_or_default();
        let formula = Note::new("formula", text).with(glossary);
        match (self.scev.kind(e), self.expression(value)) {
            (Kind::Recurrence(_), Some(expression)) => {
                let text = format!("{expression}: {}", self.movement(value, e));
                vec![Note::new("recurrence", text), formula]
            }
            _ => vec![formula],
        }
    }

    /// The recurrence `e` of `value` in plain words.
    fn movement(&self, value: Value, e: Expr) -> String {
        let operands = self.scev.operands(e);
        let (start, step) = (self.formula(operands[0]), self.formula(operands[1]));
        let unit = match (self.function.ty(value).is_ptr(), self.elements(value, operands[1])) {
            (true, Some(elements)) => format!(" bytes ({elements})"),
            (true, None) => " bytes".into(),
            (false, _) => String::new(),
        };
        let unit = if step == "1" { unit.replace("bytes", "byte") } else { unit };
        match &operands[2..] {
            [] => format!("starts at {start} and adds {step}{unit} on each trip"),
            [growth] => format!(
                "starts at {start}; its step starts at {step}{unit} and grows by {}",
                self.formula(*growth)
            ),
            _ => format!("starts at {start}; on each trip, each part adds the part to its right"),
        }
    }

    /// A `step` in bytes as a number of the elements that the `getelementptr` behind `value` indexes.
    fn elements(&self, value: Value, step: Expr) -> Option<String> {
        let (function, l) = (self.function, self.loop_of(value)?);
        let next = function.phi(value).and_then(|phi| phi.get(self.flow.latch(l)?));
        let Inst::Gep(ty, operands) = function.inst(next.unwrap_or(value))? else { return None };
        let size =
            function.gep_steps(*ty, &operands[1..])?.iter().rev().find_map(|step| match *step {
                GepStep::Element(_, size) => Some(size),
                GepStep::Field(_) => None,
            })?;
        let bytes = self.scev.as_constant(step)?.to_i128(Sign::Signed)?;
        let count =
            bytes.checked_div(size.into()).filter(|count| count * i128::from(size) == bytes)?;
        (size > 1).then(|| format!("{} of {size} bytes", counted(count, "element")))
    }
}

fn unsigned(int: &Int) -> Whole {
    int.to_big(Sign::Unsigned)
}
