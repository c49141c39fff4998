"""An experiment's report: one HTML file with everything, and its own tables in Markdown."""

import re
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Template
from plotly.offline import get_plotlyjs

from autopu_optuna.evaluation import overview, summaries, whole_tables
from autopu_optuna.evaluation.cells import Scenario, scenarios
from autopu_optuna.evaluation.experiment import Experiment
from autopu_optuna.evaluation.plots import plots, share_plots
from autopu_optuna.evaluation.published import Published
from autopu_optuna.evaluation.shares import ShareSeries, share_series
from autopu_optuna.evaluation.summaries import ReportTable
from autopu_optuna.written_files import FileSet, write_set

# An underscore inside a word is plain text.
_MARKUP = re.compile(r"[\\`*|<>\[\]&~$]|(?<![^\W_])_|_(?![^\W_])")


@dataclass(frozen=True)
class Report:
    experiment: Experiment
    scenarios: list[Scenario]
    published: Published

    @classmethod
    def of(cls, experiment: Experiment, published: Published) -> "Report":
        return cls(experiment, scenarios(experiment), published)

    def write(self, name: str) -> tuple[list[Path], list[str]]:
        """Beside the results file. Returns the paths, and warnings."""
        results = self.experiment.results
        markdown, html = self.markdown(), self.html()
        heading = markdown.partition("\n")[0].encode()
        earlier = results.with_name(f"{name}.md")

        def looks_like_ours(path: Path) -> bool:
            return earlier.is_file() and earlier.read_bytes().startswith(heading)

        def add(files: FileSet, name: str, text: str) -> Path:
            given = files.add(name, lambda path: path.write_text(text, "utf-8"), looks_like_ours)
            return files.folder / given

        def fill(files: FileSet) -> list[Path]:
            return [add(files, f"{name}.md", markdown), add(files, f"{name}.html", html)]

        return write_set(results.parent, earlier.name, fill, self.experiment.files)

    def html(self) -> str:
        source = files("autopu_optuna.evaluation").joinpath("report.html.jinja").read_text("utf-8")
        sections: list[tuple[str, list[ReportTable], dict[str, Any]]] = [
            (title, tables, {}) for title, tables in overview.sections(self.scenarios)
        ]
        sections += [
            (s.title, self._tables(s, self.published), {} if self._is_whole else plots(s))
            for s in self.scenarios
        ]
        sections += [
            (series.title, tables, share_plots(series))
            for series in self._series
            if (tables := summaries.share_tables(series))
        ]
        return Template(source, autoescape=True).render(
            title=self.experiment.title, setup=self._setup, sections=sections, plotly=get_plotlyjs()
        )

    def markdown(self) -> str:
        """Without the published figures, which are not ours to pass on, so it can be committed."""
        blocks = [f"# {_literal(self.experiment.title)}", self._setup]
        for title, pooled in overview.sections(self.scenarios):
            blocks += [f"## {_literal(title)}", *map(_markdown, pooled)]
        for scenario in self.scenarios:
            tables = [_markdown(table) for table in self._tables(scenario, Published())]
            blocks += [f"## {_literal(scenario.title)}", *(tables or ["Not run."])]
        for series in self._series:
            if tables := [_markdown(table) for table in summaries.share_tables(series)]:
                blocks += [f"## {_literal(series.title)}", *tables]
        return "\n\n".join(blocks) + "\n"

    def warnings(self) -> list[str]:
        found = []
        if not any(scenario.is_started for scenario in self.scenarios):
            found.append(f"{self.experiment.results} holds no result of this experiment")
        beside = (summaries.against_published(s, self.published).rows for s in self.scenarios)
        if self.published.methods and not any(beside):
            found.append("no published figure matches: check the datasets, and that delta is in %")
        return found

    def headlines(self) -> list[str]:
        """The main tables, for a terminal."""
        lines: list[str] = []
        has_reviews = any(method.review for method in self.experiment.methods)
        if self._is_whole and (self.experiment.known_counts or has_reviews):
            for table in overview.tables(self.scenarios):
                lines += [table.title, "", *_aligned(table)]
            return lines
        for scenario in self.scenarios:
            if self._is_whole:
                means = whole_tables.means(scenario)
                lines += [scenario.title, "", *_aligned(means)] if means.rows else []
                continue
            tables = [summaries.means(scenario), summaries.ranks(scenario)]
            if tables[0].rows:
                lines += [scenario.title, ""]
                tables.append(summaries.against_published(scenario, self.published))
                lines += [line for table in tables if table.rows for line in _aligned(table)]
        return lines

    @property
    def _is_whole(self) -> bool:
        return self.experiment.folds == 1

    @property
    def _series(self) -> list[ShareSeries]:
        return [] if self._is_whole else share_series(self.scenarios)

    def _tables(self, scenario: Scenario, published: Published) -> list[ReportTable]:
        if self._is_whole:
            return whole_tables.tables(scenario)
        return summaries.tables(scenario, published)

    @property
    def _setup(self) -> str:
        seeds = ", ".join(map(str, self.experiment.seeds))
        if self._is_whole:
            return f"Fitted on whole tables, and scored against the true classes. Seeds: {seeds}."
        return f"Scored against the true classes of {self.experiment.folds} folds. Seeds: {seeds}."


def _literal(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))


def _markdown(table: ReportTable) -> str:
    rows = [table.header, ["---"] * len(table.header), *table.rows]
    lines = [f"| {' | '.join(map(_literal, row))} |" for row in rows]
    return "\n".join([f"### {table.title}", "", table.note, "", *lines])


def _aligned(table: ReportTable) -> list[str]:
    rows = [table.header, *table.rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [*("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows), table.note, ""]
