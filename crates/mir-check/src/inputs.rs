//! Choosing the inputs of a function.
//!
//! Loops go wrong at the edges, and only a short loop can be run to its end. So the arguments of one
//! input are mostly small, or gather around one landmark: the end of a range, a power of two, or a
//! constant of the function. `@f(2147483640, 2147483647)` takes seven trips and meets the overflow.

use fastrand::Rng;
use mir_interp::{Datum, Executable, Fill, Input, Pointer, World};
use mir_ir::{Constant, FloatKind, GlobalKind, Inst, Int, Promises, Sign, Type, Whole};
use rustc_hash::FxHashSet;

/// Where a pointer argument points within its buffer, so that negative indices work too.
const LEAD: u16 = 256;
const FILLS: [Fill; 6] =
    [Fill::Small(4), Fill::Noise, Fill::Small(1), Fill::Small(8), Fill::Pointers, Fill::Zeros];

/// Up to `count` inputs for `subject`, the same each time: a few small ones, then edge cases.
pub fn sample_inputs(subject: &Executable, count: usize) -> Vec<Input> {
    Space::new(subject).map_or(Vec::new(), |space| space.samples(0).take(count).collect())
}

/// The inputs that a function can have.
pub(crate) struct Space<'a> {
    parameters: Vec<(Kind, &'a Promises)>,
    constants: Vec<&'a Int>,
    needs_world: bool,
}

enum Kind {
    Int(u32),
    Float(FloatKind),
    Pointer,
    /// Only this value is tried.
    Other(Datum),
}

impl<'a> Space<'a> {
    /// `None` if the interpreter can hold no value of some parameter's type.
    pub fn new(subject: &Executable<'a>) -> Option<Self> {
        let function = subject.function();
        let parameter = |&parameter| {
            let kind = match function.ty(parameter) {
                Type::Int(width) => Kind::Int(width),
                Type::Float(kind @ (FloatKind::Float | FloatKind::Double)) => Kind::Float(kind),
                Type::Ptr(_) => Kind::Pointer,
                ty => Kind::Other(subject.program().constant(ty, &Constant::Zero).ok()?),
            };
            Some((kind, function.promises(parameter)))
        };
        let parameters: Vec<_> =
            function.parameters().iter().map(parameter).collect::<Option<_>>()?;
        let mut needs_world = parameters.iter().any(|(kind, _)| matches!(kind, Kind::Pointer));
        let (mut constants, mut seen) = (Vec::new(), FxHashSet::default());
        for (_, inst) in function.all_insts() {
            if let Inst::Switch(switch) = inst {
                constants.extend(switch.cases().map(|(case, _)| case));
            }
            for &operand in inst.operands() {
                match function.as_constant(operand) {
                    Some(Constant::Int(int)) if seen.insert(int) => constants.push(int),
                    Some(&Constant::Address(global, _)) => {
                        needs_world |= match &function.context().global(global).kind {
                            GlobalKind::Variable(variable) => variable.initializer.is_none(),
                            _ => inst.builtin().is_none(),
                        };
                    }
                    _ => {}
                }
            }
        }
        Some(Space { parameters, constants, needs_world })
    }

    /// Whether anything besides the arguments may decide a run.
    pub fn needs_world(&self) -> bool {
        self.needs_world
    }

    /// Every list of arguments, poison among them, if there are at most `limit`.
    pub fn all(&self, limit: u64) -> Option<impl Iterator<Item = Input> + use<>> {
        let mut digits = Vec::new();
        for (kind, promises) in &self.parameters {
            let &Kind::Int(width) = kind else { return None };
            digits.push((width, 1u64.checked_shl(width)? + u64::from(!promises.noundef)));
        }
        let count = digits.iter().try_fold(1u64, |count, &(_, base)| count.checked_mul(base))?;
        (count <= limit).then_some((0..count).map(move |mut number| {
            Input::new(digits.iter().map(|&(width, base)| {
                let digit = number % base;
                number /= base;
                if digit >> width == 0 {
                    Int::new(width, digit.into()).into()
                } else {
                    Datum::POISON
                }
            }))
        }))
    }

    /// Random inputs without end. The first are small, so that they finish.
    pub fn samples(&self, seed: u64) -> impl Iterator<Item = Input> {
        let mut rng = Rng::with_seed(seed);
        (0..).map(move |index| self.sample(&mut rng, index < 3))
    }

    /// Inputs whose `i32` arguments are just large enough for their products to overflow, as unsigned
    /// and as signed numbers, while half of a product still fits. A loop of so many trips can still be
    /// run, but only before other runs have cut the fuel.
    pub fn overflowing_squares(&self) -> impl Iterator<Item = Input> {
        [65_537, 46_342].into_iter().filter_map(|root| self.with_each_i32(Int::new(32, root)))
    }

    fn with_each_i32(&self, root: Int) -> Option<Input> {
        let (mut input, mut has_any) = (self.sample(&mut Rng::with_seed(0), true), false);
        for ((kind, promises), argument) in self.parameters.iter().zip(&mut input.arguments) {
            if matches!(kind, Kind::Int(32)) && promises.allows(&root) {
                (*argument, has_any) = (root.clone().into(), true);
            }
        }
        has_any.then_some(input)
    }

    fn sample(&self, rng: &mut Rng, is_tame: bool) -> Input {
        let mut input = Input::default();
        if self.needs_world {
            input.world.fill = FILLS[rng.usize(..FILLS.len())];
            input.world.seed = rng.u32(..1000);
            if rng.u8(..16) == 0 {
                input.world.buffer_size = 1 << 14;
            }
        }
        let mut landmark = None;
        for (index, (kind, promises)) in self.parameters.iter().enumerate() {
            let argument = match *kind {
                _ if !is_tame && !promises.noundef && rng.u8(..32) == 0 => Datum::POISON,
                Kind::Int(width) => {
                    let int = match is_tame {
                        true => Int::new(width, rng.i128(1..12)),
                        false => self.integer(rng, width, &mut landmark),
                    };
                    within(int, promises, rng).into()
                }
                Kind::Float(kind) => float(rng, kind).into(),
                Kind::Pointer => self.pointer(rng, &input.world, index).into(),
                Kind::Other(ref datum) => datum.clone(),
            };
            input.arguments.push(argument);
        }
        input
    }

    /// `landmark` is what an earlier argument was near.
    fn integer(&self, rng: &mut Rng, width: u32, landmark: &mut Option<Int>) -> Int {
        let sign = Sign::BOTH[rng.usize(..2)];
        let constant = rng.choice(&self.constants).map(|constant| constant.resize(width, sign));
        let centre = match (rng.u8(..16), landmark.as_ref(), constant) {
            (..4, ..) => return Int::new(width, rng.i128(0..9)),
            (4, ..) => return Int::new(width, rng.i128(-40..140)),
            (5, ..) => return Int::new(width, rng.i128(-8..0)),
            (6, ..) => Int::new(width, rng.i128(..)).shr(rng.u32(..width) * rng.u32(..2), sign),
            (7..12, Some(landmark), _) => landmark.resize(width, sign),
            (7..10 | 12, _, Some(constant)) => constant,
            // Where a product with the constant starts to overflow.
            (13, _, Some(constant)) => {
                Int::max(width, sign).div_rem(&constant, sign).map_or(constant, |parts| parts.0)
            }
            (14, ..) => Int::power_of_two(width, rng.u32(..width)),
            _ => Int::max(width, sign),
        };
        let reach = [0, 1, 1, 4, 12][rng.usize(..5)];
        &*landmark.insert(centre) + &Int::new(width, rng.i128(-reach..=reach))
    }

    /// Mostly into a buffer of its own; sometimes into that of the first pointer.
    fn pointer(&self, rng: &mut Rng, world: &World, index: usize) -> Pointer {
        let promises = self.parameters[index].1;
        let is_pointer = |(kind, _): &&(Kind, &Promises)| matches!(kind, Kind::Pointer);
        let earlier = || self.parameters[..index].iter().filter(is_pointer);
        let shared =
            earlier().position(|(_, promises)| !promises.noalias).filter(|_| !promises.noalias);
        let stride = [1, 4, 8, 8][rng.usize(..4)].max(promises.align.min(64) as u16);
        match (rng.u8(..32), shared) {
            (0, _) if !promises.nonnull => Pointer::from_address(0),
            (..16, Some(buffer)) => world.pointer(buffer as u8, LEAD + stride * rng.u16(..12)),
            _ if promises.noalias => {
                world.pointer(World::unshared_buffer(earlier().count() as u8), LEAD)
            }
            _ => world.pointer(earlier().count() as u8, LEAD),
        }
    }
}

/// `int` if the parameter may have it, and else a number at one end of its range.
fn within(int: Int, promises: &Promises, rng: &mut Rng) -> Int {
    match promises.ranges.first().filter(|_| !promises.allows(&int)) {
        Some((low, _)) if rng.bool() => low.clone(),
        Some((_, high)) => high - &Int::new(high.width(), 1),
        None => int,
    }
}

fn float(rng: &mut Rng, kind: FloatKind) -> Int {
    let number = match rng.u8(..16) {
        0 => [f32::NAN, f32::INFINITY, -0.0, f32::MAX][rng.usize(..4)],
        _ => f32::from(rng.i8(-20..60)) / 4.0,
    };
    match kind {
        FloatKind::Float => Int::new(32, number.to_bits().into()),
        _ => Int::new(64, f64::from(number).to_bits().into()),
    }
}

/// Inputs that differ from `input` in one part and are simpler there, the boldest steps first.
pub(crate) fn simpler(input: Input) -> impl Iterator<Item = Input> {
    let plain = (input.world.fill != Fill::Zeros).then(|| {
        let mut plain = input.clone();
        (plain.world.fill, plain.world.seed) = (Fill::Zeros, 0);
        plain
    });
    let changes =
        (input.arguments.clone().into_iter().enumerate()).flat_map(|(index, argument)| {
            let candidates = argument.as_int().map(nearer_to_zero).unwrap_or_default();
            candidates.into_iter().map(move |candidate| (index, candidate))
        });
    plain.into_iter().chain(changes.map(move |(index, candidate)| {
        let mut smaller = input.clone();
        smaller.arguments[index] = candidate.into();
        smaller
    }))
}

/// The first few numbers; then a half, three quarters and so on of `int`, up to a neighbour.
fn nearer_to_zero(int: &Int) -> Vec<Int> {
    let number = int.to_big(Sign::Signed);
    let few = (0..8).map(Whole::from).take_while(|small| *small < number || *small < -&number);
    let steps = std::iter::successors(Some(&number / 2), |step| Some(step / 2));
    let nearer = steps.take_while(|step| *step != Whole::ZERO).take(64).map(|step| &number - step);
    few.chain(nearer).map(|candidate| Int::wrap(int.width(), &candidate)).collect()
}
