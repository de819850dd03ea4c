//! Probes of pagination and list consistency.

use futures_util::future::join_all;
use shared_protocol::conformance::rules::{caching, lists};

use super::prelude::*;
use super::support::*;
use crate::checker::catalog::{LISTS, List};

pub(super) static PROBES: &[Probe] = &[probe!(check_lists_served: lists::SERVED, lists::USABLE)];
pub(super) static CONSISTENCY_PROBES: &[Probe] = &[
    probe!(check_pagination: lists::TERMINATES, lists::LAST_PAGE, lists::STABLE_CURSORS, caching::SAME_SCOPE),
    probe!(check_connection_independence: lists::CONNECTION_INDEPENDENT),
];
pub(super) static INVALID_PROBES: &[Probe] = &[probe!(check_invalid_cursor: lists::INVALID_CURSOR)];

async fn check_lists_served(cx: &ProbeContext) -> ProbeResult {
    let catalogs = join_all(LISTS.map(|list| list.get_cached_catalog(cx))).await;
    let mut rejections = Vec::new();
    for (list, catalog) in LISTS.into_iter().zip(&catalogs) {
        match catalog {
            Ok(_) => cx.reporter().record_pass(&lists::SERVED),
            Err(reason) if cx.has_capability(list.capability) => {
                cx.reporter().record_skip(&lists::SERVED, reason);
                rejections.extend(confirm_rejection(cx, list, reason).await?);
            }
            Err(_) => {}
        }
    }
    let has_items =
        (catalogs.iter().flatten()).any(|catalog| catalog.iter_items().next().is_some());
    if has_items {
        cx.reporter().record_pass(&lists::USABLE);
    }
    for exchange in &rejections {
        // A missing method means that the server does not offer that kind of item.
        let is_unusable = !has_items
            && exchange.error_code() != Some(code::METHOD_NOT_FOUND)
            && cx.reporter().is_applicable(&lists::USABLE);
        let rule = if is_unusable {
            &lists::USABLE
        } else {
            &lists::SERVED
        };
        let expected = format!("a result for {}", exchange.sent.method());
        cx.check_rule(rule, exchange)
            .expect_response(false, expected);
    }
    if let Err(reason) = cx.require_not_failed(&lists::USABLE) {
        cx.reporter()
            .invalidate_passes([&lists::SERVED].into_iter(), &reason.to_string());
    }
    Err(Skip::new("the server lists no tools, resources or prompts"))
}

/// Repeats a list request that got an error, and returns the exchange if the error persists.
async fn confirm_rejection(
    cx: &ProbeContext,
    list: &List,
    reason: &Skip,
) -> Result<Option<Exchange>, Skip> {
    let is_rejection =
        |exchange: &Exchange| exchange.sent.method() == list.method && exchange.error().is_some();
    // No revision requires a server to list templates.
    if list == TEMPLATES || !cx.connection.has_exchange(is_rejection) {
        return Ok(None);
    }
    let exchange = cx.call_method(list.method, json!({})).await?;
    if exchange.error().is_some() && !exchange.has_error_code(&[code::MISSING_CLIENT_CAPABILITY]) {
        return Ok(Some(exchange));
    }
    cx.reporter().skip_unread(&reason.to_string());
    Ok(None)
}

async fn check_pagination(cx: &ProbeContext) -> ProbeResult {
    let lists = find_served_lists(cx).await?;
    let outcomes = join_all(lists.into_iter().map(|list| check_later_pages(cx, list))).await;
    outcomes.into_iter().collect::<ProbeResult>()?;
    Err(Skip::new("no list has a second page"))
}

async fn check_later_pages(cx: &ProbeContext, list: &'static List) -> ProbeResult {
    let catalog = list.get_cached_catalog(cx).await?;
    let [first, second, ..] = &catalog.pages[..] else {
        return Ok(());
    };
    let scope = &get_result(first)["cacheScope"];
    for page in &catalog.pages[1..] {
        let other = &get_result(page)["cacheScope"];
        if scope.is_string() && other.is_string() {
            cx.check_rule(&caching::SAME_SCOPE, page.select_part("/result/cacheScope"))
                .expect_that(other == scope, scope, other);
        }
    }

    let params = json!({"cursor": get_result(first)["nextCursor"]});
    let repeated = cx.call_method(list.method, params).await?;
    cx.check_rule(&lists::STABLE_CURSORS, &repeated)
        .require_result()?;
    // A different page is legitimate if the list has changed, which only a complete list disproves.
    let is_stable = list.list_page_keys(&repeated) == list.list_page_keys(second)
        || !catalog.is_complete
        || (catalog.find_difference(&list.read_catalog(cx).await?)).is_some();
    cx.check_rule(&lists::STABLE_CURSORS, &repeated)
        .expect_that(is_stable, "the same page as before", "another page");
    Ok(())
}

async fn check_invalid_cursor(cx: &ProbeContext) -> ProbeResult {
    let lists = find_served_lists(cx).await?;
    // A server that ignores every cursor has been reported for its cycle.
    cx.require_not_failed(&lists::TERMINATES)?;
    let params = json!({"cursor": UNKNOWN_NAME});
    let requests = lists.iter().map(|list| {
        cx.build_request(list.method, params.clone())
            .nonconforming()
    });
    for exchange in send_in_order(cx, requests.collect()).await {
        cx.check_rule(&lists::INVALID_CURSOR, &exchange?)
            .expect_error(&[code::INVALID_PARAMS]);
    }
    Ok(())
}

/// Compares the lists of a used process with those of a new one.
async fn check_connection_independence(cx: &ProbeContext) -> ProbeResult {
    let reason =
        "over HTTP, a list that varies by connection is indistinguishable from one that changes";
    require_that(cx.transport() == Transport::Stdio, reason)?;
    let lists = find_served_lists(cx).await?;
    let first_calls = get_first_calls(cx).await;
    let was_written =
        first_calls.is_ok_and(|calls| calls.iter().any(|call| !call.tool.is_read_only));
    let other = cx.get_secondary().await?.require_open()?;
    for list in lists {
        if !list.get_cached_catalog(cx).await?.is_complete {
            continue;
        }
        let used_list = list.read_catalog(cx).await?;
        let new_list = list.read_catalog(other).await?;
        let Some(item) = used_list.find_difference(&new_list) else {
            cx.reporter().record_pass(&lists::CONNECTION_INDEPENDENT);
            continue;
        };
        // A tool that writes may change any list.
        if !was_written && is_difference_stable(cx, other, &used_list, &new_list).await? {
            let actual = format!("{:?} on only one connection", item.key);
            cx.check_rule(&lists::CONNECTION_INDEPENDENT, item.select_part(""))
                .record_failure("the same list on two connections", actual);
        } else {
            let reason = format!("the result of {} changed during the check", list.method);
            let rules = [&lists::CONNECTION_INDEPENDENT].into_iter();
            cx.reporter().invalidate_passes(rules, &reason);
        }
    }
    Ok(())
}

/// Distinguishes a list that depends on the connection from one that changes over time, as it does
/// while a new process is still loading its items.
async fn is_difference_stable(
    cx: &ProbeContext,
    other: &ProbeContext,
    used_list: &Catalog,
    new_list: &Catalog,
) -> Result<bool, Skip> {
    tokio::time::sleep(cx.timeouts().get_grace_period()).await;
    let list = used_list.list;
    let used_reread = list.read_catalog(cx).await?;
    let new_reread = list.read_catalog(other).await?;
    Ok(used_list.find_difference(&used_reread).is_none()
        && new_list.find_difference(&new_reread).is_none())
}
