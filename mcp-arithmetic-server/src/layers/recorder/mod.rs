//! A bounded history of exchanges as clients saw them, with the clients' rule violations.
//!
//! An exchange is stored as raw transcript entries. It is redacted and formatted as a [`Record`] only
//! when it is read, or at its end if it is too large to store raw.

mod excerpt;
mod exchange;
mod formatter_cache;
mod history;
mod log;
mod record;
mod server_checks;
mod stored;
mod summary;

pub(super) use exchange::ExchangeRecorder;
pub(super) use history::MAX_EXCHANGES;
pub use history::Recorder;
pub use record::{HttpRecord, Interruption, Record};
pub use server_checks::ServerValidator;
