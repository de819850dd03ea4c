//! Language model options, and the tool consent prompt.

use std::collections::HashSet;
use std::io::{self, IsTerminal, Write};
use std::num::NonZero;
use std::sync::Arc;

use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::agent::AgentError;
use crate::agent::model::{Api, Consent, ConsentPrompt, Endpoint, Model, ModelOptions, ToolMode};
use crate::report::escape::escape_line;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Model")]
pub(super) struct ModelArgs {
    /// Language model that selects the tools (on Azure, the deployment name).
    /// The API key is read from MCP_AGENT_API_KEY or the provider's standard variable
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    model: Option<String>,

    /// Base URL of the model API [default: inferred from the model name]
    #[arg(long, value_name = "URL", requires = "model")]
    base_url: Option<String>,

    /// API format of the base URL [default: the provider's; chat for an unknown host]
    #[arg(long, requires = "model")]
    api: Option<Api>,

    /// How tools are exposed to the model
    #[arg(long, value_name = "MODE", requires = "model")]
    #[arg(value_enum, default_value_t)]
    tool_mode: ToolMode,

    /// Let the model call tools that match GLOB and are not read-only, without a prompt; can be repeated
    #[arg(long, value_name = "GLOB", value_delimiter = ',', requires = "model")]
    allow: Vec<String>,

    /// Maximum number of model responses per task
    #[arg(long, value_name = "N", requires = "model", value_parser = parse_positive_integer)]
    #[arg(default_value_t = ModelOptions::default().max_turns)]
    max_turns: usize,

    /// Timeout for one task
    #[arg(long, value_name = "TIME", requires = "model")]
    #[arg(default_value_t = ModelOptions::default().max_time.into())]
    max_time: humantime::Duration,

    /// Maximum number of bytes of a tool result to send to the model
    #[arg(long, value_name = "N", requires = "model", value_parser = parse_positive_integer)]
    #[arg(default_value_t = ModelOptions::default().max_result_bytes)]
    max_result_bytes: usize,

    /// Maximum number of tokens per response [default: the provider's; 8192 on the Anthropic API]
    #[arg(long, value_name = "N", requires = "model")]
    max_tokens: Option<NonZero<u32>>,

    /// Sampling temperature, from 0 to 2 [default: the provider's]
    #[arg(long, value_name = "T", requires = "model", value_parser = parse_temperature)]
    temperature: Option<f64>,
}

impl ModelArgs {
    /// Returns `None` without `--model`. With `is_interactive`, stdin may be used for consent prompts.
    pub(super) fn build_model(&self, is_interactive: bool) -> Result<Option<Model>, AgentError> {
        let Some(name) = &self.model else {
            return Ok(None);
        };
        let endpoint = match &self.base_url {
            Some(base_url) => Endpoint::new(base_url, self.api)?,
            None => Endpoint::from_model_name(name, self.api)?,
        };
        let key = endpoint.select_key(|variable| std::env::var(variable).ok())?;
        let can_prompt = is_interactive && io::stdin().is_terminal() && io::stderr().is_terminal();
        let options = ModelOptions {
            tool_mode: self.tool_mode,
            consent: Consent::new(&self.allow, can_prompt.then(create_consent_prompt)),
            max_turns: self.max_turns,
            max_time: self.max_time.into(),
            max_result_bytes: self.max_result_bytes,
            max_tokens: self.max_tokens.map(NonZero::get),
            temperature: self.temperature,
        };
        Model::new(name, endpoint, key, options).map(Some)
    }
}

fn create_consent_prompt() -> ConsentPrompt {
    let approved_tools = Arc::new(Mutex::new(HashSet::new()));
    Arc::new(move |tool, arguments| {
        let (approved_tools, tool, arguments) =
            (approved_tools.clone(), tool.to_owned(), arguments.clone());
        let (sender, receiver) = oneshot::channel();
        // A detached thread, because the runtime's blocking pool would wait for the read after Ctrl-C.
        std::thread::spawn(move || {
            let is_allowed =
                prompt_for_consent(&mut approved_tools.lock(), tool, arguments.as_str());
            sender.send(is_allowed)
        });
        receiver.map(|answer| answer.unwrap_or(false)).boxed()
    })
}

fn prompt_for_consent(approved_tools: &mut HashSet<String>, tool: String, arguments: &str) -> bool {
    if approved_tools.contains(&tool) {
        return true;
    }
    let prompted = write!(
        io::stderr(),
        "The model requested {}, which is not read-only:\n  {}\nRun the tool? [y]es, [a]lways, [N]o: ",
        escape_line(&tool),
        escape_line(arguments)
    );
    if prompted.is_err() {
        return false;
    }
    let answer = io::stdin().lines().next().and_then(Result::ok);
    match answer.unwrap_or_default().trim().to_lowercase().as_str() {
        "y" | "yes" => true,
        "a" | "always" => approved_tools.insert(tool),
        _ => false,
    }
}

fn parse_positive_integer(text: &str) -> Result<usize, &'static str> {
    text.parse()
        .map(NonZero::get)
        .map_err(|_| "expected a positive integer")
}

fn parse_temperature(text: &str) -> Result<f64, &'static str> {
    match text.parse() {
        Ok(number @ 0.0..=2.0) => Ok(number),
        _ => Err("expected a number from 0 to 2"),
    }
}
