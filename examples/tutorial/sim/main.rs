mod system;

fn main() -> std::process::ExitCode {
    pinfall_core::main::<system::Shop>()
}
