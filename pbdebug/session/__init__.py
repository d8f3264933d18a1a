"""The one interface under every front end. A live run, a recording and a diff are its back ends."""
