"""A server that a worker starts. It stays in the worker's process group, and so ends with it."""

import contextlib
import functools
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from prm_judge import CaseError, PrmJudgeError
from prm_judge.prm.base import WorkerContext
from prm_judge_robometer._backend import Reading, Scorer
from prm_judge_robometer._client import Client
from prm_judge_robometer._options import JudgeOptions
from prm_judge_robometer._sampling import Window
from prm_judge_robometer._sockets import listen, url_of
from prm_judge_robometer._spool import Spool

_SCRIPT = "robometer/evals/eval_server.py"
_LOG_END_BYTES, _LOG_END_LINES = 4000, 20
_STOP_GRACE_S = 5
# Not `-m`, with which a user's `random.py` in the working folder would shadow a library.
_RUN_PRMJUDGE = (
    "import sys; sys.path = [p for p in sys.path if p]; "
    "import runpy; runpy.run_module('prm_judge', run_name='__main__')"
)


class StartedServer(Client):
    def __init__(self, options: JudgeOptions, context: WorkerContext) -> None:
        self._host = options.robometer_server_host
        self._port = options.robometer_server_port + context.index
        super().__init__(url_of(self._host, self._port), options)
        self._log = context.run_root / f"robometer_server_{self._port}.log"
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        # Otherwise whatever holds the port would answer in our server's place.
        listen(self._host, self._port, "--robometer-server-port").close()
        root, environment = self._options.robometer_root, {**os.environ, "PYTHONUNBUFFERED": "1"}
        if root:
            paths = [str(root.absolute()), os.environ.get("PYTHONPATH")]
            environment["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
        command = self._their_command(root) if root else self._our_command()
        self._log.parent.mkdir(parents=True, exist_ok=True)
        with self._log.open("ab") as log:
            self._process = subprocess.Popen(
                command, cwd=root, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        try:
            self.connect(while_waiting=self._check_alive)
        except PrmJudgeError as error:
            self._stop()
            raise self._with_log(error) from None

    def close(self) -> None:
        super().close()
        self._stop()

    def scorer(self, task: str, frames: Spool, windows: Sequence[Window]) -> Scorer:
        return functools.partial(self._supervise, super().scorer(task, frames, windows))

    def _supervise(self, scorer: Scorer, windows: Sequence[Window]) -> list[list[Reading]]:
        if self._process is None or self._process.poll() is not None:
            self.start()  # one case that kills the server should not fail all that follow
        try:
            return scorer(windows)
        except CaseError as error:
            try:
                self._check_alive()
            except CaseError as death:
                raise self._with_log(death) from None
            raise self._with_log(error) from None

    def _check_alive(self) -> None:
        if self._process and (status := self._process.poll()) is not None:
            raise CaseError(
                f"The RoboMeter server on port {self._port} ended with status {status}."
            )

    def _with_log(self, error: PrmJudgeError) -> CaseError:
        with self._log.open("rb") as log:
            log.seek(max(0, self._log.stat().st_size - _LOG_END_BYTES))
            lines = log.read().decode(errors="replace").splitlines()[-_LOG_END_LINES:]
        return CaseError("\n  ".join([f"{error} The end of {self._log}:", *lines]))

    def _stop(self) -> None:
        if self._process:
            self._process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(_STOP_GRACE_S)
            self._process.kill()
            self._process.wait()

    def _our_command(self) -> list[str]:
        options = self._options
        flags = {
            "prm-path": options.prm_path,
            "robometer-base-model": options.robometer_base_model,
            "robometer-prompt": options.robometer_prompt,
            "robometer-dtype": options.robometer_dtype,
            "batch-size": options.robometer_frame_steps_micro_batch_size or options.batch_size,
            "host": self._host,
            "port": self._port,
        }
        given = [f"--{name}={value}" for name, value in flags.items() if value is not None]
        return [sys.executable, "-c", _RUN_PRMJUDGE, "robometer-server", *given]

    def _their_command(self, root: Path) -> list[str]:
        options = self._options
        if not (root / _SCRIPT).is_file():
            raise PrmJudgeError(
                f"--robometer-root {root} has no {_SCRIPT}. Give a checkout of RoboMeter, or leave "
                "the flag out to start this plugin's server."
            )
        python = shutil.which(os.path.expanduser(options.robometer_python or sys.executable))
        if python is None:
            raise PrmJudgeError(
                f"--robometer-python {options.robometer_python} is not a program. Give the "
                "interpreter of RoboMeter's environment."
            )
        settings = {
            "model_path": served_model_path(options),
            "server_url": self._host,
            "server_port": self._port,
            "num_gpus": options.robometer_num_gpus,
            "max_workers": options.robometer_max_workers,
        }
        overrides = [f"{name}={_hydra_value(str(value))}" for name, value in settings.items()]
        return [os.path.abspath(python), _SCRIPT, *overrides]


def served_model_path(options: JudgeOptions) -> str:
    """RoboMeter's server runs in its own folder, and takes most relative paths for Hub ids."""
    folder = Path(options.prm_path).expanduser()
    return str(folder.absolute()) if folder.is_dir() else options.prm_path


def _hydra_value(text: str) -> str:
    is_plain = re.fullmatch(r"[\w./@-]+", text, re.ASCII)
    return text if is_plain else "'" + text.replace("'", r"\'") + "'"
