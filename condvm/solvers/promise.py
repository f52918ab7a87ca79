"""The accuracy promise, in numbers."""

#: The area under the ROC curve that may be lost.
ALLOWED_AUC = 0.01


def allowed_excess(error: float, has_classes: bool) -> float:
    """What may be added to the exact SVM's error rate, or to its 1 - R².

    Examples
    --------
    >>> round(allowed_excess(0.01, has_classes=True), 4)
    0.0012
    """
    return min(0.1 * error + 0.0002, 0.003) if has_classes else min(0.1 * error, 0.005)
