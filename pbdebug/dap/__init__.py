"""A Debug Adapter Protocol server: one more front end on the session and its console."""
