"""The terminal front end. It reads a run only through its session; start at `app.run`."""
