"""Review in a browser. Routes parse, call the service and answer in JSON; `static/` is the page."""

from labelsift.web.server import DEFAULT_HOST, DEFAULT_PORT, DEFAULT_URL, Site, listening

__all__ = ["DEFAULT_HOST", "DEFAULT_PORT", "DEFAULT_URL", "Site", "listening"]
