"""DeLong, Wilson and the bootstrap. All but `settings` load on first use, so NumPy and SciPy delay nobody else."""
