fn main() -> std::process::ExitCode {
    pinfall_core::main::<redb_growth::fixed::Store>()
}
