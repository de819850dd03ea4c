//! The `mcp-arithmetic-server` binary.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    mcp_arithmetic_server::cli::main()
}
