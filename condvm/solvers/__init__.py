"""The fast solvers. They take the programme from `condvm.reference`, and are tested against it.

Each takes `TrainingRows` and `Targets`, and returns a `Fit`:

==================== =====================================================================
``primal.default``   The default: a few virtual vectors, optimised in the primal
``primal.condenser`` Its size: a ``search`` on held-out ``evidence``, which minds ``pockets``
``primal.referees``  Who judges a size: the exact SVM, or a larger machine
``primal.rounds``    One size: ``pursuit`` adds vectors, ``descent`` lowers one of the ``losses``
``reduced_set``      The same rounds and search, with a fitted machine as the teacher
``dual.exact``       The exact SVM: chooses a method, and gathers the outputs
``dual.shrinking``   Decomposition in phases, with settled rows set aside
``dual.working_set`` Which rows move together
``dual.admm``        How a working set moves
``dual.batch``       SMO on many small programmes at once
``dual.linear``      The linear kernel, by ``dual.interior_point``
``paper``            The reference loop, for each output
==================== =====================================================================

What they share:

==================== =====================================================================
``targets``          One programme for each output; the `Fit`
``training``         The rows, in float32 for as long as that is exact enough
``blocks``           Kernel values and predictions in bulk: float32, sparse rows, threads
``sampling``         A few weighted rows that stand for many
``linalg``           Cholesky factors
``progress``         Limits on time and iterations, and progress reports
==================== =====================================================================

Around a solver:

==================== =====================================================================
``examples``         Weighted rows, with repeats merged
``streaming``        Rows that arrive in batches; ``passes`` for rows that are not in memory
``voting``           From outputs to classes; ``calibration`` to probabilities
``search``           C and γ by cross-validation, with warm starts
``promise``          The accuracy that condensing may give up
``certificate``      How far a fitted machine is from the exact SVM
==================== =====================================================================
"""
