"""One file for each kind of finding."""

from pbdebug.compare.rules.catalogue import CATALOGUE

#: Rule name to kind.
RULES = {name: rule.kind for name, rule in CATALOGUE.items()}
