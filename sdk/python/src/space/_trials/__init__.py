"""What the providers for evaluation frameworks share. A trial is one run of one task."""
