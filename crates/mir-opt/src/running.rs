//! `-run`: interpreting calls, and printing what they did.

use std::fmt::Write;

use mir_check::{CallError, Describe, parse_call};
use mir_interp::{Input, Options, Outcome, Program};
use mir_ir::{Function, Module};
use mir_parser::Level;

use crate::failure::Failure;
use crate::job::Job;
use crate::streams::{Stream, Streams};

/// How many events of a run are listed.
const MAX_EVENTS: usize = 100;

/// Reads a call from the command line.
pub(crate) fn parse<'m>(
    call: &str,
    module: &'m Module,
    program: &Program,
) -> Result<(&'m Function, Input), Failure> {
    parse_call(call, module, program).map_err(|error| match error {
        CallError::NoFunction(name) => no_function(&name, module),
        _ => Failure::usage(
            error.to_string(),
            "a call looks like '@f(10, true, i8 -1, null, @table, buffer0+16)'",
        ),
    })
}

/// The command line names a function that `module` does not define.
pub(crate) fn no_function(name: &str, module: &Module) -> Failure {
    let names = Vec::from_iter(module.functions().map(Function::name));
    // C++ and Rust wrap the name that the user wrote in a longer one.
    let mangled = names.iter().copied().filter(|it| !name.is_empty() && it.contains(name));
    let slip = mir_parser::closest(name, names.iter().copied());
    let help = match (slip.or(mangled.min_by_key(|it| it.len())), &names[..]) {
        (Some(meant), _) => format!("did you mean `@{meant}`?"),
        (None, []) => "it has no function with a body".into(),
        (None, [only]) => format!("it defines only `@{only}`"),
        (None, [first, others @ ..]) => format!("it defines `@{first}` and {} more", others.len()),
    };
    Failure::usage(CallError::NoFunction(name.into()).to_string(), help)
}

/// Runs each call of `-run`, until one gives no result.
pub(crate) fn run(job: &Job, module: &Module, streams: &mut Streams) -> Result<(), Failure> {
    let (flags, program) = (&job.arguments.checking, Program::new(module));
    for call in &flags.run {
        let (function, input) = parse(call, module, &program)?;
        let executable = program.load(function);
        let run = executable.run(&input, Options::with_fuel(flags.fuel));
        let describe = Describe::new(&executable, &input);

        let mut text = describe.call();
        _ = match &run.outcome {
            Outcome::Returned(Some(result)) => {
                writeln!(text, " = {}", describe.typed(function.header().returns, result))
            }
            Outcome::Returned(None) => writeln!(text, " returns"),
            _ => writeln!(text, " gives no result"),
        };
        for event in run.events.iter().take(MAX_EVENTS) {
            _ = writeln!(text, "  {}", describe.event(event));
        }
        if let Some(more @ 1..) = run.events.len().checked_sub(MAX_EVENTS) {
            _ = writeln!(text, "  and {more} more events");
        }
        let made_up = Vec::from_iter(describe.made_up(&run).map(|(_, name)| name));
        if !made_up.is_empty() {
            _ = writeln!(text, "  results made up, for want of a body: {}", made_up.join(", "));
        }
        _ = writeln!(text, "  instructions executed: {}", run.steps);
        streams.write(job.reports, &text)?;

        match (describe.problem(&run), &run.outcome) {
            (None, _) => {}
            (Some(poison), Outcome::Returned(_)) => {
                let warning =
                    job.source.render(&poison, Level::Warning, streams.colour(Stream::Errors));
                streams.write(Stream::Errors, &warning)?;
            }
            (Some(error), Outcome::OutOfFuel) => {
                return Err(job.refuse(job.source, vec![error.with_help("`-fuel=N` allows more")]));
            }
            (Some(mut error), outcome) => {
                // A correct program goes wrong when `malloc` gives it too little.
                let suspect = run.pretended.iter().min_by_key(|(_, result)| !result.is_ptr());
                if let Some(callee) = suspect.and_then(|(&callee, _)| program.global(callee))
                    && !matches!(outcome, Outcome::Unsupported(..))
                {
                    error.notes.push(format!(
                        "the cause may be that declared functions such as `@{}` do not run here: \
                         they write nothing, and return zero or a buffer of {} bytes",
                        callee.name, input.world.buffer_size
                    ));
                }
                return Err(job.refuse(job.source, vec![error]));
            }
        }
    }
    Ok(())
}
