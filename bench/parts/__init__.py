"""Each module has a function measure(session), and is listed in bench/__main__.py."""
