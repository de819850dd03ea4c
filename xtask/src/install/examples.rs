//! Turns the Rust examples of the manual into one source file, so that CI compiles them.

use anyhow::{Result, ensure};

use crate::workspace::get_workspace_root;

/// The imports that the examples omit. An example's own imports shadow these.
const PRELUDE: &str = "\
#![allow(unused)]
use mcp_agent_client::{Client, agent::Agent};
use mcp_arithmetic_server::*;
use serde_json::json;
";

/// Wraps each `rust` code block of `docs/*.md` in an async function.
pub(super) fn generate_source() -> Result<String> {
    let mut source = PRELUDE.to_owned();
    let mut example_count = 0;
    for entry in get_workspace_root().join("docs").read_dir()? {
        let path = entry?.path();
        if path.extension().is_none_or(|extension| extension != "md") {
            continue;
        }
        for block in std::fs::read_to_string(&path)?.split("```rust\n").skip(1) {
            let code = block.split_once("```").map_or(block, |(code, _)| code);
            example_count += 1;
            source += &format!(
                "// {}\nasync fn example_{example_count}() -> Result<(), Box<dyn std::error::Error>> {{\n\
                 {code}Ok(())\n}}\n",
                path.display()
            );
        }
    }
    ensure!(example_count > 0, "docs/ contains no Rust example");
    Ok(source)
}
