"""Review in a browser. Routes parse, call the service and answer in JSON; `static/` is the page."""
