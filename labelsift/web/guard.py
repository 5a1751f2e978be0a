"""Who may ask, and what a browser may do with the answer."""

import ipaddress
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

from flask import Request, abort

from labelsift.labels.view import LabelView
from labelsift.service import inviting, reviewing
from labelsift.service.desk import Desk
from labelsift.web.server import Site

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none';"
        " form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_FROM_A_PROXY = ("Forwarded", "Via", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Real-IP")


@dataclass(frozen=True)
class Visitor:
    name: str
    owner: bool


def _is_known_host(site: Site, host: str) -> bool:
    with suppress(ValueError):
        name = urlsplit(f"//{host}").hostname or ""
        return name in ("localhost", urlsplit(site.url).hostname) or ipaddress.ip_address(name).is_loopback
    return False


def check_request(site: Site, request: Request) -> None:
    host = request.headers.get("Host", "")
    # On another address its names are unknown, and a page under a forged one has no secret to show.
    if site.on_loopback and not _is_known_host(site, host):
        abort(403, f"this server does not go by that name: open {site.url}, or start it with --public-url")
    if not site.needs_links and any(name in request.headers for name in _FROM_A_PROXY):
        abort(403, "behind a proxy, reviewers need links: start the server with --public-url")
    if request.path.startswith("/api/"):
        own = (None, site.public_url, f"http://{host}", f"https://{host}")
        if request.headers.get("Origin") not in own or request.headers.get("Sec-Fetch-Site") in (
            "cross-site",
            "same-site",
        ):
            abort(403, f"requests from other sites are refused: open {site.url}")


def visitor_of(site: Site, request: Request, view: LabelView) -> Visitor:
    """There are no cookies, so another site's request carries nobody's rights."""
    if not site.needs_links:
        return Visitor(
            inviting.reviewer_name(unquote(request.headers.get("X-Reviewer", "")) or reviewing.login()), True
        )
    if not (invitation := inviting.invited(view, request.headers.get("Authorization", "").removeprefix("Bearer "))):
        abort(401, "this link is missing or has been revoked: ask the owner for a new one")
    return Visitor(invitation.name, invitation.owner)


def check_store(request: Request, desk: Desk) -> None:
    """A page that was left open must not send its verdicts to the next store that is served on this port."""
    if request.headers.get("X-Store", "") not in ("", desk.id):
        abort(503, "another store is being served here now: serve the earlier one again, or reload the page")
