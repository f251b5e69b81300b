"""The local page: take an upload, call the library, show the result."""
