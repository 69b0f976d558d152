"""What every layer shares: errors, results, kernels and optional libraries."""
