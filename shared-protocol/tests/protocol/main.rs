//! Tests of the public API of `shared-protocol`.

mod envelope;
mod headers;
mod numbers;
mod redact;

use proptest::test_runner::{Config, RngSeed};

fn create_seeded_config() -> Config {
    Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}
