"""Records, delegations, checkpoints, briefs and assemblies."""
