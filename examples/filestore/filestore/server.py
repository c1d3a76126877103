"""Runs the application under gunicorn. The master never starts CUDA; each worker does."""

from typing import Any

from flask import Flask
from gunicorn.app.base import BaseApplication

import gpucrypt
from filestore.board import Board
from filestore.store import Store

_THREADS = 16
_STALL_SECONDS = 60


class Server(BaseApplication):  # type: ignore[misc]
    def __init__(self, app: Flask, store: Store, board: Board, settings: dict[str, Any]) -> None:
        self._app = app
        self._store = store
        self._board = board
        self._settings = settings
        super().__init__()

    def load_config(self) -> None:
        settings = {
            "worker_class": "gthread",
            "threads": _THREADS,
            "control_socket_disable": True,
            "proc_name": "filestore",
            "pre_fork": lambda _, worker: self._board.reserve(worker.age),
            "post_worker_init": self._start_gpu,
            "post_request": lambda _worker, _request: self._board.publish(),
            "child_exit": self._clean_up_after,
            **self._settings,
        }
        for name, value in settings.items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        return self._serve

    def _serve(self, environ: dict[str, Any], start_response: Any) -> Any:
        environ["gunicorn.socket"].settimeout(_STALL_SECONDS)  # a silent client frees its thread
        return self._app(environ, start_response)

    def _start_gpu(self, worker: Any) -> None:
        provider = gpucrypt.default_provider()
        devices = provider.devices()
        self._board.join(devices)
        used = "; ".join(devices) or f"the CPU: {provider.gpu_state().reason}"
        worker.log.info("Worker %d encrypts on %s", worker.pid, used)

    def _clean_up_after(self, server: Any, worker: Any) -> None:
        self._board.release(worker.age)
        try:
            self._store.recover(worker.pid)
        except Exception:  # the next start tries again; the other workers needn't die of it
            server.log.exception("Cannot clean up after worker %d", worker.pid)
