//! Debug records never influence a decision. Each function of the file tests is optimised as it is,
//! and with a record before every instruction, and must come out as the same code.

use mir_ir::{Function, Inst, Place, Text, Type};
use mir_transforms::{Options, Pipeline};

/// Each record names the instruction before it, as a front end's would.
fn with_records(function: &Function) -> Function {
    let mut copy = function.clone();
    for block in function.blocks() {
        let mut named = None;
        for (value, inst) in function.insts(block) {
            if !inst.leads_block() {
                let operand = named.unwrap_or_else(|| copy.int(false.into()));
                let ty = function.context().type_name(copy.ty(operand));
                let spelling =
                    format!("#dbg_value({ty} {}, !0, !DIExpression(), !0)", Text::OPERAND);
                let record = Inst::Record([operand][..].into(), copy.add_text(&spelling));
                copy.insert(Place::Before(value), record, Type::Void, "");
            }
            named = (function.ty(value) != Type::Void).then_some(value);
        }
    }
    copy
}

fn optimised_code(mut function: Function, pipeline: &Pipeline) -> String {
    pipeline.run(&mut function, &Options::default(), &mut ()).unwrap();
    let lines = function.blocks().flat_map(|block| function.lines(block));
    let records = lines.filter(|(_, inst)| matches!(inst, Inst::Record(..)));
    for record in Vec::from_iter(records.map(|(record, _)| record)) {
        function.remove(record);
    }
    function.to_string()
}

#[test]
fn records_change_no_code() {
    let pipelines =
        ["default", "indvars,loop-deletion", "loop-reduce"].map(|it| (it, it.parse().unwrap()));
    let root = concat!(env!("CARGO_MANIFEST_DIR"), "/tests");
    let files = walkdir::WalkDir::new(root).sort_by_file_name().into_iter();
    // Some of the files are no IR, and some are wrong on purpose.
    let modules = files.map(|file| file.unwrap().into_path()).filter_map(|path| {
        let module = mir_parser::parse(&std::fs::read_to_string(&path).ok()?).ok()?;
        Some((path, module))
    });
    let mut compared = 0;
    for (path, module) in modules {
        for function in module.functions().filter(|it| mir_ssa::verify(it).is_empty()) {
            for (passes, pipeline) in &pipelines {
                let [plain, recorded] = [function.clone(), with_records(function)]
                    .map(|it| optimised_code(it, pipeline));
                assert_eq!(plain, recorded, "{} after {passes}", path.display());
            }
            compared += 1;
        }
    }
    assert!(compared > 400, "only {compared} functions were read");
}
