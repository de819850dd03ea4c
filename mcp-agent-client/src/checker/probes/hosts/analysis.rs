//! Analyzes each tool definition once per run, however many revisions list it.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::restrictions::{Rejection, list_rejections};
use crate::checker::probes::prelude::*;
use crate::checker::probes::support::parse_definition;
use crate::report::estimate_tool_tokens;

/// The analyses, by the address of the list item. The item pool keeps the items alive.
#[derive(Default)]
pub(crate) struct AnalysisCache(Mutex<HashMap<usize, Arc<ToolAnalysis>>>);

/// The properties of a tool definition that do not depend on the revision.
pub(crate) struct ToolAnalysis {
    pub(super) rejections: Vec<Rejection>,
    /// `None` for a tool that the Apps extension hides from the model.
    pub(super) token_count: Option<usize>,
    /// Whether its `_meta` has a key of the Apps extension.
    pub has_app_meta: bool,
}

pub(crate) async fn get_analysis(cx: &ProbeContext, tool: Item<'_>) -> Arc<ToolAnalysis> {
    let (cache, address) = (
        &cx.run_state().analyses.0,
        std::ptr::from_ref(tool.raw).addr(),
    );
    if let Some(analysis) = cache.lock().get(&address) {
        return Arc::clone(analysis);
    }
    let definition = parse_definition(tool).await;
    let meta = &definition["_meta"];
    let visibility = meta["ui"]["visibility"].as_array();
    let is_visible = visibility.is_none_or(|scopes| scopes.contains(&json!("model")));
    let analysis = Arc::new(ToolAnalysis {
        rejections: list_rejections(&definition, &cx.options().hosts),
        token_count: is_visible.then(|| estimate_tool_tokens(&definition)),
        has_app_meta: !(meta["ui"].is_null() && meta["ui/resourceUri"].is_null()),
    });
    cache.lock().insert(address, Arc::clone(&analysis));
    analysis
}
