//! The `pinfall` program.

fn main() -> std::process::ExitCode {
    pinfall::cli::main()
}
