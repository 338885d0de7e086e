"""The models of many series, their combination, and the calibration of its spread."""
