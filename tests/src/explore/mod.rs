//! Tests the server inspection commands as child processes.

mod commands;
mod config;
mod content;
mod output_schema;
