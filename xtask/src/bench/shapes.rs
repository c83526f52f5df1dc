//! Inputs that grow in one direction each. A careless analysis is quadratic or worse on every one.

/// A family of modules, one for each size.
pub struct Shape {
    pub name: &'static str,
    /// The size that the benchmark uses, beside a tenth of it.
    pub size: usize,
    pub text: fn(usize) -> String,
}

pub const SHAPES: &[Shape] = &[
    Shape { name: "functions", size: 20_000, text: functions },
    Shape { name: "dependent loops", size: 5_000, text: dependent_loops },
    Shape { name: "guarded loops", size: 5_000, text: guarded_loops },
    Shape { name: "nest depth", size: 1_000, text: nest },
    Shape { name: "chained products", size: 50_000, text: products },
    Shape { name: "chained addresses", size: 20_000, text: addresses },
    Shape { name: "counters", size: 5_000, text: counters },
    Shape { name: "exits", size: 5_000, text: exits },
    Shape { name: "switch cases", size: 20_000, text: switch },
    Shape { name: "assumptions", size: 5_000, text: assumptions },
    Shape { name: "loops in cases", size: 5_000, text: loops_in_cases },
    Shape { name: "stack slots", size: 20_000, text: slots },
    Shape { name: "irreducible cycles", size: 5_000, text: tangles },
    Shape { name: "phi entries", size: 20_000, text: wide_phi },
    Shape { name: "chained blocks", size: 50_000, text: blocks },
];

fn repeat(count: usize, piece: impl Fn(usize) -> String) -> String {
    (0..count).map(piece).collect()
}

fn define(name: usize, body: &str) -> String {
    format!("define i64 @f{name}(ptr %out, i64 %limit, i64 %seed) {{\n{body}}}\n")
}

/// Loop `k` runs from the block `before{k}` to the block `before{k + 1}`, which it opens.
fn filling_loop(k: usize, start: &str) -> String {
    let after = k + 1;
    format!(
        "fill{k}:
  %at{k} = phi i64 [ {start}, %before{k} ], [ %end{k}, %fill{k} ]
  %cell{k} = getelementptr inbounds i16, ptr %out, i64 %at{k}
  store i16 1, ptr %cell{k}
  %end{k} = add nuw i64 %at{k}, 5
  %again{k} = icmp ult i64 %end{k}, %limit
  br i1 %again{k}, label %fill{k}, label %before{after}
before{after}:
"
    )
}

fn functions(count: usize) -> String {
    let body =
        format!("before0:\n  br label %fill0\n{}  ret i64 %end0\n", filling_loop(0, "%seed"));
    repeat(count, |name| define(name, &body))
}

fn dependent_loops(count: usize) -> String {
    let loops = repeat(count, |k| {
        let last = if k == 0 { "%seed".into() } else { format!("%end{}", k - 1) };
        let fill = filling_loop(k, &format!("%from{k}"));
        format!("  %from{k} = mul i64 {last}, {last}\n  br label %fill{k}\n{fill}")
    });
    define(0, &format!("before0:\n{loops}  ret i64 %end{}\n", count - 1))
}

fn guarded_loops(count: usize) -> String {
    let loops = repeat(count, |k| {
        let test = format!("  %room{k} = icmp ugt i64 %limit, {k}\n");
        format!("{test}  br i1 %room{k}, label %fill{k}, label %full\n{}", filling_loop(k, "1"))
    });
    define(0, &format!("before0:\n{loops}  ret i64 0\nfull:\n  ret i64 1\n"))
}

fn nest(depth: usize) -> String {
    let heads = repeat(depth, |outer| {
        let k = outer + 1;
        format!(
            "  br label %head{k}\nhead{k}:
  %at{k} = phi i64 [ %at{outer}, %head{outer} ], [ %next{k}, %tail{k} ]
  store i64 %at{k}, ptr %out\n"
        )
    });
    let tails = repeat(depth, |done| {
        let (k, outer) = (depth - done, depth - done - 1);
        format!(
            "  %next{k} = add nuw i64 %at{k}, 1
  %again{k} = icmp ult i64 %next{k}, %limit
  br i1 %again{k}, label %head{k}, label %tail{outer}\ntail{outer}:\n"
        )
    });
    let middle = format!("  br label %tail{depth}\ntail{depth}:\n");
    define(0, &format!("head0:\n  %at0 = lshr i64 %seed, 1\n{heads}{middle}{tails}  ret i64 0\n"))
}

/// One loop over `%i`. Its `body` starts in the header and goes on to the block `latch`.
fn single_loop(body: &str, latch: &str, result: &str) -> String {
    let text = format!(
        "entry:
  br label %head
head:
  %i = phi i64 [ 0, %entry ], [ %next, %latch ]
{body}latch:
{latch}  %next = add nuw i64 %i, 1
  %again = icmp ult i64 %next, %limit
  br i1 %again, label %head, label %done
done:
  ret i64 {result}
"
    );
    define(0, &text)
}

const TO_LATCH: &str = "  br label %latch\n";

fn products(count: usize) -> String {
    let chain = repeat(count, |k| {
        format!("  %square{k} = mul i64 %z{k}, %z{k}\n  %z{} = sub i64 %square{k}, %i\n", k + 1)
    });
    single_loop(&format!("  %z0 = add i64 %seed, %i\n{chain}{TO_LATCH}"), "", &format!("%z{count}"))
}

fn counters(count: usize) -> String {
    let phis =
        repeat(count, |k| format!("  %at{k} = phi i64 [ {k}, %entry ], [ %next{k}, %latch ]\n"));
    let steps = repeat(count, |k| {
        format!(
            "  %cell{k} = getelementptr inbounds i16, ptr %out, i64 %at{k}
  store i16 1, ptr %cell{k}
  %next{k} = add nuw i64 %at{k}, {}\n",
            1 + k % 11
        )
    });
    single_loop(&(phis + TO_LATCH), &steps, "%next0")
}

/// Tests that each go on to the next, or else to `target`.
fn tests(count: usize, target: &str) -> String {
    repeat(count, |k| {
        format!(
            "  %bound{k} = or i64 %seed, {k}
  %within{k} = icmp slt i64 %i, %bound{k}
  br i1 %within{k}, label %passed{k}, label %{target}
passed{k}:
  store i64 {k}, ptr %out\n"
        )
    })
}

fn exits(count: usize) -> String {
    single_loop(&(tests(count, "done") + TO_LATCH), "", "%i")
}

fn wide_phi(count: usize) -> String {
    let entries = repeat(count, |k| format!(", [ {k}, %passed{k} ]"));
    let phi = format!("  %last = phi i64 [ %i, %head ]{entries}\n");
    single_loop(&(tests(count, "latch") + TO_LATCH), &phi, "%last")
}

fn switch(count: usize) -> String {
    let cases = repeat(count, |k| format!("    i64 {k}, label %case{k}\n"));
    let arms = repeat(count, |k| format!("case{k}:\n  store i64 {k}, ptr %out\n{TO_LATCH}"));
    single_loop(&format!("  switch i64 %i, label %latch [\n{cases}  ]\n{arms}"), "", "%i")
}

/// Each arm of a `switch` comes after all of them.
fn assumptions(count: usize) -> String {
    let assumed = repeat(count, |k| {
        let never = 1_000_000 + k;
        format!("  %ok{k} = icmp ne i64 %i, {never}\n  call void @llvm.assume(i1 %ok{k})\n")
    });
    let cases = repeat(count, |k| format!("    i64 {k}, label %case{k}\n"));
    let arms = repeat(count, |k| {
        format!("case{k}:\n  %sum{k} = add i64 %i, {k}\n  store i64 %sum{k}, ptr %out\n{TO_LATCH}")
    });
    let body = format!("{assumed}  switch i64 %seed, label %latch [\n{cases}  ]\n{arms}");
    single_loop(&body, "", "%i") + "declare void @llvm.assume(i1)\n"
}

/// Each arm of a `switch` is a loop that only counts, up to a bound with a constant expression.
fn loops_in_cases(count: usize) -> String {
    let cases = repeat(count, |k| format!("    i64 {k}, label %case{k}\n"));
    let arms = repeat(count, |k| {
        format!(
            "case{k}:
  %bound{k} = add i64 %limit, ptrtoint (ptr @f0 to i64)
  br label %count{k}
count{k}:
  %at{k} = phi i64 [ {k}, %case{k} ], [ %next{k}, %count{k} ]
  %next{k} = add nuw i64 %at{k}, 1
  %again{k} = icmp ult i64 %next{k}, %bound{k}
  br i1 %again{k}, label %count{k}, label %counted{k}
counted{k}:
  ret i64 %next{k}\n"
        )
    });
    define(0, &format!("  switch i64 %seed, label %none [\n{cases}  ]\n{arms}none:\n  ret i64 0\n"))
}

/// Slots that are all made at the start and read at the end. `set` goes on to the block `set{k}`.
fn slots_set_by(count: usize, set: impl Fn(usize) -> String) -> String {
    let made = repeat(count, |k| format!("  %slot{k} = alloca i64\n  store i64 0, ptr %slot{k}\n"));
    let written = repeat(count, |k| {
        format!("  %wanted{k} = load volatile i1, ptr %out\n{}set{k}:\n", set(k))
    });
    let read = repeat(count, |k| {
        format!("  %held{k} = load i64, ptr %slot{k}\n  store volatile i64 %held{k}, ptr %out\n")
    });
    define(0, &format!("{made}{written}{read}  ret i64 0\n"))
}

fn slots(count: usize) -> String {
    slots_set_by(count, |k| {
        format!(
            "  br i1 %wanted{k}, label %write{k}, label %set{k}
write{k}:
  store i64 %seed, ptr %slot{k}
  br label %set{k}\n"
        )
    })
}

/// Each slot is written in a cycle that has two ways in.
fn tangles(count: usize) -> String {
    slots_set_by(count, |k| {
        format!(
            "  br i1 %wanted{k}, label %write{k}, label %test{k}
write{k}:
  store i64 %seed, ptr %slot{k}
  br label %test{k}
test{k}:
  %again{k} = load volatile i1, ptr %out
  br i1 %again{k}, label %write{k}, label %set{k}\n"
        )
    })
}

/// Each address is the one before it plus another unknown.
fn addresses(count: usize) -> String {
    let offsets = repeat(count, |k| format!("  %offset{k} = load volatile i64, ptr %out\n"));
    let chain = repeat(count, |k| {
        let next = k + 1;
        format!(
            "  %at{next} = getelementptr i8, ptr %at{k}, i64 %offset{k}\n  store i8 0, ptr %at{next}\n"
        )
    });
    let first = "  %row = mul i64 %i, %seed\n  %at0 = getelementptr i8, ptr %out, i64 %row\n";
    single_loop(&format!("{first}{chain}{TO_LATCH}"), "", "%i").replacen(
        "entry:\n",
        &format!("entry:\n{offsets}"),
        1,
    )
}

fn blocks(count: usize) -> String {
    let chain =
        repeat(count, |k| format!("  br label %link{k}\nlink{k}:\n  store i64 %i, ptr %out\n"));
    single_loop(&(chain + TO_LATCH), "", "%i")
}

#[cfg(test)]
mod tests {
    use mir_transforms::{Options, Pipeline};

    use super::*;

    /// Allocations stand in for work: unlike time, they are the same on every run.
    fn work(text: &str, passes: &str) -> u64 {
        let pipeline: Pipeline = passes.parse().unwrap();
        let module = mir_parser::parse(text).unwrap();
        let allocated = allocation_counter::measure(|| {
            for function in module.functions() {
                pipeline.run(&mut function.clone(), &Options::default(), &mut ()).unwrap();
            }
        });
        allocated.bytes_total + 64 * allocated.count_total
    }

    /// The square of the product of all the counters of a nest.
    fn squared_nest(depth: usize) -> String {
        let factors = repeat(depth, |k| format!("  %p{} = mul i64 %p{k}, %at{}\n", k + 1, k + 1));
        let square =
            format!("  %square = mul i64 %p{depth}, %p{depth}\n  store i64 %square, ptr %out\n");
        let middle = format!("  br label %tail{depth}\n");
        let from_zero = |text: String, k| text.replace(&format!("[ %at{k}, "), "[ 0, ");
        let nest = (0..depth).fold(nest(depth), from_zero);
        nest.replace(&middle, &format!("  %p0 = add i64 0, 1\n{factors}{square}{middle}"))
    }

    #[test]
    fn multiplying_recurrences_is_not_exponential() {
        let [small, large] = [8, 16].map(|depth| work(&squared_nest(depth), "indvars"));
        assert!(large < 7 * small, "{small} then {large}");
    }

    /// A nest whose innermost loop raises a long sum to the 64th power, which the solver gives up on.
    fn nest_around_a_hard_loop(depth: usize) -> String {
        let heads = repeat(depth, |k| {
            let n = k + 1;
            format!(
                "br label %head{n}
                 head{n}: %i{n} = phi i8 [ 0, %head{k} ], [ %next{n}, %tail{n} ]\n"
            )
        });
        let powers = repeat(6, |k| format!("%p{} = mul i8 %p{k}, %p{k}\n", k + 1));
        let tails = repeat(depth, |k| {
            let n = depth - k;
            format!(
                "tail{n}: %next{n} = add i8 %i{n}, 1  %more{n} = icmp ult i8 %i{n}, %n
                 br i1 %more{n}, label %head{n}, label %tail{}\n",
                n - 1
            )
        });
        format!(
            "define i8 @f(i8 %a, i8 %b, i8 %c, i8 %d, i8 %n) {{
             head0: %ab = add i8 %a, %b  %cd = add i8 %c, %d  %all = add i8 %ab, %cd
             {heads} %p0 = add i8 %all, %i{depth} {powers} br label %tail{depth}
             {tails} tail0: ret i8 %p6 }}"
        )
    }

    #[test]
    fn a_loop_that_is_too_hard_is_not_tried_at_each_level() {
        let [small, large] =
            [2, 6].map(|depth| work(&nest_around_a_hard_loop(depth), "closed-form"));
        assert!(2 * large < 3 * small, "{small} then {large}");
    }

    #[test]
    fn work_grows_in_step_with_the_input() {
        for passes in ["loop(indvars,loop-deletion),loop-reduce", "default"] {
            for shape in SHAPES {
                let [small, large] = [200, 800].map(|size| work(&(shape.text)(size), passes));
                assert!(large < 7 * small, "{} under {passes}: {small} then {large}", shape.name);
            }
        }
    }
}
