"""Non-negative factorisation under the KL divergence."""
