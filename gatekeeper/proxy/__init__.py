"""The gate over HTTP. It reads requests and words answers; every verdict is the library's."""
