"""Does the advice help a real model? Runs every task that the results file lacks, then prints the table.

It runs code that the model wrote. For an endpoint that needs a key, set TRIAL_API_KEY.
"""

import argparse
import asyncio
import contextlib
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from benchmarks.rig.worker import WorkerProcess
from benchmarks.trial.endpoint import Endpoint
from benchmarks.trial.local_model import MODEL, serve_local_model
from benchmarks.trial.repair_loop import Repair, Result, setup_of
from benchmarks.trial.report import report
from benchmarks.trial.tasks import Task, load_tasks
from loopwatch import Client, KafkaSettings, LoopwatchError
from loopwatch.broker.local import LocalBroker

RESULTS = Path(__file__).with_name("results.jsonl")


def read_results(file: Path) -> list[Result]:
    """A last line with no end was cut off by an interruption."""
    *lines, _ = file.read_bytes().split(b"\n") if file.exists() else [b""]
    try:
        return [msgspec.json.decode(line, type=Result) for line in lines if line.strip()]
    except msgspec.DecodeError as error:
        raise LoopwatchError(f"{file} does not hold a trial's results: {error}") from error


def results_to_resume(file: Path, model: Endpoint, seed: int) -> list[Result]:
    results = read_results(file)
    if others := {result.setup for result in results} - {setup_of(model, seed)}:
        raise LoopwatchError(f"{file} holds results of {others.pop()}. Name another file with --results.")
    return results


async def run_tasks(
    tasks: Sequence[Task], model: Endpoint, kafka: KafkaSettings, file: Path, seed: int
) -> None:
    results = results_to_resume(file, model, seed)
    async with Client.from_settings(kafka) as client:
        for task in tasks:
            if all(result.task != task.id for result in results):
                with tempfile.TemporaryDirectory() as folder:
                    results.append(await Repair(task, model, client, Path(folder).resolve(), seed).run())
                partial = file.with_suffix(".part")
                partial.write_bytes(msgspec.json.Encoder().encode_lines(results))
                partial.replace(file)
                repaired = [arm for arm, run in results[-1].arms.items() if run.repaired]
                print(f"{task.id}: {repaired if results[-1].arms else 'never stuck'}", file=sys.stderr)


def run(options: argparse.Namespace) -> None:
    model = Endpoint(options.endpoint, options.model, options.max_tokens)
    done = {result.task for result in results_to_resume(options.results, model, options.seed)}
    tasks = [task for task in load_tasks(options.tasks) if options.only in task.id and task.id not in done]
    if not tasks:
        return
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        url = options.endpoint or stack.enter_context(serve_local_model(folder / "model.log"))
        kafka = KafkaSettings(broker=stack.enter_context(LocalBroker(folder / "kafka")).address)
        stack.enter_context(WorkerProcess(kafka, folder / "worker")).wait_until_healthy()
        asyncio.run(run_tasks(tasks, replace(model, url=url), kafka, options.results, options.seed))


def main() -> None:
    parser = argparse.ArgumentParser(prog="make trial ARGS=", description=__doc__)
    parser.add_argument("--endpoint", help="such as http://127.0.0.1:8000/v1; by default a small local model")
    parser.add_argument("--model", default=MODEL, help="the model's name at the endpoint")
    parser.add_argument("--max-tokens", type=int, default=120, help="of one reply")
    parser.add_argument("--results", type=Path, default=RESULTS, help="the file to fill, or to resume")
    parser.add_argument("--tasks", choices=["measure", "tune"], default="measure")
    parser.add_argument("--only", default="", metavar="TEXT", help="run the tasks whose id holds this")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--report", action="store_true", help="run nothing, and print the results' table")
    options = parser.parse_args()
    if options.tasks == "tune" and options.results == RESULTS:
        parser.error("--tasks tune needs a --results file of its own")
    try:
        if not options.report:
            run(options)
        if not (results := read_results(options.results)):
            raise LoopwatchError(f"{options.results} holds no results.")
    except LoopwatchError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit("Interrupted. The same command resumes.")
    print("\n".join(report(results)))


if __name__ == "__main__":
    main()
