"""Penalised linear and logistic regression, with glmnet's meaning of `penalty` and `mixture`."""

from frametune.tuning.models.linear.estimators import LinearReg, LogisticReg
from frametune.tuning.models.linear.shortcut import LinearShortcut

__all__ = ["LinearReg", "LinearShortcut", "LogisticReg"]
