//! The MCP message types of all five revisions.
//!
//! Each type has the members of every revision. Decoding ignores unknown members and treats null as
//! absent; `adapt_to_revision` removes the members that an older revision does not define. The members that
//! stateless revisions add to every message are in [`RequestMeta`] and [`ResultEnvelope`].

pub mod method;

mod content;
mod envelope;
mod input;
mod lifecycle;
mod prompts;
mod resources;
mod tasks;
mod tools;
mod utilities;

pub use content::*;
pub use envelope::*;
pub use input::*;
pub use lifecycle::*;
pub use prompts::*;
pub use resources::*;
pub use tasks::*;
pub use tools::*;
pub use utilities::*;

use serde::{Deserialize, Deserializer};

/// A JSON object that preserves member order.
pub type JsonObject = serde_json::Map<String, serde_json::Value>;

/// Decodes null as the default value, because Go and C# servers serialize an empty list as null.
fn deserialize_or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}
