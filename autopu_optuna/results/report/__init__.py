"""`report.html`: an outcome for a person to read, in one file that works offline."""

from autopu_optuna.results.report.page import REPORT_FILE, write_report

__all__ = ["REPORT_FILE", "write_report"]
