"""Learned models: training sets, MLlib classifiers, saved models and account matching."""
