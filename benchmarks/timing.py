"""Time and peak memory of one action in its own process, through Python or the command line."""

import signal
import subprocess
import sys
import time
import warnings
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

_PARTS = {
    "study": "reading",
    "results": "storing",
    "reports": "rendering",
    "topics": "mathematics",
    "network": "mathematics",
    "evidence": "mathematics",
    "validation": "mathematics",
    "outcomes": "mathematics",
}
_SHOWN_PARTS = ("mathematics", "reading", "storing", "rendering", "framework")
# Linux starts a child's peak memory at its parent's size, so a small process is the parent.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass(frozen=True)
class Call:
    action: str
    arguments: dict[str, Any]  # a Path stands for an artifact (.qza) or for metadata (.tsv)
    folder: Path | None = None  # where to save the outputs that later calls take, as OUTPUT.qza


def in_new_process(function: Callable, *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, get_context("forkserver")) as pool:
        return pool.submit(function, *arguments).result()


def timed(work: Callable[[], Any], enough: float = 2) -> float:
    """The median seconds of up to 25 runs, or as many as fit in `enough` seconds."""
    times: list[float] = []
    while len(times) < 25 and sum(times) < enough:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return median(times)


def through_python(call: Call, enough: float = 1) -> dict[str, float]:
    """Seconds once the libraries are loaded, their split by kind of work, and peak gigabytes."""
    return in_new_process(_through_python, call, enough)


def through_command_line(call: Call) -> dict[str, float]:
    command = [Path(sys.executable).with_name("qiime"), "lgtm", call.action.replace("_", "-")]
    for name, value in call.arguments.items():
        option = name.replace("_", "-")
        if isinstance(value, Path):
            command += [f"--i-{option}" if value.suffix == ".qza" else f"--m-{option}-file", value]
        else:
            command += [f"--p-{option}", *map(str, value if isinstance(value, list) else [value])]
    with TemporaryDirectory() as folder:
        command += ["--output-dir", Path(folder, "outputs")]
        done = subprocess.run([sys.executable, "-c", _LAUNCHER, *command], capture_output=True)
    if done.returncode:
        raise RuntimeError(done.stderr.decode())
    seconds, kilobytes = map(float, done.stdout.split())
    return {"CLI s": seconds, "CLI GB": kilobytes / 2**20}


def _through_python(call: Call, enough: float) -> dict[str, float]:
    import pkgutil
    import resource
    from importlib import import_module

    import qiime2
    from qiime2.sdk import PluginManager

    import q2_lgtm
    from q2_lgtm.topics.effects import bootstrap

    warnings.simplefilter("ignore")
    action = PluginManager().plugins["lgtm"].actions[call.action]
    for module in pkgutil.walk_packages(q2_lgtm.__path__, "q2_lgtm."):
        import_module(module.name)
    loaders = {".qza": qiime2.Artifact.load, ".tsv": qiime2.Metadata.load}
    arguments = {
        name: loaders[value.suffix](str(value)) if isinstance(value, Path) else value
        for name, value in call.arguments.items()
    }
    results = []
    parts = _split_by_work(lambda: results.append(action(**arguments)))
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    first = sum(parts.values())

    def afresh() -> None:
        bootstrap._LAST.clear()  # or a repeat would reuse the last call's refits
        action(**arguments)

    seconds = first if first > 5 else timed(afresh, enough)
    if call.folder:
        call.folder.mkdir(exist_ok=True)
        for name, result in results[0]._asdict().items():
            result.save(str(call.folder / name))
    shares = {f"{part} %": round(100 * parts[part] / first) for part in _SHOWN_PARTS}
    return {"Python s": seconds, "Python GB": gigabytes} | shares


def _split_by_work(work: Callable[[], Any]) -> Counter:
    """Samples the stack. The framework gets the time in which none of the plugin's layers runs."""
    spent: Counter = Counter()
    last = time.perf_counter()

    def sample(_: int, frame: Any) -> None:
        nonlocal last
        part = "framework"
        while frame:  # the outermost layer counts
            package = frame.f_globals.get("__name__", "").split(".")
            if package[0] == "q2_lgtm":
                part = _PARTS.get(package[1], part)
            frame = frame.f_back
        spent[part] -= last - (last := time.perf_counter())

    signal.signal(signal.SIGALRM, sample)
    signal.setitimer(signal.ITIMER_REAL, 0.005, 0.005)
    work()
    signal.setitimer(signal.ITIMER_REAL, 0)
    return spent
