"""A request, read from a batch script and sbatch's command line."""
