//! Searches for arguments that each tool accepts, and then covers its `enum` values.
//!
//! The calls of one round are concurrent. Each round uses the results and errors of the earlier ones.

use std::path::Path;
use std::sync::Arc;

use futures_util::future::join_all;

use super::sending::ObservedCalls;
use crate::checker::coverage::outcome::{
    get_response_text, is_environment_error, is_real_success, is_undispatched,
};
use crate::checker::probes::prelude::*;
use crate::json_schema::generate::{
    Access, Feedback, GeneratedArguments, GenerationInput, ValuePool, generate_arguments,
    generate_boundary_variant, generate_enum_variants,
};
use crate::transport::Target;

const MAX_ROUNDS: usize = 6;
/// The number of rounds in which a tool may wait for another's result to supply an id or a path.
const MAX_WAITING_ROUNDS: usize = 3;
const MAX_ENUM_CALLS_PER_TOOL: usize = 24;
const MAX_ENUM_CALLS: usize = 100;
const MAX_BOUNDARY_CALLS: usize = 8;
const MAX_LISTED_RESOURCES: usize = 3;

/// The search for one tool, or for one set of the arguments that the user supplied for it.
struct Search<'a> {
    tool: &'a Arc<CallableTool>,
    supplied: &'a Value,
    feedback: Feedback,
    tried_arguments: Vec<Value>,
    remaining_attempts: usize,
}

/// The calls that vary arguments which have worked.
struct VariantQueue {
    pending: Vec<Arc<CallableTool>>,
    remaining_enum_calls: usize,
    remaining_boundary_calls: usize,
}

/// Returns the answered calls, each with whether it belongs in `CallSet::first_calls`.
pub(super) async fn search_arguments(
    sender: &ObservedCalls<'_>,
    tools: &[&Arc<CallableTool>],
    pool: &mut ValuePool,
) -> Vec<(ToolCall, bool)> {
    let cx = sender.cx;
    let mut searches = Vec::from_iter(
        tools
            .iter()
            .flat_map(|tool| Search::list_for_tool(cx, tool)),
    );
    if !searches.is_empty() {
        seed_pool(cx, pool).await;
    }
    let mut variants = VariantQueue {
        pending: Vec::new(),
        remaining_enum_calls: MAX_ENUM_CALLS,
        remaining_boundary_calls: MAX_BOUNDARY_CALLS,
    };
    let (mut attempted_calls, mut variant_calls) = (Vec::new(), Vec::new());
    for round in 0..=MAX_ROUNDS {
        let attempts = plan_round(&searches, pool, round);
        if attempts.is_empty() && variants.pending.is_empty() {
            break;
        }
        let attempted = attempts.iter().map(|(index, arguments)| {
            searches[*index]
                .tool
                .with_arguments(arguments.value.clone())
        });
        let sends = Vec::from_iter(
            attempted
                .chain(variants.pending.drain(..))
                .map(|tool| sender.send_call(tool)),
        );
        let mut responses = join_all(sends).await.into_iter();
        for ((index, arguments), call) in attempts.into_iter().zip(&mut responses) {
            let search = &mut searches[index];
            search.record_attempt(&arguments, call.as_ref().map(|call| &call.exchange));
            if let Some(ToolCall { tool, exchange }) =
                call.as_ref().filter(|call| is_real_success(&call.exchange))
            {
                pool.add_result(&tool.definition, &arguments.leaves, get_result(exchange));
                variants.add_variants(search, &arguments);
            }
            attempted_calls.extend(call);
        }
        for call in responses.flatten() {
            if is_real_success(&call.exchange) {
                pool.add_result(&call.tool.definition, &[], get_result(&call.exchange));
            }
            variant_calls.push((call, false));
        }
    }
    mark_first_calls(attempted_calls)
        .chain(variant_calls)
        .collect()
}

/// Marks each tool's first success, or else its last attempt.
fn mark_first_calls(calls: Vec<ToolCall>) -> impl Iterator<Item = (ToolCall, bool)> {
    let mut selected = std::collections::HashMap::new();
    for (index, call) in calls.iter().enumerate() {
        let entry = selected.entry(call.tool.name().to_owned()).or_insert(index);
        if !is_real_success(&calls[*entry].exchange) {
            *entry = index;
        }
    }
    calls.into_iter().enumerate().map(move |(index, call)| {
        let is_first = selected[call.tool.name()] == index;
        (call, is_first)
    })
}

/// Adds the user's arguments, the directories on the server's command line, and its first resources.
pub(crate) async fn seed_pool(cx: &ProbeContext, pool: &mut ValuePool) {
    let arguments = &cx.options().arguments;
    for name in arguments.list_tool_names() {
        (arguments.get_sets(name).iter()).for_each(|set| pool.add_json(name, set));
    }
    if let Target::Stdio(command) = &cx.run_state().connector.target {
        let base = command.cwd.as_deref().unwrap_or(Path::new("."));
        let paths = command
            .args
            .iter()
            .filter_map(|word| word.rsplit('=').next());
        let directories =
            paths.filter(|path| path.contains(['/', '\\']) && base.join(path).is_dir());
        directories.for_each(|directory| pool.add_directory(directory));
    }
    if let Ok(resources) = RESOURCES.get_cached_catalog(cx).await {
        for resource in resources.iter_items().take(MAX_LISTED_RESOURCES) {
            pool.add_json("resource", &resource.raw.parse_json());
        }
    }
}

/// Returns the next arguments of each search that is ready, with its index.
fn plan_round(
    searches: &[Search<'_>],
    pool: &ValuePool,
    round: usize,
) -> Vec<(usize, GeneratedArguments)> {
    let open = searches.iter().enumerate().filter(|_| round < MAX_ROUNDS);
    let mut attempts = Vec::from_iter(
        open.filter_map(|(index, search)| Some((index, search.generate_next(pool)?))),
    );
    // A deletion goes last, because the other tools may use the same entity.
    let get_stage = |(index, arguments): &(usize, GeneratedArguments)| {
        let name = searches[*index].tool.name().to_lowercase();
        let is_unresolved = arguments
            .leaves
            .iter()
            .any(|leaf| leaf.is_unresolved_reference());
        (
            is_unresolved,
            name.contains("delete") || name.contains("remove"),
        )
    };
    let first_attempts = attempts
        .iter()
        .filter(|(index, _)| searches[*index].tried_arguments.is_empty());
    if let Some(stage) = first_attempts
        .map(get_stage)
        .min()
        .filter(|_| round < MAX_WAITING_ROUNDS)
    {
        attempts.retain(|attempt| get_stage(attempt) <= stage);
    }
    attempts
}

impl<'a> Search<'a> {
    fn list_for_tool(
        cx: &'a ProbeContext,
        tool: &'a Arc<CallableTool>,
    ) -> impl Iterator<Item = Self> {
        let remaining_attempts = match Access::from_definition(&tool.definition) {
            _ if tool.is_read_only => 4,
            Access::Read => 2,
            Access::Write => 1,
        };
        let sets = match cx.options().arguments.get_sets(tool.name()) {
            [] => std::slice::from_ref(&Value::Null),
            sets => sets,
        };
        sets.iter().map(move |supplied| Self {
            tool,
            supplied,
            feedback: Feedback::default(),
            tried_arguments: Vec::new(),
            remaining_attempts,
        })
    }

    fn generate_next(&self, pool: &ValuePool) -> Option<GeneratedArguments> {
        let (tool, supplied, feedback) = (&*self.tool.definition, self.supplied, &self.feedback);
        let input = (self.remaining_attempts > 0).then_some(GenerationInput {
            tool,
            supplied,
            pool,
            feedback,
        })?;
        let arguments = generate_arguments(input, &self.tool.input_schema).ok()?;
        (!self.tried_arguments.contains(&arguments.value)).then_some(arguments)
    }

    fn record_attempt(&mut self, arguments: &GeneratedArguments, exchange: Option<&Exchange>) {
        self.tried_arguments.push(arguments.value.clone());
        let rejection = exchange.filter(|exchange| {
            !(is_real_success(exchange)
                || is_undispatched(exchange)
                || is_input_required(get_result(exchange)))
        });
        match rejection.map(get_response_text) {
            Some(error) if !is_environment_error(&error) => {
                self.remaining_attempts -= 1;
                self.feedback.record_rejection(
                    &self.tool.definition["inputSchema"],
                    arguments,
                    &error,
                );
            }
            _ => self.remaining_attempts = 0,
        }
    }
}

impl VariantQueue {
    /// Boundary values provoke an execution error, which `tools/errors-in-result` needs.
    fn add_variants(&mut self, search: &Search<'_>, arguments: &GeneratedArguments) {
        let tool = search.tool;
        if !tool.is_read_only {
            return;
        }
        let schema = &tool.definition["inputSchema"];
        let is_usable = |variant: &Value| {
            !search.tried_arguments.contains(variant) && tool.input_schema.is_valid(variant)
        };
        let max_count = MAX_ENUM_CALLS_PER_TOOL.min(self.remaining_enum_calls);
        let mut variants =
            generate_enum_variants(schema, &arguments.value, search.supplied, max_count);
        variants.retain(is_usable);
        self.remaining_enum_calls -= variants.len();
        let boundary = generate_boundary_variant(schema, arguments);
        if self.remaining_boundary_calls > 0 && is_usable(&boundary) {
            self.remaining_boundary_calls -= 1;
            variants.push(boundary);
        }
        self.pending.extend(
            variants
                .into_iter()
                .map(|variant| tool.with_arguments(variant)),
        );
    }
}
