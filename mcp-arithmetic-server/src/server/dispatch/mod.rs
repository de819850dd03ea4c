//! Transport-independent message dispatch.
//!
//! A synchronous reply is written directly into the caller's buffer, with no task, channel or
//! future. Any other request becomes an event stream, which the transport polls.

mod batch;
mod call;
mod delegate;
mod dispatcher;
mod invoke;
mod lifecycle;
mod message;
mod params;
mod request;
mod response;
mod revision;
mod route;
mod subscriptions;
mod utilities;

pub(crate) use dispatcher::{Dispatcher, Outcome};
pub(crate) use response::Rejection;
