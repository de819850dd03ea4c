//! Generates tool arguments that satisfy a schema, and that a real server is likely to accept.
//!
//! Generation is deterministic. `structure` builds objects and arrays, and `scalar` takes each
//! leaf from a ranked list of candidates. [`Feedback`] moves a rejected leaf to its next candidate.
//! [`ArgumentSpace`] derives many further cases from arguments that work.

mod created;
mod feedback;
mod hints;
mod listing;
mod output;
mod parts;
mod pool;
mod prose;
mod result;
mod role;
mod safety;
mod scalar;
mod space;
mod structure;
mod synthetic;
#[cfg(test)]
mod tests;
mod variants;
mod words;

pub(crate) use self::created::parse_result_data;
pub(crate) use self::feedback::Feedback;
pub(crate) use self::output::GeneratedArguments;
pub(crate) use self::pool::ValuePool;
pub(crate) use self::result::{ArgumentSchemas, generate_result};
pub(crate) use self::role::has_executable_argument;
pub(crate) use self::safety::{
    Access, Policy, get_call_order, is_creator, is_destructive, is_local_uri,
};
pub(crate) use self::scalar::GenerationInput;
pub(crate) use self::space::{ArgumentSpace, DeclaredCase, InvalidCase, append_pointer};
pub(crate) use self::structure::{GenerationError, generate_arguments};
pub(crate) use self::variants::{
    Mutation, generate_boundary_variant, generate_enum_variants, generate_invalid_variants,
};
pub(crate) use self::words::{Words, contains_term};
