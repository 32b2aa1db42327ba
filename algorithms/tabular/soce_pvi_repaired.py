"""Moved."""

from ocerl.algorithms.tabular.soce_pvi import soce_pvi_repaired as soce_pvi_repaired
