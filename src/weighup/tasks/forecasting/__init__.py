"""Forecasting a series: its calendar, its regressors and the choice of its model."""
