"""Penalised linear and logistic regression, with glmnet's meaning of `penalty` and `mixture`."""

from frametune.tuning.linear.estimators import LinearReg, LogisticReg

__all__ = ["LinearReg", "LogisticReg"]
