//! HTTP service infrastructure, shared by the server, the middleware and the agent's trigger. It
//! does not depend on the rest of the crate.

mod body;
mod guard;
mod key;
mod limits;
mod listener;
mod rejection;
mod signal;

pub use body::{read_body, read_body_with_limit};
pub(crate) use guard::get_request_origin;
pub use guard::{Guard, GuardError};
pub use key::Key;
pub(crate) use key::{decode_basic_credentials, get_bearer_token, get_credentials};
pub use limits::{Limits, MAX_MESSAGE_BYTES};
pub use listener::{Listener, Running};
pub use rejection::{HttpRejection, create_response};
pub use signal::listen_for_termination;
