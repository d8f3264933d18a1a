# Every Python under `pbdebug exec` runs this, Python 2 included, so it holds no newer syntax.
import os
import sys

_here = os.path.dirname(os.path.abspath(__file__))
_started = " ".join(getattr(sys, "orig_argv", getattr(sys, "argv", ()))[:4])
if sys.version_info >= (3, 9) and ("ansible" in _started or "/pbdebug-probe-" in str(sys.argv)):
    __import__("pbdebug_boot").before_ansible()

# Step aside, and run the one that this has hidden.
sys.path[:] = [entry for entry in sys.path if entry != _here]
_ours = sys.modules.pop("sitecustomize")
try:
    __import__("sitecustomize")
except ImportError:
    sys.modules["sitecustomize"] = _ours
