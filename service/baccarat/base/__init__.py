"""What every other package needs: limits on text, refusals, times, whole files and the machine."""
