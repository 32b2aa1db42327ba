"""Moved."""

from ocerl.algorithms.tabular.doce_pvi import doce_pvi_repaired as doce_pvi_repaired
