//! Snapshots of a server's contract, and their comparison.
//!
//! ```no_run
//! use mcp_agent_client::contract::{Contract, compare_contracts, read_comparable_contract};
//! use mcp_agent_client::Client;
//!
//! # async fn run() -> Result<(), Box<dyn std::error::Error>> {
//! let old = Contract::from_file("contract.json".as_ref())?;
//! let new = read_comparable_contract(Client::builder("node server.mjs".parse()?), &old).await?;
//! let report = compare_contracts(&old, &new);
//! for change in report.changes.iter().flatten() {
//!     println!("{} {}: {}", change.kind, change.item, change.message);
//! }
//! # Ok(())
//! # }
//! ```

pub mod rules;

mod canonical;
mod diff;
mod file;
mod read;
mod revisions;

pub use diff::compare_contracts;
pub use file::{Contract, SnapshotError};
pub(crate) use file::{ItemKind, MAX_SNAPSHOT_BYTES};
pub use read::{read_comparable_contract, read_contract};
