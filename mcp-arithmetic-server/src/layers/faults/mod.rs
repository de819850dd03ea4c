//! The built-in faults: operational failures, and at least one violation of each server-side rule.
//!
//! Each area has the same file name here as in `shared_protocol::conformance::rules`.

mod apps;
mod arithmetic;
mod auth;
mod behavior;
mod caching;
mod cancellation;
mod capabilities;
mod completion;
mod content;
mod headers;
mod hosts;
mod http;
mod input;
mod jsonrpc;
mod lifecycle;
mod lists;
mod logging;
mod meta;
mod operational;
mod progress;
mod prompts;
mod resources;
mod session;
mod shape;
mod sse;
mod stateless;
mod stdio;
mod subscriptions;
mod support;
mod task_extension;
mod tasks;
mod tools;

use std::sync::LazyLock;

use super::middleware::layer::Layer;

static FAULTS: LazyLock<Vec<Vec<Layer>>> = LazyLock::new(|| {
    vec![
        operational::create_faults(),
        super::oauth::create_faults(),
        super::task_emulation::create_faults(),
        jsonrpc::create_faults(),
        lifecycle::create_faults(),
        stateless::create_faults(),
        stdio::create_faults(),
        http::create_faults(),
        headers::create_faults(),
        session::create_faults(),
        sse::create_faults(),
        auth::create_faults(),
        shape::create_faults(),
        content::create_faults(),
        meta::create_faults(),
        capabilities::create_faults(),
        lists::create_faults(),
        caching::create_faults(),
        tools::create_faults(),
        behavior::create_faults(),
        resources::create_faults(),
        prompts::create_faults(),
        completion::create_faults(),
        logging::create_faults(),
        progress::create_faults(),
        cancellation::create_faults(),
        subscriptions::create_faults(),
        input::create_faults(),
        tasks::create_faults(),
        task_extension::create_faults(),
        apps::create_faults(),
        hosts::create_faults(),
        arithmetic::create_faults(),
    ]
});

/// Returns every built-in fault: first the operational ones, then the rule violations by area.
pub fn list_faults() -> impl Iterator<Item = &'static Layer> {
    FAULTS.iter().flatten()
}
