//! Random expressions are built twice: by the algebra, which folds, and as tables of numbers.

use mir_ir::Sign::{Signed, Unsigned};
use mir_ir::{Int, Predicate, Sign, Whole};
use mir_scev::{BitCount, Expr, Kind, NoWrap, Point, Scev};
use mir_ssa::Flow;

use crate::{Moment, function, named, numbers};

const TRIPS: u64 = 4;

/// An expression, and what it must be at each moment.
#[derive(Clone)]
struct Twin(Expr, Vec<Int>);

fn combine(scev: &Scev, random: &mut fastrand::Rng, a: &Twin, b: &Twin) -> Twin {
    let (x, y, width) = (a.0, b.0, scev.width(a.0));
    let sign = Sign::BOTH[random.usize(..2)];
    let each =
        |op: &dyn Fn(&Int, &Int) -> Int| a.1.iter().zip(&b.1).map(|(a, b)| op(a, b)).collect();
    let divide = |a: &Int, b: &Int| a.div_rem(b, Unsigned).unwrap_or((a.clone(), b.clone()));
    let pick = |a: &Int, b: &Int, keep: Predicate| if keep.holds(a, b) { a } else { b }.clone();
    let less = Predicate::less(sign);
    match random.u8(..14) {
        0 | 1 => Twin(scev.add(x, y), each(&|a, b| a + b)),
        2 => Twin(scev.sub(x, y), each(&|a, b| a - b)),
        3 | 4 => Twin(scev.mul(x, y), each(&|a, b| a * b)),
        5 => Twin(scev.udiv(x, y), each(&|a, b| divide(a, b).0)),
        6 => Twin(scev.urem(x, y), each(&|a, b| divide(a, b).1)),
        7 => Twin(scev.min(sign, &[x, y]), each(&|a, b| pick(a, b, less))),
        8 => Twin(scev.max(sign, &[x, y]), each(&|a, b| pick(b, a, less.swapped()))),
        9 => Twin(scev.min_seq(&[x, y]), each(&|a, b| pick(a, b, Predicate::Ult))),
        10 => {
            let narrow = random.u32(1..width);
            let there_and_back = scev.resize(scev.resize(x, narrow, sign), width, sign);
            Twin(there_and_back, each(&|a, _| a.resize(narrow, sign).resize(width, sign)))
        }
        11 => {
            // The high half of an extension shows a wrong one, which truncating alone would hide.
            let unit = scev.constant(Int::power_of_two(2 * width, width - 1));
            let high = scev.resize(scev.udiv(scev.resize(x, 2 * width, sign), unit), width, sign);
            Twin(high, each(&|a, _| a.shr(width - 1, sign)))
        }
        12 if !b.1.iter().any(Int::is_zero) => {
            let up =
                |(whole, rest): (Int, Int)| &whole + &Int::new(width, (!rest.is_zero()).into());
            Twin(scev.div_ceil(x, y), each(&|a, b| up(divide(a, b))))
        }
        _ => Twin(
            scev.count_bits(BitCount::Ones, x),
            each(&|a, _| Int::new(width, a.count_ones().into())),
        ),
    }
}

fn check_folds(width: u32, seeds: u64) {
    let function = function(&format!(
        "define void @f(i{width} %a, i{width} %b) {{
         entry: br label %loop
         loop:
           %i = phi i{width} [ 0, %entry ], [ %next, %loop ]
           %next = add i{width} %i, 1
           %more = icmp ne i{width} %next, {TRIPS}
           br i1 %more, label %loop, label %exit
         exit: ret void }}"
    ));
    let (flow, numbers) = (Flow::new(&function), numbers(width));
    let pairs: Vec<[&Int; 2]> =
        numbers.iter().flat_map(|a| numbers.iter().map(move |b| [a, b])).collect();
    let moments: Vec<_> =
        pairs.iter().flat_map(|pair| (0..TRIPS).map(move |k| (pair, k))).collect();
    let l = flow.loops().next().unwrap();
    for seed in 0..seeds {
        let (scev, mut random) = (Scev::new(&flow), fastrand::Rng::with_seed(seed));
        let at = |e: Expr, index: usize| {
            let (arguments, iteration) = moments[index];
            scev.evaluate(e, &mut Moment { function: &function, arguments, iteration }).unwrap()
        };
        let values = [function.parameters()[0], function.parameters()[1], named(&function, "i")];
        let constants = [(); 3].map(|()| scev.constant(random.choice(&numbers).unwrap().clone()));
        let leaves = values.map(|value| scev.expr(value).unwrap()).into_iter().chain(constants);
        let mut pool: Vec<Twin> =
            leaves.map(|e| Twin(e, (0..moments.len()).map(|m| at(e, m)).collect())).collect();
        for _ in 0..10 {
            let [a, b] = [(); 2].map(|()| random.choice(&pool).unwrap());
            let Twin(e, table) = combine(&scev, &mut random, a, b);
            let shown = format!("seed {seed}: {}", scev.display(e, &function.names()));
            // Two terms may take a short cut, which must do no worse than the general fold.
            let zero = scev.int(width, 0);
            assert_eq!(scev.add(e, b.0), scev.sum(&[e, b.0, zero]), "{shown}");
            let (short, general) = (scev.sub(e, b.0), scev.sum(&[e, scev.neg(b.0), zero]));
            assert!(short == general || scev.size(short) < scev.size(general), "{shown}");
            let (range, predicate) = (scev.range(e), *random.choice(Predicate::ALL).unwrap());
            let decided = scev.decide(predicate, [e, a.0], Point::In(flow.header(l)));
            let last = scev.at_iteration(e, l, scev.int(8, TRIPS as i128 - 1)).unwrap();
            for (index, expected) in table.iter().enumerate() {
                assert_eq!(at(e, index), *expected, "{shown}");
                assert!(range.contains(expected), "{shown}: {range:?}");
                assert!(
                    decided
                        .is_none_or(|(truth, _)| truth == predicate.holds(expected, &a.1[index])),
                    "{shown}"
                );
                assert!(moments[index].1 + 1 < TRIPS || at(last, index) == *expected, "{shown}");
                for sign in [Unsigned, Signed] {
                    let operands =
                        scev.operands(e).iter().map(|&part| at(part, index).to_big(sign));
                    let exact = match scev.kind(e) {
                        _ if scev.no_wrap(e, NoWrap::from(sign)).is_none() => continue,
                        Kind::Add => operands.sum::<Whole>(),
                        Kind::Mul => operands.product(),
                        _ if moments[index].1 == 0 => continue,
                        _ => {
                            let before = &table[index - 1];
                            before.to_big(sign) + (expected - before).to_big(sign)
                        }
                    };
                    assert_eq!(exact, expected.to_big(sign), "{shown} wraps");
                }
            }
            pool.push(Twin(e, table));
        }
    }
}

#[test]
fn folds_keep_every_value_of_three_bits() {
    check_folds(3, 600);
}

#[test]
fn folds_keep_every_value_of_four_bits() {
    check_folds(4, 150);
}

#[test]
fn folds_keep_the_edge_values_of_128_bits() {
    check_folds(128, 100);
}

#[test]
fn a_multiple_of_the_divisor_is_not_rounded_up() {
    let function = function("define void @f(i8 %n) { ret void }");
    let flow = Flow::new(&function);
    let scev = Scev::new(&flow);
    let [four, eight] = [4, 8].map(|number| scev.int(8, number));
    let multiple = scev.mul(four, scev.expr(function.parameters()[0]).unwrap());
    assert_eq!(scev.div_ceil(multiple, four), scev.udiv(multiple, four));
    assert_ne!(scev.div_ceil(multiple, eight), scev.udiv(multiple, eight));
}
