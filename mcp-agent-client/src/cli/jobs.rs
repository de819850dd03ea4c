//! Concurrency limits.

/// Returns `job_count`, reduced to fit the limit on open file descriptors.
pub(super) fn limit_jobs(job_count: usize, descriptors_per_job: u64) -> usize {
    /// For the standard streams, the runtime and files.
    const RESERVED_DESCRIPTORS: u64 = 24;
    #[cfg(unix)]
    let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
    #[cfg(not(unix))]
    let limit = None;
    let available = limit
        .unwrap_or(u64::MAX)
        .saturating_sub(RESERVED_DESCRIPTORS);
    (available / descriptors_per_job).clamp(1, job_count as u64) as usize
}
