//! Each analysis against its definition, and each rewrite against a walk, on random graphs.

use std::collections::{BTreeSet, HashMap};

use fastrand::Rng;
use mir_ir::{BinaryOp, Block, Builder, Flags, Function, Inst, Int, Switch, Type, Value};
use mir_ssa::{Flow, FlowCache, close_loops, promote_slots, simplify_loops, verify};

type Blocks = BTreeSet<Block>;

/// Up to 14 blocks with any edges. Each adds to one of three slots and may show the sum.
fn random_function(rng: &mut Rng) -> Function {
    let mut function = Function::new(Default::default(), "f", Type::Void);
    let [choice, shown] = [Type::Int(32), Type::PTR].map(|ty| function.add_parameter(ty, ""));
    let blocks: Vec<Block> = (0..rng.usize(2..15)).map(|_| function.add_block("")).collect();
    let mut build = Builder::new(&mut function, blocks[0]);
    let slots = [1, 2, 3].map(|start| {
        let (slot, start) = (build.alloca(Type::Int(32), ""), build.int(32, start));
        build.store(start, slot);
        slot
    });
    for (index, &block) in blocks.iter().enumerate() {
        build.switch_to(block);
        let operands = [(); 2].map(|()| build.load(Type::Int(32), slots[rng.usize(..3)], ""));
        let sum = build.binary(BinaryOp::Add, Flags::empty(), operands, "");
        build.store(sum, if rng.bool() { shown } else { slots[rng.usize(..3)] });
        // Edges to near blocks make nests, and edges to any block make irreducible cycles.
        let near = index.saturating_sub(2).max(1)..blocks.len().min(index + 3);
        let edges = if index == 0 { 1 } else { [0, 1, 1, 2, 2, 2, 2, 3][rng.usize(..8)] };
        let target = |_| {
            blocks[if rng.u8(..4) == 0 {
                rng.usize(1..blocks.len())
            } else {
                rng.usize(near.clone())
            }]
        };
        let terminator = match (0..edges).map(target).collect::<Vec<_>>()[..] {
            [] => Inst::Return(None),
            [only] => Inst::Jump(only),
            [default, ref cases @ ..] => {
                let cases = (0..).map(|case| Int::new(32, case)).zip(cases.iter().copied());
                Inst::Switch(Switch::new(choice, default, cases).into())
            }
        };
        build.inst(terminator, Type::Void, Flags::empty(), "");
    }
    function
}

fn for_random_functions(check: impl Fn(Function, &mut Rng)) {
    for mut rng in (0..1000).map(Rng::with_seed) {
        check(random_function(&mut rng), &mut rng);
    }
}

/// The ends of the paths from `start` that take only `allowed` edges.
fn reach(function: &Function, start: Block, allowed: impl Fn(Block, Block) -> bool) -> Blocks {
    let (mut seen, mut pending) = (Blocks::from([start]), vec![start]);
    while let Some(from) = pending.pop() {
        let targets = function.successors(from).iter();
        pending.extend(targets.filter(|&&to| allowed(from, to) && seen.insert(to)));
    }
    seen
}

fn dominates(function: &Function, a: Block, b: Block) -> bool {
    a == b || !reach(function, function.entry(), |from, _| from != a).contains(&b)
}

fn set(blocks: &[Block]) -> Blocks {
    blocks.iter().copied().collect()
}

#[test]
fn dominators_and_frontiers_meet_their_definitions() {
    for_random_functions(|function, _| {
        let flow = Flow::new(&function);
        let (all, frontiers) = (flow.order(), flow.frontiers());
        let those = |test: &dyn Fn(Block) -> bool| -> Vec<Block> {
            all.iter().copied().filter(|&block| test(block)).collect()
        };
        let dominates = |a, b| dominates(&function, a, b);
        assert_eq!(set(all), reach(&function, function.entry(), |_, _| true));
        for &a in all {
            assert_eq!(flow.predecessors(a), those(&|from| function.successors(from).contains(&a)));
            assert_eq!(flow.idom(a), those(&|b| b != a && dominates(b, a)).pop());
            assert_eq!(flow.dominated(a), those(&|b| flow.idom(b) == Some(a)));
            let borders = |b| flow.predecessors(b).iter().any(|&from| dominates(a, from));
            assert_eq!(frontiers[a], those(&|b| borders(b) && (a == b || !dominates(a, b))));
            for b in function.blocks() {
                assert_eq!(flow.dominates(a, b), dominates(a, b));
            }
            for &b in all {
                let above = those(&|c| flow.dominates(c, a) && flow.dominates(c, b));
                assert_eq!(Some(&flow.common_dominator(a, b)), above.last());
            }
        }
    });
}

#[test]
fn loops_meet_their_definition() {
    for_random_functions(|function, _| {
        let flow = Flow::new(&function);
        // Irreducible means that a cycle is left when the back edges are gone.
        let has_cycle = |blocks: &[Block]| {
            let forward = |from, to| blocks.contains(&to) && !flow.dominates(to, from);
            blocks.iter().any(|&block| {
                let mut onward =
                    function.successors(block).iter().filter(|&&to| forward(block, to));
                onward.any(|&to| reach(&function, to, forward).contains(&block))
            })
        };
        assert_eq!(flow.is_irreducible(), has_cycle(flow.order()));
        for &header in flow.order() {
            let mut latches = flow.predecessors(header).to_vec();
            latches.retain(|&from| flow.dominates(header, from));
            assert_eq!(flow.loop_headed_by(header).is_some(), !latches.is_empty());
            let Some(l) = flow.loop_headed_by(header) else { continue };
            let mut body = flow.order().to_vec();
            body.retain(|&block| {
                let onward = reach(&function, block, |_, to| to != header);
                latches.iter().any(|latch| onward.contains(latch))
            });
            assert_eq!((flow.blocks(l), flow.latches(l)), (&body[..], &latches[..]));
            assert_eq!(flow.has_irreducible_cycle(l), has_cycle(&body));

            let around: Vec<_> =
                flow.loops().rev().filter(|&outer| flow.encloses(outer, l)).collect();
            assert_eq!(flow.loops_around(header).collect::<Vec<_>>(), around);
            assert_eq!(flow.depth(l) as usize, around.len());
            let children = flow.loops().filter(|&inner| flow.parent(inner) == Some(l));
            assert_eq!(flow.children(l), children.collect::<Vec<_>>());
            let pairs =
                body.iter().flat_map(|&from| flow.order().iter().map(move |&to| (from, to)));
            let exits = pairs
                .filter(|(from, to)| function.successors(*from).contains(to) && !body.contains(to));
            assert_eq!(flow.exit_edges(l), exits.collect::<Vec<_>>());
        }
        for &to in flow.order().iter().filter(|_| !flow.is_irreducible()) {
            let goes_forward = |&from: &Block| flow.position(from) < flow.position(to);
            assert!(
                flow.predecessors(to)
                    .iter()
                    .all(|from| goes_forward(from) || flow.dominates(to, *from))
            );
        }
    });
}

#[test]
fn the_order_ignores_the_text_and_the_cache_follows_edits() {
    for_random_functions(|mut function, rng| {
        let mut flows = FlowCache::default();
        let order = flows.flow(&function).order().to_vec();
        let mut blocks: Vec<Block> = function.blocks().skip(1).collect();
        rng.shuffle(&mut blocks);
        blocks.iter().for_each(|&block| function.move_block_before(block, None));
        assert_eq!(Flow::new(&function).order(), order);

        let from = order[rng.usize(..order.len())];
        if let Some(&old) = function.successors(from).last() {
            function.redirect(from, old, blocks[0]);
        }
        let (cached, fresh) = (flows.flow(&function), Flow::new(&function));
        assert_eq!(cached.order(), fresh.order());
        assert!(
            blocks.iter().all(|&block| cached.predecessors(block) == fresh.predecessors(block))
        );
    });
}

/// What is shown along a path on which `seed` makes the first 30 choices.
fn walk(function: &Function, seed: u64) -> Vec<u64> {
    let (mut rng, mut choices, mut shown) = (Rng::with_seed(seed), 0, Vec::new());
    // A slot's entry is its contents.
    let mut values = HashMap::<Value, u64>::new();
    let read = |values: &HashMap<Value, u64>, value| match function.as_int(value) {
        Some(int) => int.to_u64().unwrap(),
        None => values[&value],
    };
    let (mut from, mut block) = (function.entry(), function.entry());
    for _ in 0..2000 {
        let arriving =
            |(value, phi): (Value, &mir_ir::Phi)| (value, read(&values, phi.get(from).unwrap()));
        let arrived: Vec<_> = function.phis(block).map(arriving).collect();
        values.extend(arrived);
        for (value, inst) in function.insts(block) {
            match *inst {
                Inst::Binary(_, [a, b]) => {
                    _ = values.insert(value, read(&values, a).wrapping_add(read(&values, b)))
                }
                Inst::Load(slot, _) => _ = values.insert(value, values[&slot]),
                Inst::Store([stored, to], _) if function.inst(to).is_none() => {
                    shown.push(read(&values, stored))
                }
                Inst::Store([stored, slot], _) => _ = values.insert(slot, read(&values, stored)),
                _ => {}
            }
        }
        let targets = function.successors(block);
        choices += usize::from(targets.len() > 1);
        if targets.is_empty() || choices > 30 {
            break;
        }
        (from, block) =
            (block, targets[if targets.len() > 1 { rng.usize(..targets.len()) } else { 0 }]);
    }
    shown.truncate(50);
    shown
}

#[test]
fn each_form_holds_and_keeps_the_meaning() {
    for_random_functions(|mut function, rng| {
        let (original, flows) = (function.clone(), &mut FlowCache::default());
        let is_simplified = rng.bool();
        let mut apply =
            |function: &mut Function, rewrite: fn(&mut Function, &mut FlowCache) -> bool| {
                rewrite(function, flows);
                assert_eq!(verify(function), [], "{original}\n{function}");
                assert!(
                    (0..3).all(|seed| walk(function, seed) == walk(&original, seed)),
                    "{original}\n{function}"
                );
                assert!(!rewrite(function, flows), "a second run changed\n{function}");
            };

        apply(&mut function, promote_slots);
        let is_reducible = !Flow::new(&function).is_irreducible();
        for (value, inst) in function.all_insts() {
            assert!(!matches!(inst, Inst::Alloca(..) | Inst::Load(..)));
            let others: BTreeSet<_> =
                inst.operands().iter().filter(|&&other| other != value).collect();
            assert!(
                !is_reducible || function.phi(value).is_none() || others.len() > 1,
                "{function}"
            );
        }
        if is_simplified {
            apply(&mut function, simplify_loops);
        }
        apply(&mut function, close_loops);

        let flow = Flow::new(&function);
        assert!(!is_simplified || flow.loops().all(|l| flow.is_simple(l)), "{function}");
        for (user, inst) in function.all_insts() {
            let uses: Vec<(Block, Value)> = match inst {
                Inst::Phi(phi) => phi.entries().collect(),
                _ => inst
                    .operands()
                    .iter()
                    .map(|&used| (function.block_of(user).unwrap(), used))
                    .collect(),
            };
            let escapes = |&(block, used): &(Block, Value)| {
                function.block_of(used).is_some_and(|home| flow.leaves_loop(home, block))
            };
            assert!(!uses.iter().any(escapes), "{function}");
        }
    });
}
