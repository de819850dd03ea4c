//! CPU and memory usage of a process, read from Linux's `/proc`.

use std::time::Duration;

use anyhow::{Context, Result};

/// The unit of times in `/proc/PID/stat`.
const TICK: Duration = Duration::from_millis(10);

/// User and system time of all the process's threads.
pub(crate) fn read_cpu_time(pid: u32) -> Result<Duration> {
    read_stat_times(pid, 14)
}

/// User and system time of this process's terminated children.
pub(crate) fn read_children_cpu_time() -> Result<Duration> {
    read_stat_times(std::process::id(), 16)
}

/// Resident bytes.
pub(crate) fn read_resident_memory(pid: u32) -> Result<u64> {
    read_status_bytes(pid, "VmRSS:")
}

pub(crate) fn read_peak_memory(pid: u32) -> Result<u64> {
    read_status_bytes(pid, "VmHWM:")
}

/// Fields are numbered as in proc_pid_stat(5). The second is the name, which may contain spaces.
fn read_stat_times(pid: u32, first_field: usize) -> Result<Duration> {
    let stat = read_proc_file(pid, "stat")?;
    let (_, fields) = stat.rsplit_once(')').context("no name in stat")?;
    let times = fields.split_whitespace().skip(first_field - 3).take(2);
    Ok(TICK * times.map(str::parse::<u32>).sum::<Result<u32, _>>()?)
}

fn read_status_bytes(pid: u32, label: &str) -> Result<u64> {
    let status = read_proc_file(pid, "status")?;
    let mut words = status.split_whitespace().skip_while(|word| *word != label);
    let kibibytes: u64 = words.nth(1).context("the process has ended")?.parse()?;
    Ok(kibibytes * 1024)
}

fn read_proc_file(pid: u32, file: &str) -> Result<String> {
    let path = format!("/proc/{pid}/{file}");
    std::fs::read_to_string(&path).with_context(|| format!("cannot read {path}"))
}
