import signal

# Tests send Ctrl-C to themselves and to their children. In a script's background job it is ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)
