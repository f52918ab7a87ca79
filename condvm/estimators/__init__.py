"""The scikit-learn interface. It checks input and keeps results; the algorithms are in solvers."""
