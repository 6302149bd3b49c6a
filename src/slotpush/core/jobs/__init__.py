"""Long work: worker processes, Ray, locks and signals."""
