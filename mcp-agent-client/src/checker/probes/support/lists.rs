//! Reads a server's lists to their last page.

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use shared_protocol::conformance::rules::lists;

use crate::checker::catalog::{LISTS, List};
use crate::checker::probes::prelude::*;
use crate::client::MAX_PAGES;

const CONCURRENT_REQUESTS: usize = 16;

impl List {
    /// Returns the first read of this revision, which is cached.
    pub(crate) async fn get_cached_catalog(
        &'static self,
        cx: &ProbeContext,
    ) -> Result<Arc<Catalog>, Skip> {
        let index = LISTS.iter().position(|list| list.method == self.method);
        let cell = &cx.scope.cache.catalogs[index.unwrap_or_default()];
        let read = || async { self.read_catalog(cx).await.map(Arc::new) };
        cell.get_or_init(read).await.clone()
    }

    /// Reads the list again, and checks that pagination terminates.
    pub(crate) async fn read_catalog(&'static self, cx: &ProbeContext) -> Result<Catalog, Skip> {
        cx.require_capability(self.capability)?;
        let first = cx.call_method(self.method, json!({})).await?;
        // A server with resources is not required to have templates.
        if self == TEMPLATES && first.error_code() == Some(code::METHOD_NOT_FOUND) {
            return Err(Skip::new("the server has no resource templates"));
        }
        let reason = format!("{} got {}", self.method, first.describe_response());
        require_that(first.result().is_some(), reason)?;
        let has_items = get_result(&first)[self.member].is_array();
        has_items.ok_or_else(|| Skip::from_failed_rule(self.shape))?;
        let mut pages = vec![first];
        let is_complete = self.follow_cursors(cx, &mut pages).await?;
        Ok(Catalog {
            list: self,
            pages,
            is_complete,
        })
    }

    /// Checks that a listed item was not rejected as unknown, unless it has since left the list.
    pub(crate) async fn expect_item_found(
        &'static self,
        cx: &ProbeContext,
        rule: &Rule,
        key: &str,
        exchange: &Exchange,
        is_unknown: bool,
    ) {
        // Each confirmation reads the entire list, so only the first violation is confirmed.
        let is_listed = async || {
            let has_key = |catalog: Catalog| catalog.find_item(key).is_some();
            cx.reporter().has_failed(rule) || self.read_catalog(cx).await.is_ok_and(has_key)
        };
        if !is_unknown || is_listed().await {
            let expected = format_args!("that the listed item {key:?} is found");
            cx.check_rule(rule, exchange)
                .expect_response(!is_unknown, expected);
        }
    }

    /// Appends the remaining pages, and returns whether it reached the last one.
    async fn follow_cursors(
        &self,
        cx: &ProbeContext,
        pages: &mut Vec<Exchange>,
    ) -> Result<bool, Skip> {
        // A cursor is opaque, so only the same cursor with the same items proves a cycle.
        let mut seen = HashSet::new();
        while let Some(last) = pages.last() {
            let Some(cursor) = get_result(last)["nextCursor"].as_str() else {
                cx.reporter().record_pass(&lists::TERMINATES);
                cx.reporter().record_pass(&lists::LAST_PAGE);
                return Ok(true);
            };
            if !seen.insert((cursor.to_owned(), self.list_page_keys(last).join("\n"))) {
                if truncate_at_empty_cursor(cx, pages) {
                    return Ok(true);
                }
                let evidence = pages[pages.len() - 1].select_part("/result/nextCursor");
                cx.check_rule(&lists::TERMINATES, evidence)
                    .record_failure("a last page", "the same page and cursor again");
                // Later pages may be repetitions of the first.
                pages.truncate(1);
                break;
            }
            if pages.len() == MAX_PAGES {
                let note = format!("read only the first {MAX_PAGES} pages of {}", self.method);
                cx.reporter()
                    .invalidate_passes([&lists::TERMINATES].into_iter(), &note);
                cx.run_state().diagnostics.add_note(note);
                break;
            }
            let params = json!({"cursor": cursor});
            let page = cx.call_method(self.method, params).await?;
            if page.result().is_none() && cursor.is_empty() && truncate_at_empty_cursor(cx, pages) {
                return Ok(true);
            }
            let assertion = cx.check_rule(&lists::STABLE_CURSORS, &page);
            if assertion.require_result().is_err() {
                break;
            }
            pages.push(page);
        }
        Ok(false)
    }
}

/// Ends a list that cannot be continued at its first empty cursor, in a revision that lets a client
/// stop there. Returns whether it did.
fn truncate_at_empty_cursor(cx: &ProbeContext, pages: &mut Vec<Exchange>) -> bool {
    let index = (pages.iter()).position(|page| get_result(page)["nextCursor"] == "");
    let Some(index) = index.filter(|_| cx.reporter().is_applicable(&lists::LAST_PAGE)) else {
        return false;
    };
    cx.check_rule(
        &lists::LAST_PAGE,
        pages[index].select_part("/result/nextCursor"),
    )
    .record_failure(
        "no `nextCursor`",
        "an empty `nextCursor` that leads to no further page",
    );
    let reason = Skip::from_failed_rule(&lists::LAST_PAGE).to_string();
    cx.reporter()
        .invalidate_passes([&lists::TERMINATES].into_iter(), &reason);
    pages.truncate(index + 1);
    true
}

/// Calls `method` with each of `all_params`. See [`send_in_order`].
pub(crate) async fn call_with_each(
    cx: &ProbeContext,
    method: &str,
    all_params: Vec<Value>,
) -> Vec<Result<Exchange, Skip>> {
    let requests = all_params
        .into_iter()
        .map(|params| cx.build_request(method, params));
    send_in_order(cx, requests.collect()).await
}

/// Like [`call_with_each`], for params that a conforming client would not send.
pub(crate) async fn call_with_each_invalid(
    cx: &ProbeContext,
    method: &str,
    all_params: Vec<Value>,
) -> Vec<Result<Exchange, Skip>> {
    let requests = all_params
        .into_iter()
        .map(|params| cx.build_request(method, params).nonconforming());
    send_in_order(cx, requests.collect()).await
}

/// Sends `requests`, concurrently over Streamable HTTP, and returns the outcomes in order. It starts
/// no further request once one has no usable response.
pub(crate) async fn send_in_order(
    cx: &ProbeContext,
    requests: Vec<ClientRequest>,
) -> Vec<Result<Exchange, Skip>> {
    let first_skip = &OnceLock::new();
    let calls = Vec::from_iter(requests.into_iter().map(|request| async move {
        first_skip.get().cloned().map_or(Ok(()), Err)?;
        let outcome = cx.send_request(request).await;
        outcome.map_err(|skip| first_skip.get_or_init(|| skip).clone())
    }));
    let limit = match cx.transport() {
        Transport::Http => CONCURRENT_REQUESTS,
        Transport::Stdio | Transport::Sse => 1,
    };
    stream::iter(calls).buffered(limit).collect().await
}

/// Whether the response to a request for an `unknown` item shows how the server treats absent items.
/// It does not if the server requests input first, or rejects every `listed` item with the same code.
pub(crate) fn is_evidence_of_absence(unknown: &Exchange, listed: &[&Exchange]) -> bool {
    let has_same_error = |exchange: &&Exchange| {
        exchange.error().is_some() && exchange.error_code() == unknown.error_code()
    };
    !is_input_required(get_result(unknown))
        && !unknown.has_error_code(&[code::MISSING_CLIENT_CAPABILITY])
        && (listed.is_empty() || !listed.iter().all(has_same_error))
}

/// Returns at most `Options::sample` items, evenly spaced from the first to the last.
pub(crate) fn sample_items<T>(
    cx: &ProbeContext,
    description: &str,
    items: impl IntoIterator<Item = T>,
) -> Vec<T> {
    let items: Vec<_> = items.into_iter().collect();
    let (item_count, sample_size) = (items.len(), cx.options().sample);
    if item_count <= sample_size {
        return items;
    }
    let note = format!("sampled {sample_size} of {item_count} {description}");
    cx.run_state().diagnostics.add_note(note);
    let indices: HashSet<_> = (0..sample_size)
        .map(|index| index * (item_count - 1) / (sample_size - 1).max(1))
        .collect();
    let selected = std::iter::zip(0_usize.., items).filter(|(index, _)| indices.contains(index));
    selected.map(|(_, item)| item).collect()
}

/// Returns the lists that the server declares and serves.
pub(crate) async fn find_served_lists(cx: &ProbeContext) -> Result<Vec<&'static List>, Skip> {
    let catalogs = join_all(LISTS.map(|list| list.get_cached_catalog(cx))).await;
    let served = Vec::from_iter(catalogs.iter().flatten().map(|catalog| catalog.list));
    let reason = "the server lists no tools, resources or prompts";
    require_that(!served.is_empty(), reason).map(|()| served)
}

pub(crate) async fn find_served_list_method(
    cx: &ProbeContext,
) -> Result<Option<&'static str>, Skip> {
    let Some(list) = cx.find_list_method() else {
        return Ok(None);
    };
    let is_served = cx.connection.has_served(list)
        || cx.call_method(list, Value::Null).await?.result().is_some();
    Ok(is_served.then_some(list))
}

/// Yields periodically, so that a long list does not cause other requests to time out.
pub(crate) async fn parse_definition(tool: Item<'_>) -> Value {
    tokio::task::coop::consume_budget().await;
    tool.raw.parse_json()
}
