//! The metrics of one measurement.

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::process::{CommandExt, CommandOutput};
use crate::usage;

/// Times are in seconds and memory in bytes, each for one unit of the row's work.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Metric {
    Cpu,
    Time,
    Memory,
    /// A number of events, such as process starts.
    Count,
    PerSecond,
    P50,
    P99,
}

#[derive(Clone, Default)]
pub(super) struct Sample(Vec<(Metric, f64)>);

impl Sample {
    pub(super) fn with_metric(mut self, metric: Metric, value: f64) -> Self {
        self.0.push((metric, value));
        self
    }

    pub(super) fn get_metric(&self, metric: Metric) -> Option<f64> {
        let (_, value) = self.0.iter().find(|(candidate, _)| *candidate == metric)?;
        Some(*value)
    }

    pub(super) fn retain_metrics(mut self, metrics: &[Metric]) -> Self {
        self.0.retain(|(metric, _)| metrics.contains(metric));
        self
    }

    /// Computes CPU per call, throughput and latency percentiles for the calls completed in `elapsed`.
    pub(super) fn from_calls(cpu: Duration, elapsed: Duration, latencies: Vec<f64>) -> Self {
        let call_count = latencies.len() as f64;
        let [p50, p99] = compute_percentiles(latencies, [50, 99]);
        Self::default()
            .with_metric(Metric::Cpu, cpu.as_secs_f64() / call_count)
            .with_metric(Metric::PerSecond, call_count / elapsed.as_secs_f64())
            .with_metric(Metric::P50, p50)
            .with_metric(Metric::P99, p99)
    }

    /// Repeats `command` for the duration `round`. Each run performs `units_per_run` units of work.
    pub(super) fn measure_command(
        round: Duration,
        units_per_run: usize,
        command: &mut Command,
        input: &str,
        check: impl Fn(&CommandOutput) -> Result<()>,
    ) -> Result<Self> {
        let (started, cpu_before) = (Instant::now(), usage::read_children_cpu_time()?);
        let (mut times, mut memory) = (Vec::new(), 0);
        while times.is_empty() || started.elapsed() < round {
            let output = command.capture_with_input(input)?;
            check(&output)?;
            times.push(output.elapsed.as_secs_f64() / units_per_run as f64);
            memory = memory.max(output.peak_memory);
        }
        let cpu = usage::read_children_cpu_time()? - cpu_before;
        Ok(Self::default()
            .with_metric(
                Metric::Cpu,
                cpu.as_secs_f64() / (times.len() * units_per_run) as f64,
            )
            .with_metric(Metric::Time, compute_median(times))
            .with_metric(Metric::Memory, memory as f64))
    }

    pub(super) fn compute_median(rounds: &[Self]) -> Self {
        let across_rounds = |metric| {
            compute_median(
                rounds
                    .iter()
                    .filter_map(|round| round.get_metric(metric))
                    .collect(),
            )
        };
        Self(
            rounds[0]
                .0
                .iter()
                .map(|&(metric, _)| (metric, across_rounds(metric)))
                .collect(),
        )
    }
}

pub(super) fn compute_median(values: Vec<f64>) -> f64 {
    compute_percentiles(values, [50])[0]
}

fn compute_percentiles<const N: usize>(mut values: Vec<f64>, ranks: [usize; N]) -> [f64; N] {
    values.sort_unstable_by(f64::total_cmp);
    ranks.map(|rank| values[values.len() * rank / 100])
}
