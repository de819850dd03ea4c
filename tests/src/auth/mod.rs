//! OAuth through the library and the CLI, against a strict mock provider on a loopback socket.

mod client_key;
mod commands;
mod entra;
mod interceptor;
mod issuer_checks;
mod library;
mod provider;
mod reference_server;
mod rejections;
mod user;
mod variations;
