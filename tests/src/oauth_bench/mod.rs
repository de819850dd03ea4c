//! Tests the authorization server of `--oauth`, its layers, and `check-client --oauth`.

mod check_client;
mod command_line;
mod flow;
mod layers;
mod scripted_client;
mod server;
mod tasks;
