"""The proofs, which are installed as `ocerl.proofs` so that the report can include them."""
