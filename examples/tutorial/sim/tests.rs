mod system;

fn main() -> std::process::ExitCode {
    pinfall_core::test_main::<system::Shop>("cargo run --example sim --")
}
