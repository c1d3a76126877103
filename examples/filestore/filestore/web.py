"""The pages and the transfers."""

import contextlib
import dataclasses
import sqlite3
from collections.abc import Iterator
from datetime import datetime, timezone

from flask import Flask, Response, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug import exceptions as http

import gpucrypt
from filestore import access, text
from filestore.accounts import SESSION_SECONDS, Accounts
from filestore.board import Board
from filestore.errors import DiskFullError, IncompleteUploadError
from filestore.store import Store, StoredFile

_LARGEST_FORM = 16384


def create_app(store: Store, accounts: Accounts, board: Board, upload_limit: int) -> Flask:
    app = Flask(__name__)
    app.config.update(
        MAX_CONTENT_LENGTH=_LARGEST_FORM,
        PERMANENT_SESSION_LIFETIME=SESSION_SECONDS,
        SESSION_COOKIE_NAME="filestore",
        SESSION_COOKIE_SAMESITE="Lax",
    )
    app.jinja_env.filters["size"] = text.format_size
    app.jinja_env.filters["utc"] = lambda seconds: datetime.fromtimestamp(seconds, timezone.utc)
    access.guard(app, accounts)
    _add_file_routes(app, store, upload_limit)
    _add_error_pages(app)

    @app.get("/status")
    def status() -> ResponseReturnValue:
        board.publish()
        report = {"workers": board.read(), "free_bytes": store.free_bytes()}
        return report if _wants_json() else render_template("status.html", **report)

    return app


def _add_file_routes(app: Flask, store: Store, upload_limit: int) -> None:
    @app.get("/")
    def list_files() -> ResponseReturnValue:
        files = store.newest_first()
        if _wants_json():
            return [dataclasses.asdict(file) for file in files]
        template = "listing.html" if "listing" in request.args else "files.html"
        return render_template(template, files=files, limit=upload_limit)

    @app.post("/files")
    def upload() -> ResponseReturnValue:
        if request.mimetype == "multipart/form-data":
            raise http.UnsupportedMediaType(
                "The body must be the file itself, not a form: use curl's --data-binary, not -F. "
                "To store a form as it is, send it as application/octet-stream."
            )
        size = request.content_length
        if size is None:
            raise http.LengthRequired("An upload must state its Content-Length.")
        if size > upload_limit:
            limit = text.format_size(upload_limit)
            raise http.RequestEntityTooLarge(f"The file is larger than the limit of {limit}.")
        name = text.parse_name(request.headers.get("X-File-Name", ""))
        file = store.add(name, request.input_stream, size)
        return dataclasses.asdict(file), 201, {"Location": url_for("download", file_id=file.id)}

    @app.get("/files/<file_id>")
    def download(file_id: str) -> ResponseReturnValue:
        try:
            file, reader = store.open(file_id)
        except KeyError:
            raise http.NotFound("There is no such file.") from None
        except FileNotFoundError:
            raise http.NotFound("The file is missing from the data folder.") from None
        with contextlib.ExitStack() as cleanup:
            cleanup.enter_context(reader)
            response = _file_response(file, reader, cleanup)
            response.call_on_close(cleanup.pop_all().close)
        return response

    @app.post("/files/<file_id>/delete")
    def delete(file_id: str) -> ResponseReturnValue:
        try:
            store.delete(file_id)
        except KeyError:
            raise http.NotFound("There is no such file.") from None
        return redirect(url_for("list_files"), 303)


def _file_response(
    file: StoredFile, reader: gpucrypt.EncryptedReader, cleanup: contextlib.ExitStack
) -> Response:
    etag = f'"{file.id}"'  # a stored file never changes
    is_current = request.headers.get("If-Range", etag) == etag
    wanted = text.byte_range(request.headers.get("Range"), reader.size) if is_current else None
    start, stop = wanted or (0, reader.size)
    headers = {
        "Accept-Ranges": "bytes",
        "Content-Disposition": text.content_disposition(file.name),
        "Content-Length": str(stop - start),
        "ETag": etag,
    }
    if wanted:
        headers["Content-Range"] = f"bytes {start}-{stop - 1}/{reader.size}"
    chunks = cleanup.enter_context(contextlib.closing(reader.chunks(start, stop)))
    # Damage found now gets an error page. Later, all that we can do is cut the connection.
    first = next(chunks, b"")

    def body() -> Iterator[bytes]:
        yield first
        yield from chunks

    return Response(body(), 206 if wanted else 200, headers, mimetype="application/octet-stream")


def _add_error_pages(app: Flask) -> None:
    @app.errorhandler(http.HTTPException)
    def refuse(error: http.HTTPException) -> ResponseReturnValue:
        headers = [header for header in error.get_headers() if header[0] != "Content-Type"]
        return _problem(error.code or 500, error.description or error.name), headers

    @app.errorhandler(DiskFullError)
    def disk_full(_: DiskFullError) -> ResponseReturnValue:
        return _problem(507, "The server's disk has no room for this file. Nothing was stored.")

    @app.errorhandler(IncompleteUploadError)
    def incomplete(_: IncompleteUploadError) -> ResponseReturnValue:
        return _problem(400, "The upload stopped before its end. Nothing was stored.")

    @app.errorhandler(sqlite3.Error)
    def database_failed(error: sqlite3.Error) -> ResponseReturnValue:
        app.logger.error("%s: %s", request.endpoint, error)
        return _problem(500, f"The database failed: {error}.")

    @app.errorhandler(gpucrypt.Error)
    def cipher_failed(error: gpucrypt.Error) -> ResponseReturnValue:
        app.logger.error("%s: %s", request.endpoint, error)
        if isinstance(error, gpucrypt.AuthenticationError):
            return _problem(500, "The stored file is damaged: it fails authentication.")
        return _problem(500, f"The cipher failed: {error}.")


def _problem(status: int, message: str) -> Response:
    if _prefers("text/html", over="text/plain"):
        return Response(render_template("problem.html", problem=message), status)
    return Response(message + "\n", status, mimetype="text/plain")


def _wants_json() -> bool:
    return _prefers("application/json", over="text/html")


def _prefers(wanted: str, over: str) -> bool:
    # Not `best`, which for Chrome is a type with parameters that it ranks last.
    return request.accept_mimetypes.best_match([over, wanted]) == wanted
