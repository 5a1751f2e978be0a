"""The Flask application: the page, and each route behind the guard."""

from functools import partial

import msgspec
from flask import Flask, Response, abort, request
from werkzeug.exceptions import HTTPException

from labelsift.base.errors import LabelsiftError, StoreUnavailableError
from labelsift.report.formats import json_text
from labelsift.service.desk import Desk
from labelsift.web.access import MAX_REQUEST_BYTES, Access
from labelsift.web.guard import HEADERS, check_request, check_store, visitor_of
from labelsift.web.routes import ROUTES, Call, Route


def _json(value: object, status: int = 200) -> Response:
    return Response(json_text(value), status, mimetype="application/json")


def _answer(desk: Desk, access: Access, route: Route) -> Response:
    with desk.view() as view:
        visitor = visitor_of(access, request, view)
        check_store(request, desk)
        if route.for_owner and not visitor.owner:
            abort(403, "only the owner's link may do this: ask the owner")
        # No form of another site can send this type.
        if request.mimetype != "application/json":
            abort(415, "send application/json")
        try:
            body = msgspec.json.decode(request.get_data(), type=route.body)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            abort(400, f"the request is malformed ({error}): reload the page")
        result = route.answer(Call(desk, view, visitor, access), body)
    return result if isinstance(result, Response) else _json(result)


def _with_headers(response: Response) -> Response:
    response.headers.update(HEADERS)
    response.headers["Cache-Control"] = "no-store" if request.path.startswith("/api/") else "no-cache"
    return response


def application(desk: Desk, access: Access) -> Flask:
    app = Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = MAX_REQUEST_BYTES
    app.before_request(lambda: check_request(access, request))
    app.after_request(_with_headers)
    app.add_url_rule("/", "page", partial(app.send_static_file, "index.html"))
    # All are POST, those that read too, so that no searched text lands in a proxy's log.
    for name, route in ROUTES.items():
        app.add_url_rule(f"/api/{name}", name, partial(_answer, desk, access, route), methods=["POST"])
    app.register_error_handler(HTTPException, lambda error: _json({"error": error.description}, error.code))
    app.register_error_handler(LabelsiftError, lambda error: _json({"error": str(error)}, 400))
    app.register_error_handler(StoreUnavailableError, lambda error: _json({"error": str(error)}, 503))
    return app
