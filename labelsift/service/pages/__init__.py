"""What the browser's pages show and do. Each public function takes a `Visit` and the options of one request."""
