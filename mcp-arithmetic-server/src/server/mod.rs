//! The transport-independent core. A module imports only modules that precede it in this list:
//! `capability`, `signer`, `event`, `limiter`, `session`, `caller`, `context`, `catalog`, `extension`,
//! `responder`, `config`, `heads`, `state` and its `tasks`, and then `dispatch` and `builder`.

/// Implements `Debug` with only the listed fields, for types that contain closures or secrets.
macro_rules! impl_debug {
    ($type:ident $(, $field:ident)*) => {
        impl std::fmt::Debug for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($type))
                    $(.field(stringify!($field), &self.$field))*
                    .finish_non_exhaustive()
            }
        }
    };
}

pub(crate) mod builder;
mod caller;
pub(crate) mod capability;
pub(crate) mod catalog;
pub(crate) mod config;
pub(crate) mod context;
pub(crate) mod dispatch;
pub(crate) mod event;
pub(crate) mod extension;
mod heads;
mod limiter;
pub(crate) mod responder;
pub(crate) mod session;
mod signer;
pub(crate) mod state;
pub(crate) mod tasks;
