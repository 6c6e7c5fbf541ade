"""Prints the figures as one Markdown table."""

from probes import MIB, Result


def show_time(ns: float) -> str:
    for scale, unit in (1e9, "s"), (1e6, "ms"), (1e3, "µs"):
        if ns >= 0.9995 * scale:
            return f"{ns / scale:.3g} {unit}"
    return f"{ns:.3g} ns"


def show_size(size: int) -> str:
    scale, unit = (MIB, "MiB") if size >= MIB else (1024, "KiB") if size >= 1024 else (1, "B")
    return f"{size / scale:,.0f} {unit}"


def line(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def heading() -> None:
    line("Work", "Each", "CPU", "p99", "Resident", "Baseline", "Ratio")
    print("|---" * 7 + "|")


def row(work: str, result: Result, baseline: str, ratio: float, most: float = 0) -> None:
    """A ratio above `most`, if that is given, is in bold."""
    shown = f"{ratio:,.0f}x" if ratio >= 100 else f"{ratio:#.3g}x"
    times = [show_time(ns) if ns else "" for ns in (result.ns, result.cpu_ns, result.p99_ns)]
    resident = show_size(result.resident) if result.resident >= MIB else ""
    line(work, *times, resident, baseline, f"**{shown}**" if 0 < most < ratio else shown)


def compare(work: str, result: Result, baseline: str, other: Result, most: float = 0) -> None:
    row(work, result, f"{baseline}, {show_time(other.ns)}", result.ns / other.ns, most)
