//! Inputs and runs in words.

use mir_interp::{Area, Byte, Datum, Event, EventKind, Executable, Fill, Input, Origin, Outcome};
use mir_interp::{Pointer, Region, Run, Site};
use mir_ir::{Diagnostic, FloatKind, Inst, Span, Type};

/// Puts one input of a function, and its runs, into words.
#[derive(Clone, Copy, Debug)]
pub struct Describe<'a> {
    subject: &'a Executable<'a>,
    input: &'a Input,
}

impl<'a> Describe<'a> {
    /// For the runs of `subject` on `input`.
    pub fn new(subject: &'a Executable<'a>, input: &'a Input) -> Self {
        Self { subject, input }
    }

    /// `@f(i32 5, ptr buffer0+256)`
    pub fn call(&self) -> String {
        let function = self.subject.function();
        let types = function.parameters().iter().map(|&parameter| function.ty(parameter));
        format!("@{}({})", function.name(), self.list(types, &self.input.arguments))
    }

    /// What memory from outside holds, unless that is zeros.
    pub fn world(&self) -> Option<String> {
        let contents = match self.input.world.fill {
            Fill::Zeros => return None,
            Fill::Small(size) => format!("small i{}s", size * 8),
            Fill::Pointers => "pointers".into(),
            _ => "random bytes".into(),
        };
        Some(format!("{contents} in outside memory (seed {})", self.input.world.seed))
    }

    /// The functions without a body whose results were made up in `run`, each with its `@name`.
    #[doc(hidden)]
    pub fn made_up(&self, run: &Run) -> impl Iterator<Item = (Region, String)> {
        let with_result = run.pretended.iter().filter(|&(_, &result)| result != Type::Void);
        let name = |callee| Some(format!("@{}", self.subject.program().global(callee)?.name));
        with_result.filter_map(move |(&callee, _)| Some((callee, name(callee)?)))
    }

    fn list(&self, types: impl Iterator<Item = Type>, data: &[Datum]) -> String {
        types.zip(data).map(|(ty, datum)| self.typed(ty, datum)).collect::<Vec<_>>().join(", ")
    }

    /// `i32 5`
    pub fn typed(&self, ty: Type, datum: &Datum) -> String {
        format!("{} {}", self.subject.function().context().type_name(ty), self.datum(ty, datum))
    }

    /// `5`, `poison` or `@table+8`
    pub fn datum(&self, ty: Type, datum: &Datum) -> String {
        match datum {
            Datum::Int(int) => match (ty, int.to_u64()) {
                (Type::Float(FloatKind::Float), Some(bits)) => {
                    format!("{:?}", f32::from_bits(bits as u32))
                }
                (Type::Float(FloatKind::Double), Some(bits)) => {
                    format!("{:?}", f64::from_bits(bits))
                }
                _ => int.to_string(),
            },
            Datum::Pointer(pointer) => self.pointer(*pointer),
            Datum::Aggregate(members) => {
                let context = self.subject.function().context();
                let types = (0..).map_while(|index| context.member_type(ty, index));
                format!("{{ {} }}", self.list(types, members))
            }
            Datum::Poison(_) => "poison".into(),
            _ => "undef".into(),
        }
    }

    fn pointer(&self, Pointer { address, region, .. }: Pointer) -> String {
        let start = match region.area {
            Area::Buffer => self.input.world.pointer(region.index as u8, 0).address,
            Area::Global => self.subject.program().start_of(region),
            Area::Stack => return format!("stack@{address:#x}"),
            _ if address == 0 => return "null".into(),
            _ => return format!("{address:#x}"),
        };
        match address.wrapping_sub(start).cast_signed() {
            // `@t-2` would read as an offset from `@t`.
            0 if !self.region(region).contains('-') => self.region(region),
            offset => format!("{}{offset:+}", self.region(region)),
        }
    }

    fn region(&self, region: Region) -> String {
        match self.subject.program().global(region) {
            Some(global) => format!("@{}", global.name),
            None if region.area == Area::Stack => {
                format!("the slot of argument {}", region.index + 1)
            }
            None => format!("buffer{}", region.index),
        }
    }

    pub(crate) fn byte(&self, region: Region, offset: usize, byte: Byte) -> String {
        let contents = match (byte, byte.bits()) {
            (_, Some(bits)) => format!("{bits:#04x}"),
            (Byte::Poison(_), _) => "poison".into(),
            _ => "undef".into(),
        };
        format!("{contents} in byte {offset} of {}", self.region(region))
    }

    /// `calls @put(i32 5)`
    pub fn event(&self, event: &Event) -> String {
        let (function, value) = self.subject.locate(event.site);
        let operands = match function.inst(value) {
            Some(Inst::Call(call)) => call.arguments(),
            _ => function.operands(value),
        };
        let arguments =
            self.list(operands.iter().map(|&operand| function.ty(operand)), &event.arguments);
        match event.kind {
            EventKind::Call(callee) => format!("calls {}({arguments})", self.region(callee)),
            EventKind::Trap => "traps".into(),
            EventKind::Load => format!("loads volatile {arguments}"),
            _ => format!("stores volatile {arguments}"),
        }
    }

    /// `returns i32 5`, or how else the run ends.
    pub fn outcome(&self, run: &Run) -> String {
        let text = match &run.outcome {
            Outcome::Returned(None) => "returns".into(),
            Outcome::Returned(Some(result)) => {
                format!("returns {}", self.typed(self.subject.function().header().returns, result))
            }
            Outcome::Stopped => "stops in a call that does not return".into(),
            Outcome::Undefined { site, fault, .. } => {
                format!("has undefined behaviour at `{}`: {fault}", self.inst(*site))
            }
            Outcome::Endless { must_progress: true, .. } => {
                "never ends, though it is promised to end".into()
            }
            Outcome::Endless { .. } => "never ends".into(),
            Outcome::Unsupported(site, what) => format!("reaches `{}`: {what}", self.inst(*site)),
            _ => format!("is still running after {} instructions", run.steps),
        };
        match poison_of(run) {
            Some(Origin { site: Some(site), cause, .. }) => {
                format!("{text}; the poison is from `{}`, where {cause}", self.inst(site))
            }
            _ => text,
        }
    }

    /// Why the run gave poison or no result, at its place in the source; `None` if all went well.
    pub fn problem(&self, run: &Run) -> Option<Diagnostic> {
        let call = self.call();
        let (span, message) = match run.outcome {
            Outcome::Returned(Some(Datum::Poison(_))) => {
                (self.subject.function().header().span, format!("{call} returns poison"))
            }
            Outcome::Returned(_) | Outcome::Stopped => return None,
            Outcome::Undefined { site, fault, .. } => {
                (self.span(site), format!("undefined behaviour in {call}: {fault}"))
            }
            Outcome::Endless { site, .. } => (self.span(site), format!("{call} never ends")),
            Outcome::Unsupported(site, what) => {
                (self.span(site), format!("cannot run {call}: {what}"))
            }
            _ => (self.subject.function().header().span, format!("{call} {}", self.outcome(run))),
        };
        let diagnostic = Diagnostic::new(span, message);
        Some(match poison_of(run) {
            Some(Origin { site: Some(site), cause, .. }) if !self.span(site).is_nowhere() => {
                diagnostic
                    .with_related(self.span(site), format!("the poison is from here: {cause}"))
            }
            Some(_) => diagnostic.with_note("the poison is a constant or an argument"),
            None => diagnostic,
        })
    }

    /// The place that best explains how the run ended.
    pub(crate) fn culprit(&self, run: &Run) -> Span {
        let site = match run.outcome {
            Outcome::Undefined { site, .. } | Outcome::Endless { site, .. } => Some(site),
            _ => poison_of(run).and_then(|origin| origin.site),
        };
        let span = site.map(|site| self.span(site)).filter(|span| !span.is_nowhere());
        span.unwrap_or(self.subject.function().header().span)
    }

    fn inst(&self, site: Site) -> String {
        let (function, value) = self.subject.locate(site);
        function.names().inst(value).lines().next().unwrap_or_default().into()
    }

    fn span(&self, site: Site) -> Span {
        let (function, value) = self.subject.locate(site);
        function.span(value)
    }
}

fn poison_of(run: &Run) -> Option<Origin> {
    match &run.outcome {
        Outcome::Returned(result) => result.as_ref()?.origin(),
        Outcome::Undefined { poison, .. } => *poison,
        _ => None,
    }
}
