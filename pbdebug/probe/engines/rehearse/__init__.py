"""Looks at the host through either engine, and changes nothing there."""
