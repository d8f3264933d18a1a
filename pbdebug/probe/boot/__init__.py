"""The only folder that pbdebug puts on PYTHONPATH, so that no library of ours shadows theirs."""
