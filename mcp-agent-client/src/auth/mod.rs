//! An OAuth 2.1 client for HTTP servers that follows [the specification](https://modelcontextprotocol.io/specification/2026-07-28/basic/authorization),
//! and a store that persists its credentials.
//!
//! ```no_run
//! use std::sync::Arc;
//!
//! use mcp_agent_client::auth::{CredentialStore, Grant, OAuth, Options};
//! use mcp_agent_client::client::{Client, Target};
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let url: url::Url = "https://mcp.example.com/mcp".parse()?;
//! let options = Options {
//!     grant: Grant::browser(|page| eprintln!("Sign in at {page}")),
//!     store: CredentialStore::from_env(),
//!     ..Options::default()
//! };
//! let oauth = Arc::new(OAuth::new(url.clone(), options));
//! let client = Client::builder(Target::Http(url)).authorizer(oauth).connect().await?;
//! # Ok(())
//! # }
//! ```

// The checker's probes use these two modules, so they must not depend on `oauth`.
pub(crate) mod challenge;
pub(crate) mod metadata;

#[cfg(feature = "oauth")]
mod oauth;

#[cfg(feature = "oauth")]
pub use oauth::*;
