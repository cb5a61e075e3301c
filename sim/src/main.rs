//! The `pinfall` program.

fn main() -> std::process::ExitCode {
    let arguments = Vec::from_iter(std::env::args_os());
    pinfall_programs::main(&arguments)
        .unwrap_or_else(|| pinfall_gateway_suite::main(arguments, pinfall_programs::describe))
}
