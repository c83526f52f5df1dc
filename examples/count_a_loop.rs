//! Builds `i = 0; do i += 4; while (i < 4 * n);` and asks how often it goes round.
//!
//! Run it with `cargo run --example count_a_loop`.

use mir_ir::{BinaryOp, Builder, CastOp, Flags, Function, Predicate, Type};
use mir_scev::Scev;
use mir_ssa::Flow;

fn main() {
    let mut function = Function::new(Default::default(), "walk", Type::Void);
    let n = function.add_parameter(Type::Int(32), "n");
    let [entry, body, exit] = ["entry", "loop", "exit"].map(|name| function.add_block(name));

    let mut build = Builder::new(&mut function, entry);
    let [zero, four] = [0, 4].map(|number| build.int(64, number));
    let wide = build.cast(CastOp::ZExt, n, Type::Int(64), "wide");
    let end = build.binary(BinaryOp::Mul, Flags::empty(), [wide, four], "end");
    build.jump(body);

    build.switch_to(body);
    let i = build.phi(Type::Int(64), "i");
    let next = build.binary(BinaryOp::Add, Flags::empty(), [i, four], "next");
    let again = build.icmp(Predicate::Ult, [next, end], "again");
    build.branch(again, [body, exit]);
    build.set_incoming(i, entry, zero);
    build.set_incoming(i, body, next);

    build.switch_to(exit);
    build.ret(None);

    let flow = Flow::new(&function);
    let (scev, names) = (Scev::new(&flow), function.names());
    for l in flow.loops() {
        match scev.counts(l).exact() {
            Ok(count) => println!("back edges: {}", scev.display(count, &names)),
            Err(cause) => println!("no count: {cause}"),
        }
    }
}
