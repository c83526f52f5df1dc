//! What ends a loop: one shape for each way of counting trips.

use mir_ir::BinaryOp::{AShr, Add, And, LShr, Mul, Or, SDiv, Shl, Sub, UDiv};
use mir_ir::{Intrinsic, Predicate, Sign};

use super::writer::{Term, Variable, Writer, number};

/// The two parts of a loop's head. Each may be written several times, or at several places.
pub struct Control {
    /// Writes the condition for going on.
    pub test: Box<dyn Fn(&mut Writer) -> Term>,
    /// Writes the step to the next trip.
    pub step: Box<dyn Fn(&mut Writer)>,
}

type Shape = fn(&mut Writer) -> Control;

/// Each shape with its weight.
pub const CONTROLS: &[(u32, Shape)] = &[
    (40, counter),
    (6, disguised_counter),
    (3, meeting_counters),
    (6, two_conditions),
    (5, pointer),
    (7, shift),
    (3, quadratic),
    (3, overflow_check),
    (3, inclusive_range),
    (5, stepping_test),
    (2, stepped_range),
    (2, table_search),
    (2, anything),
];

fn control(
    test: impl Fn(&mut Writer) -> Term + 'static,
    step: impl Fn(&mut Writer) + 'static,
) -> Control {
    Control { test: Box::new(test), step: Box::new(step) }
}

fn new_counter(writer: &mut Writer, first: &Term) -> Variable {
    let variable = writer.variable_from(first);
    writer.scope().counters.push(variable);
    variable
}

/// A variable that moves towards a bound.
struct Counter {
    variable: Variable,
    /// Mostly one that holds until the bound is reached.
    predicate: Predicate,
    step: Box<dyn Fn(&mut Writer)>,
}

impl Counter {
    fn new(writer: &mut Writer, rises: bool) -> Counter {
        let (width, sign) = (writer.any_width(), writer.any_sign());
        let first = match rises && writer.chance(35) {
            true => number(width, writer.pick(&[0, 0, 1])),
            false => writer.operand(width, 30),
        };
        let variable = new_counter(writer, &first);
        let (op, stride) = match (writer.rng.u8(..10), rises) {
            (..5, _) => (Add, number(width, if rises { 1 } else { -1 })),
            (5..7, false) => (Add, number(width, -writer.rng.i128(2..9))),
            (9, _) => (Add, writer.operand(width, 40)),
            _ => (if rises { Add } else { Sub }, writer.divisor(width)),
        };
        let flags = match (writer.rng.u8(..10), sign) {
            (..3, Sign::Signed) => "nsw ".into(),
            (..3, Sign::Unsigned) if rises || op == Sub => "nuw ".into(),
            _ if !rises && op == Add => writer.flags(&["nsw"]),
            _ => writer.flags(&["nuw", "nsw"]),
        };
        let predicate = match writer.rng.u8(..20) {
            ..9 => Predicate::less(sign),
            9..13 => Predicate::at_most(sign),
            13..18 => Predicate::Ne,
            _ => writer.pick(Predicate::ALL),
        };
        let detour = writer.chance(6).then(|| writer.any_width());
        let step = move |writer: &mut Writer| {
            let mut old = writer.get(variable);
            if let Some(other) = detour {
                let cast = writer.resize(&old, other);
                old = writer.resize(&cast, width);
            }
            let new = writer.flagged(op, &flags, &old, &stride);
            writer.set(variable, &new);
        };
        Counter {
            variable,
            predicate: if rises { predicate } else { predicate.swapped() },
            step: Box::new(step),
        }
    }

    fn any(writer: &mut Writer) -> Counter {
        let rises = writer.chance(70);
        Counter::new(writer, rises)
    }
}

/// `for (i = a; i < b; i += s)`
fn counter(writer: &mut Writer) -> Control {
    let Counter { variable, predicate, step } = Counter::any(writer);
    let bound = writer.operand(variable.width, 25);
    let test = move |writer: &mut Writer| {
        let value = writer.get(variable);
        writer.compare(predicate, &value, &bound)
    };
    control(test, step)
}

/// `(long)(i + c) < b`, `i * c < b`, `(i & c) != b`
fn disguised_counter(writer: &mut Writer) -> Control {
    let Counter { variable, predicate, step } = Counter::any(writer);
    let (width, sign) = (writer.pick(&[variable.width, 8, 32, 64]), writer.any_sign());
    let (op, operand) =
        (writer.pick(&[Add, Add, Add, Sub, Mul, And, UDiv]), writer.small(variable.width));
    let (bound, is_changed) =
        (writer.operand(width, 25), width == variable.width || writer.chance(40));
    let test = move |writer: &mut Writer| {
        let value = writer.get(variable);
        let value = if is_changed { writer.binary(op, &value, &operand) } else { value };
        let value = writer.extend(&value, width, sign);
        writer.compare(predicate, &value, &bound)
    };
    control(test, step)
}

/// `for (; i < j; i++, j--)`
fn meeting_counters(writer: &mut Writer) -> Control {
    let chases = writer.chance(20);
    let (low, high) = (Counter::new(writer, true), Counter::new(writer, chases));
    let test = move |writer: &mut Writer| {
        let [a, b] = [low.variable, high.variable].map(|variable| writer.get(variable));
        let b = writer.resize(&b, a.width);
        writer.compare(low.predicate, &a, &b)
    };
    control(test, move |writer| [&low.step, &high.step].iter().for_each(|step| step(writer)))
}

/// `i < n && j < m`, and the same with `||`
fn two_conditions(writer: &mut Writer) -> Control {
    let [a, b] = [counter(writer), counter(writer)];
    let needs_both = writer.chance(80);
    let test = move |writer: &mut Writer| {
        let [x, y] = [(a.test)(writer), (b.test)(writer)];
        match needs_both {
            true => writer.both(&x, &y),
            false if writer.chance(50) => writer.binary(Or, &x, &y),
            false => writer.select(&x, &number(1, 1), &y),
        }
    };
    control(test, move |writer| [&a.step, &b.step].iter().for_each(|step| step(writer)))
}

/// `for (q = p; q != p + n; q++) sum += *q`
fn pointer(writer: &mut Writer) -> Control {
    let (width, stride) = (writer.pick(&[8, 16, 32]), writer.pick(&[1, 1, 1, 2, -1]));
    let length = writer.operand(writer.width, 20);
    let cursor = writer.pointer_variable("%p");
    let end = writer.before_loop(|writer| writer.address("%p", width, &length));
    let predicate = writer.pick(&[
        Predicate::Ne,
        Predicate::Ne,
        Predicate::Ult,
        Predicate::Ule,
        Predicate::Slt,
    ]);
    let predicate = if stride < 0 { predicate.swapped() } else { predicate };
    let (sum, reads) = (writer.variable(width), writer.chance(50));
    let load = format!("load ptr, ptr {cursor}");
    let read_cursor = load.clone();
    let test = move |writer: &mut Writer| {
        let at = writer.emit(0, &read_cursor);
        writer.compare(predicate, &at, &end)
    };
    control(test, move |writer| {
        let at = writer.emit(0, &load);
        let item = match reads {
            true => writer.emit(width, format_args!("load i{width}, ptr {at}, align 1")),
            false if writer.chance(30) => {
                writer.emit(width, format_args!("ptrtoint ptr {at} to i{width}"))
            }
            false => number(width, 1),
        };
        writer.update(sum, Add, &item);
        let next = writer.address(&at.text, width, &number(64, stride));
        writer.line(format_args!("store ptr {next}, ptr {cursor}"));
    })
}

/// `while (x) x >>= 1`, `while (x < n) x <<= 1`, `while (x) x &= x - 1`, `while (x % 2 == 0) x /= 2`
fn shift(writer: &mut Writer) -> Control {
    let (width, sign) = (writer.any_width(), writer.any_sign());
    let first = writer.operand(width, 15);
    let variable = new_counter(writer, &first);
    let op = writer.pick(&[LShr, LShr, LShr, AShr, Shl, Shl, Mul, UDiv, SDiv, And, And]);
    let amount = if matches!(op, LShr | AShr | Shl) {
        writer.shift_amount(width)
    } else {
        writer.small(width)
    };
    let (mask, predicate, bound) = match writer.rng.u8(..10) {
        ..4 => (None, Predicate::Ne, number(width, 0)),
        4..6 => (
            Some(writer.pick(&[1, 1, 3, 1 << (width - 1).min(126)])),
            Predicate::Eq,
            number(width, 0),
        ),
        6 => (None, writer.pick(Predicate::ALL), writer.constant(width)),
        _ if matches!(op, Shl | Mul) => (None, Predicate::less(sign), writer.operand(width, 30)),
        _ => (None, Predicate::less(sign).swapped(), writer.operand(width, 70)),
    };
    let test = move |writer: &mut Writer| {
        let value = writer.get(variable);
        let value =
            mask.map_or(value.clone(), |mask| writer.binary(And, &value, &number(width, mask)));
        writer.compare(predicate, &value, &bound)
    };
    control(test, move |writer| {
        let old = writer.get(variable);
        let operand =
            if op == And { writer.binary(Add, &old, &number(width, -1)) } else { amount.clone() };
        writer.update(variable, op, &operand);
    })
}

/// `for (; x != b; x += d, d += c)`, and `i * i < b`
fn quadratic(writer: &mut Writer) -> Control {
    let width = writer.any_width();
    let [first, slope, curve, bound] =
        [90, 90, 95, 70].map(|constants| writer.operand(width, constants));
    let (value, delta) = (new_counter(writer, &first), new_counter(writer, &slope));
    let (predicate, is_square) =
        (writer.pick(&[Predicate::Ne, Predicate::Ult, Predicate::Slt]), writer.chance(30));
    let test = move |writer: &mut Writer| {
        let x = writer.get(if is_square { delta } else { value });
        let x = if is_square { writer.binary(Mul, &x, &x) } else { x };
        writer.compare(predicate, &x, &bound)
    };
    control(test, move |writer| {
        let by = writer.get(delta);
        writer.update(value, Add, &by);
        writer.update(delta, Add, &curve);
    })
}

/// `while let Some(next) = i.checked_add(s)`
fn overflow_check(writer: &mut Writer) -> Control {
    let width = writer.any_width();
    let (first, stride) = (writer.operand(width, 30), writer.divisor(width));
    let (variable, op) = (new_counter(writer, &first), writer.pick(&[Add, Add, Sub, Sub, Mul]));
    let fitted = writer.variable_from(&number(1, 1));
    control(
        move |writer| writer.get(fitted),
        move |writer| {
            let old = writer.get(variable);
            let [new, fits] = writer.checked(op, &old, &stride);
            writer.set(variable, &new);
            writer.set(fitted, &fits);
        },
    )
}

/// Rust's `a..=b` and its reverse: the counter stops at the bound, and a flag says so.
fn inclusive_range(writer: &mut Writer) -> Control {
    let (width, sign, rises) = (writer.any_width(), writer.any_sign(), writer.chance(70));
    let (first, last) = (writer.operand(width, 30), writer.operand(width, 15));
    let (variable, live) = (new_counter(writer, &first), writer.variable_from(&number(1, 1)));
    let facing = move |predicate: Predicate| if rises { predicate } else { predicate.swapped() };
    let bound = last.clone();
    let test = move |writer: &mut Writer| {
        let (value, live) = (writer.get(variable), writer.get(live));
        let within = writer.compare(facing(Predicate::at_most(sign)), &value, &bound);
        writer.both(&live, &within)
    };
    control(test, move |writer| {
        let (value, was_live) = (writer.get(variable), writer.get(live));
        let more = writer.compare(facing(Predicate::less(sign)), &value, &last);
        let stride = writer.extend(&more, width, Sign::Unsigned);
        writer.update(variable, if rises { Add } else { Sub }, &stride);
        let is_live =
            if writer.chance(50) { more } else { writer.select(&more, &was_live, &number(1, 0)) };
        writer.set(live, &is_live);
    })
}

/// Rust's `Range::next`: the test itself moves the counter, unless that has reached the bound.
fn stepping_test(writer: &mut Writer) -> Control {
    let Counter { variable, predicate, step } = Counter::any(writer);
    let (width, form) = (variable.width, writer.rng.u8(..5));
    let (bound, first) = (writer.operand(width, 40), writer.operand(width, 50));
    let item = new_counter(writer, &first);
    let test = move |writer: &mut Writer| {
        let old = writer.get(variable);
        let more = writer.compare(predicate, &old, &bound);
        step(writer);
        let stepped = writer.get(variable);
        let new = match form {
            0 => writer.select(&more, &stepped, &old),
            1 => {
                let sign = writer.any_sign();
                let stride = writer.extend(&more, width, sign);
                writer.binary(Add, &old, &stride)
            }
            2 => {
                let distance = writer.binary(Sub, &stepped, &old);
                let stride = writer.select(&more, &distance, &number(width, 0));
                writer.binary(Add, &stride, &old)
            }
            _ => {
                let op = if form == 3 { Intrinsic::USubSat } else { Intrinsic::UAddSat };
                writer.intrinsic(op, &[&old, &number(width, 1)])
            }
        };
        writer.set(item, &old);
        writer.set(variable, &new);
        more
    };
    control(test, |_| {})
}

/// Rust's `step_by`, which also ends when the counter wraps.
fn stepped_range(writer: &mut Writer) -> Control {
    let (width, less) = (writer.any_width(), Predicate::less(writer.any_sign()));
    let (first, stride, end) =
        (writer.operand(width, 30), writer.divisor(width), writer.invariant(width));
    let (variable, rose) = (new_counter(writer, &first), writer.variable_from(&number(1, 1)));
    let test = move |writer: &mut Writer| {
        let (value, rose) = (writer.get(variable), writer.get(rose));
        let within = writer.compare(less, &value, &end);
        writer.both(&rose, &within)
    };
    control(test, move |writer| {
        let old = writer.get(variable);
        let new = writer.flagged(Add, "", &old, &stride);
        let has_risen = writer.compare(less, &old, &new);
        writer.set(variable, &new);
        writer.set(rose, &has_risen);
    })
}

/// `for (i = c; table[i] != k; i++)`
fn table_search(writer: &mut Writer) -> Control {
    let first = number(writer.pick(&[8, 32, 64]), writer.rng.i128(0..4));
    let (variable, wanted) = (new_counter(writer, &first), number(8, writer.pick(&[0, 0, 7, 9])));
    let predicate = writer.pick(&[Predicate::Ne, Predicate::Sgt]);
    let test = move |writer: &mut Writer| {
        let index = writer.get(variable);
        let address = writer.address("@table", 8, &index);
        let item = writer.emit(8, format_args!("load i8, ptr {address}"));
        writer.compare(predicate, &item, &wanted)
    };
    control(test, move |writer| writer.update(variable, Add, &number(variable.width, 1)))
}

/// Any step from a constant, which only running the loop can count.
fn anything(writer: &mut Writer) -> Control {
    let width = writer.any_width();
    let [first, bound] = [(); 2].map(|()| writer.constant(width));
    let (variable, predicate) = (new_counter(writer, &first), writer.pick(Predicate::ALL));
    let test = move |writer: &mut Writer| {
        let value = writer.get(variable);
        writer.compare(predicate, &value, &bound)
    };
    control(test, move |writer| {
        let new = writer.expression(width, 2);
        writer.set(variable, &new);
    })
}
