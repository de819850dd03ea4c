//! The model loop against a real model.

use anyhow::{Result, ensure};

use crate::checklist::Checklist;
use crate::mcp::TASK;
use crate::process::{CommandExt, CommandOutput};
use crate::workspace::Product;

#[derive(clap::Args)]
#[group(id = "model-options")]
pub(super) struct Options {
    /// Also run the model loop with this model
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// Passed on to `mcp-agent solve`
    #[arg(long, value_name = "URL", requires = "model")]
    base_url: Option<String>,
    /// Passed on to `mcp-agent solve`
    #[arg(long, requires = "model")]
    api: Option<String>,
    /// Passed on to `mcp-agent solve`
    #[arg(long, value_name = "MODE", requires = "model")]
    tool_mode: Option<String>,
}

pub(super) fn verify_model_loop(product: &Product, options: &Options, checklist: &mut Checklist) {
    let Some(model) = &options.model else { return };
    let solve = |task| {
        let mut command = product.build_agent_command(&["solve", task, "--json", "--model", model]);
        for (flag, value) in [
            ("--base-url", &options.base_url),
            ("--api", &options.api),
            ("--tool-mode", &options.tool_mode),
        ] {
            command.args(value.iter().flat_map(|value| [flag, value]));
        }
        command.capture_output()
    };
    checklist.start_section(&format!("The model {model}"));
    checklist.record_outcome(
        "1234 * 567",
        solve("1234 * 567").and_then(|solved| verify_multiplication(&solved)),
    );
    checklist.record_outcome(
        TASK,
        solve(TASK).and_then(|solved| verify_correct_or_no_answer(&solved)),
    );
}

fn verify_multiplication(output: &CommandOutput) -> Result<String> {
    let answer = output.parse_json()?;
    let mut steps = answer["steps"].as_array().into_iter().flatten();
    let called = steps.any(|step| step["tool"] == "wf_arithmetic_multiply");
    ensure!(called && answer["result"] == 699_678, "got {answer}");
    Ok(format!(
        "699678, through wf_arithmetic_multiply, in {:.0?}",
        output.elapsed
    ))
}

fn verify_correct_or_no_answer(output: &CommandOutput) -> Result<String> {
    if output.status.code() == Some(1) && output.stdout.is_empty() {
        return Ok(format!("no answer, and exit 1: {}", output.stderr.trim()));
    }
    ensure!(output.parse_json()?["result"] == 1260, "{output}");
    Ok(format!("1260, in {:.0?}", output.elapsed))
}
