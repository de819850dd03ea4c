//! The rule table and the finding model that server-side and client-side checks share.

pub mod finding;
pub mod rules;

mod host;
mod rule;

pub use host::{Host, HostSource};
pub use rule::{Level, Rule, UnobservableClause};
