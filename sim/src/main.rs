//! The `pinfall` program.

fn main() -> std::process::ExitCode {
    pinfall_core::main::<pinfall::Gateway>()
}
