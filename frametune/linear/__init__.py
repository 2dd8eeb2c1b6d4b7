"""Penalised linear and logistic regression, with glmnet's meaning of `penalty` and `mixture`."""

from frametune.linear.estimators import LinearReg, LogisticReg

__all__ = ["LinearReg", "LogisticReg"]
