"""Scores a checker: `python3 -m planted AGENT_BINARY [NAME...]`.

A violation is detected when a check fails or warns that does not on the clean server.
A check that fails on the clean server is a false alarm.
"""

import argparse
import json
import os
import secrets
import shlex
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple

from .violations import VIOLATIONS, Violation

MIN_DETECTION_RATE = 0.95
TRANSPORTS = ["http", "token", "stdio"]


class Finding(NamedTuple):
    id: str
    revision: str
    status: str


@contextmanager
def start_target(
    transport: str, planted: list[str], env: dict[str, str]
) -> Iterator[str]:
    command = [sys.executable, "-m", "planted.serve", transport, *planted]
    if transport == "stdio":
        yield shlex.join(command)
        return
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=env
    ) as server:
        try:
            assert server.stdout
            yield server.stdout.readline().strip()
        finally:
            server.terminate()


def run_check(
    agent: str, transport: str, violation: Violation | None = None
) -> set[Finding]:
    env = {
        name: value for name, value in os.environ.items() if name != "MCP_AGENT_TOKEN"
    }
    if transport == "token":
        env["MCP_AGENT_TOKEN"] = secrets.token_hex(16)
    with start_target(transport, [violation.name] if violation else [], env) as server:
        command = [agent, "check", server, "--format", "json", "--timeout", "3s"]
        if violation:
            command += ["--revision", violation.revision]
        run = subprocess.run(
            command, capture_output=True, text=True, env=env, check=False
        )
    if not run.stdout:
        print(f"no report: {run.stderr.strip()}", file=sys.stderr)
        # Without a report, a violation is undetected, and a clean server is a false positive.
        return set() if violation else {Finding("no-report", "", "fail")}
    checks = json.loads(run.stdout)["checks"]
    if inherited := [entry["id"] for entry in checks if "inherited" in entry]:
        raise RuntimeError(f"a server without an SDK inherits {inherited}")
    return {
        Finding(entry["id"], entry["revision"], entry["status"])
        for entry in checks
        if entry["status"] in ("fail", "warn")
    }


def format_findings(findings: set[Finding]) -> str:
    return ", ".join(
        sorted({f"{finding.id} ({finding.status})" for finding in findings})
    )


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m planted", description=__doc__)
    parser.add_argument("agent", metavar="AGENT_BINARY")
    parser.add_argument("names", nargs="*", metavar="NAME")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in VIOLATIONS]:
        parser.error(f"unknown violations: {', '.join(unknown)}")
    selected = [VIOLATIONS[name] for name in options.names or VIOLATIONS]
    clean: dict[str, set[Finding]] = {}
    false_positive_count = detected_count = 0
    with ThreadPoolExecutor(max_workers=2) as pool:
        runs = pool.map(
            lambda transport: run_check(options.agent, transport), TRANSPORTS
        )
        for transport, findings in zip(TRANSPORTS, runs, strict=True):
            clean[transport] = findings
            failure_count = sum(finding.status == "fail" for finding in findings)
            false_positive_count += failure_count
            verdict = "ALARM" if failure_count else "clean"
            print(f"{verdict:8}{transport}: {format_findings(findings)}", flush=True)
        runs = pool.map(
            lambda violation: run_check(options.agent, violation.transport, violation),
            selected,
        )
        for violation, findings in zip(selected, runs, strict=True):
            new_findings = findings - clean[violation.transport]
            detected_count += bool(new_findings)
            verdict = "noticed" if new_findings else "MISSED"
            label = f"{violation.name} [{violation.level}]"
            print(f"{verdict:8}{label}: {format_findings(new_findings)}", flush=True)
    detection_rate = detected_count / len(selected)
    print(
        f"{detected_count} of {len(selected)} noticed ({detection_rate:.1%}), {false_positive_count} false alarms"
    )
    return int(detection_rate < MIN_DETECTION_RATE or false_positive_count > 0)


if __name__ == "__main__":
    sys.exit(main())
