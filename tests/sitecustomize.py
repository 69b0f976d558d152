"""Python runs this in each process that a test starts, since its folder is on PYTHONPATH."""

import warnings

from deprecations import FILTERS

for rule in FILTERS:
    warnings.filterwarnings("error", *rule)
