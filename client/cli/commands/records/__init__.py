"""Commands about records, delegations, checkpoints and assemblies."""
